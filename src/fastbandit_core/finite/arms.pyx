"""Arms by count or by label."""

from collections.abc import KeysView, Set

import numpy as np

from cpython.dict cimport PyDict_GetItemWithError
from cpython.long cimport PyLong_AsLongAndOverflow
from cpython.object cimport PyObject

from fastbandit_core import checks

cdef Py_ssize_t MAX_SUGGESTED = 10_000  # labels to look through for a near match
cdef tuple FLAGS = (bool, np.bool_), REALS = (float, np.floating)


cdef list as_list(str name, items):
    """A list of labels, as plain Python values where they came in an array."""
    if type(items) is list:
        return (<list> items).copy()
    if isinstance(items, str | bytes) or not np.iterable(items):
        raise TypeError(f"{name} must be a sequence of arms, got {checks.show(items)}")
    if getattr(items, "ndim", 1) != 1:
        raise ValueError(f"{name} must be 1-dimensional, got shape {items.shape}")
    if isinstance(items, np.ndarray) and items.dtype.kind in "mM":
        return list(items)  # tolist() would turn nanosecond times into integers
    return items.tolist() if hasattr(items, "tolist") else checks.listed(name, items)


cdef class Arms:
    def __cinit__(self, arms):
        if isinstance(arms, str | bytes):
            raise TypeError(f"arms must be a count or a list of labels, got the string {arms!r}")
        if isinstance(arms, Set) and not isinstance(arms, KeysView):
            raise TypeError("arms must be in an order, and a set has none: pass sorted(arms)")
        if not np.iterable(arms):
            self.n = checks.count("arms", arms, 1, checks.MAX_ARMS)
            return
        if not hasattr(arms, "__len__"):
            arms = checks.listed("arms", arms)
        self.n = checks.count("the number of arms", len(arms), 1, checks.MAX_ARMS)
        self.labels, self.lookup = tuple(as_list("arms", arms)), {}
        for position, label in enumerate(self.labels):
            try:
                first = self.lookup.setdefault(label, position)
            except TypeError:
                raise TypeError(f"labels must be hashable, got {checks.show(label)}") from None
            if first != position:
                raise ValueError(f"labels must be distinct; {checks.show(label)} is a duplicate")
            if isinstance(label, REALS) and label != label:
                raise ValueError("NaN cannot label an arm: it does not equal itself")

    cdef Py_ssize_t position(self, arm) except -1:
        cdef PyObject *found
        cdef long value
        cdef int overflow
        if self.labels is None:
            if type(arm) is int:
                value = PyLong_AsLongAndOverflow(arm, &overflow)
                if 0 <= value < self.n:
                    return value
        elif type(arm) is str or type(arm) is int:
            found = PyDict_GetItemWithError(self.lookup, arm)
            if found != NULL:
                return <object> found
        return self.search(arm, "arm")

    cdef Py_ssize_t search(self, arm, str place) except -1:
        if self.labels is None:
            if isinstance(arm, np.integer) and 0 <= arm < self.n:
                return arm
            return checks.count(place, arm, 0, self.n - 1)
        try:
            position = self.lookup.get(arm)
        except TypeError:
            raise TypeError(f"{place} must be a label, got {checks.show(arm)}") from None
        if position is not None:
            # True equals 1, so a mask would pass for the labels 0 and 1.
            if isinstance(arm, FLAGS) and not isinstance(self.labels[position], FLAGS):
                raise TypeError(f"{place} must be a label, got the flag {arm}")
            return position
        from difflib import get_close_matches

        known = {str(label)[:100].lower(): label for label in self.labels[:MAX_SUGGESTED]}
        close = get_close_matches(str(arm)[:100].lower(), known, 1)
        hint = (
            f"did you mean {checks.show(known[close[0]])}?" if close
            else f"the arms are {checks.show(self.labels)}"
        )
        raise ValueError(f"{place} is {checks.show(arm)}, which is not a label; {hint}")

    cdef positions(self, str name, arms):
        cdef Py_ssize_t row
        cdef Py_ssize_t[::1] out
        if self.labels is None and hasattr(arms, "dtype") and not np.ma.is_masked(arms):
            array = np.asarray(arms)
            if array.ndim == 1 and array.size and array.dtype.kind in "iu":
                result = array.astype(np.intp)
                if result.min() >= 0 and result.max() < self.n:
                    return result
        cdef list items = as_list(name, arms)
        out = result = np.empty(len(items), np.intp)
        for row in range(out.shape[0]):
            try:
                out[row] = self.position(items[row])
            except (TypeError, ValueError):
                break
        else:
            return result
        self.search(items[row], checks.place(name, (row,)))
        raise ValueError(f"{name} changed while it was being read")

    cdef offered(self, available):
        """The distinct positions of the available arms, in order."""
        if available is None:
            return np.arange(self.n, dtype=np.intp)
        positions = self.positions("available", available)
        cdef const Py_ssize_t[::1] arms = positions
        cdef Py_ssize_t i
        if arms.shape[0] == 0:
            raise ValueError("available must hold at least one arm")
        for i in range(1, arms.shape[0]):
            if arms[i] <= arms[i - 1]:  # sorting also frees the choice from a set's hash order
                return np.unique(positions)
        return positions

    cdef named(self, positions):
        if self.labels is None:
            return positions
        if self.array is None:
            whole = all([type(label) is int and abs(label) < 2**63 for label in self.labels])
            self.array = np.fromiter(self.labels, np.int64 if whole else object, self.n)
        return self.array.take(positions)

    cdef list listed(self):
        return list(range(self.n) if self.labels is None else self.labels)

    def find(self, str name, arms):
        """The positions of a sequence of arms."""
        return self.positions(name, arms)

    def plus(self, label):
        """The arms with one more, and where each was before: -1 for the new one."""
        label = label.item() if isinstance(label, np.number | np.str_) else label
        sources = [*range(self.n), -1]
        if self.labels is None and type(label) is int and label == self.n:
            return self.n + 1, sources
        return [*self.listed(), label], sources

    def minus(self, label):
        """The arms without one, and where each was before."""
        cdef Py_ssize_t gone = self.position(label)
        if self.n == 1:
            raise ValueError("the last arm cannot be removed")
        labels, sources = self.listed(), list(range(self.n))
        del labels[gone], sources[gone]
        return self.n - 1 if self.labels is None and gone == self.n - 1 else labels, sources
