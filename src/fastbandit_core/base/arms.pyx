"""Arms by count or by label."""

from collections.abc import KeysView, Mapping, Set
from itertools import pairwise

import numpy as np

cimport numpy as cnp
from cpython.dict cimport PyDict_GetItemWithError
from cpython.long cimport PyLong_AsLongAndOverflow
from cpython.object cimport PyObject

from fastbandit_core.base.arm_indices cimport put_in_order

from fastbandit_core.base import checks, tables
from fastbandit_core.base.labels import in_order, may_name_arms, read_mask

cnp.import_array()
# Seeking a near match would be slow among more labels, or with more pairs of letters to compare.
cdef Py_ssize_t MAX_SUGGESTED = 50, MAX_PAIRS = 3000
cdef tuple FLAGS = (bool, np.bool_), SCALARS = (np.number, np.str_)


cdef enum:
    CACHE_SIZE = 1021  # `read_objects` remembers the positions of this many labels.


cdef list as_list(str name, items):
    """Return the items as a list. Those in an array become plain Python values."""
    if type(items) is list:
        return items
    kind, library = tables.kind_of(items)
    if kind == "series" and library != "pandas":
        return tables.to_list(items)
    if kind in ("frame", "lazy") and library != "pandas":
        raise TypeError(f"{name} must be one column, got a table")
    if isinstance(items, str | bytes) or not np.iterable(items):
        raise TypeError(f"{name} must be a sequence of arms, got {checks.show(items)}")
    if getattr(items, "ndim", 1) != 1:
        raise ValueError(f"{name} must be 1-dimensional, got shape {items.shape}")
    if isinstance(items, np.ndarray) and items.dtype.kind in "mM":
        return list(items)  # tolist() would turn nanosecond times into integers.
    return items.tolist() if hasattr(items, "tolist") else checks.listed(name, items)


cdef list new_labels(str name, items):
    """None may label an arm, but in a series or a masked array it stands for a missing entry."""
    cdef list found = as_list(name, items)
    if isinstance(items, np.ma.MaskedArray) or tables.kind_of(items)[0] == "series":
        for row, label in enumerate(found):
            if label is None:
                raise ValueError(f"{checks.place(name, (row,))} is missing, so it labels no arm")
    return found


cpdef bint is_missing(label) except -1:
    """NaN and NaT do not equal themselves, and pandas' NA compares as NA."""
    if type(label) is str or type(label) is int or isinstance(label, FLAGS):
        return False
    same = label == label
    return same is label or same is False or same is np.False_


cdef refuse_unordered(arms):
    if isinstance(arms, Set) and not isinstance(arms, KeysView):
        raise TypeError("arms must be in an order, and a set has none: pass sorted(arms)")


cdef inline bint is_masked(array) except -1:
    return type(array) is not np.ndarray and np.ma.is_masked(array)


cdef extend(Arms names, tuple added):
    """Add labels in place, which is safe only while nobody else holds these arms."""
    cdef Py_ssize_t position = len(names.labels)
    names.n = checks.count("the number of arms", position + len(added), 1, checks.MAX_ARMS)
    names.labels += added
    for label in added:
        try:
            names.lookup[label] = position
        except TypeError:
            raise TypeError(f"labels must be hashable, got {checks.show(label)}") from None
        position += 1
        if len(names.lookup) != position:
            raise ValueError(f"labels must be distinct; {checks.show(label)} is a duplicate")
        if is_missing(label):
            shown = "NaN" if isinstance(label, float | np.floating) else checks.show(label)
            raise ValueError(f"{shown} cannot label an arm: it does not equal itself")


cdef Arms editable(Arms names):
    """Return a labelled copy. Copying the lookup is far quicker than hashing the labels again."""
    if names.labels is None:
        return Arms(range(names.n))
    cdef Arms copy = Arms(names)
    copy.lookup = names.lookup.copy()
    return copy


cdef str hint(Arms names, arm):
    if names.n <= MAX_SUGGESTED:
        from difflib import get_close_matches

        known = {str(label)[:100].lower(): label for label in names.labels}
        given = str(arm)[:100].lower()
        if len(given) * sum(map(len, known)) <= MAX_PAIRS:
            for match in get_close_matches(given, known, 1):
                return f"did you mean {checks.show(known[match])}?"
    return f"the arms are {checks.show(names.labels)}"


cdef ArmIndices read_objects(Arms names, cnp.ndarray column):
    """Return None unless every entry is an arm.

    A long column repeats a few objects, so their positions are cached by address. With ten labels
    that is seven times as fast as a dict lookup for each row.
    """
    if not cnp.PyArray_CheckExact(column) or column.ndim != 1 or column.dtype != object:
        return None
    column = column[:]  # No other code can reshape this view.
    cdef ArmIndices out = ArmIndices.__new__(ArmIndices, len(column))
    cdef list seen = [object()] * CACHE_SIZE
    cdef Py_ssize_t positions[CACHE_SIZE]
    cdef Py_ssize_t row, slot
    cdef Py_ssize_t *at = out.at
    cdef PyObject *label
    try:
        for row in range(out.n):
            label = (<PyObject **> cnp.PyArray_GETPTR1(column, row))[0]
            slot = <size_t> label % CACHE_SIZE
            if <PyObject *> seen[slot] != label:
                seen[slot] = <object> label
                positions[slot] = names.position(seen[slot])
            at[row] = positions[slot]
    except (TypeError, ValueError):
        return None
    return out


cdef plain_column(str name, arms):
    """Return a Polars or Arrow column as an array, or as a list if an array would alter labels."""
    kind, library = tables.kind_of(arms)
    if kind != "series" or library == "pandas":
        return arms
    array = tables.column(name, arms)
    return array if array.ndim == 1 and array.dtype.kind in "iuO" else tables.to_list(arms)


cdef unmasked(Arms names, available):
    """Return the arms that a mask by label leaves on offer. Anything else is returned as it is."""
    mask = read_mask(available, names.as_sequence())
    if mask is None:
        return available
    names.read("the labels in available", mask[0])
    return [label for label, flag in zip(*mask, strict=True) if flag]


cdef class Arms:
    def __cinit__(self, arms):
        if type(arms) is Arms:
            self.n, self.labels = (<Arms> arms).n, (<Arms> arms).labels
            self.lookup = (<Arms> arms).lookup
            return
        if isinstance(arms, str | bytes):
            raise TypeError(f"arms must be a count or a list of labels, got the string {arms!r}")
        refuse_unordered(arms)
        if not np.iterable(arms) and tables.kind_of(arms)[0] is None:
            self.n = checks.count("arms", arms, 1, checks.MAX_ARMS)
            return
        if not hasattr(arms, "__len__"):
            arms = checks.listed("arms", arms)
        size = len(arms[:checks.MAX_ARMS + 1] if isinstance(arms, range) else arms)
        if size > checks.MAX_ARMS:  # This is checked before a long range is turned into a list.
            raise ValueError(f"the number of arms must be at most {checks.MAX_ARMS:,}")
        self.labels, self.lookup = (), {}
        extend(self, arms if type(arms) is tuple else tuple(new_labels("arms", arms)))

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
            value = self.n if found == NULL else <object> found
            if value < self.n:  # A label whose hash has changed can leave a stale entry behind.
                return value
        return self.search(arm, "arm")

    cdef Py_ssize_t search(self, arm, str name) except -1:
        if self.labels is None:
            if isinstance(arm, np.integer) and 0 <= arm < self.n:
                return arm
            return checks.count(name, arm, 0, self.n - 1)
        try:
            position = self.lookup.get(arm)
        except TypeError:
            raise TypeError(f"{name} must be a label, got {checks.show(arm)}") from None
        if position is not None and position < self.n:
            # True equals 1, so a mask would pass for the labels 0 and 1.
            if isinstance(arm, FLAGS) and not isinstance(self.labels[position], FLAGS):
                raise TypeError(f"{name} must be a label, got the flag {arm}")
            return position
        raise ValueError(f"{name} is {checks.show(arm)}, which is not a label; {hint(self, arm)}")

    cdef ArmIndices read(self, str name, arms):
        cdef Py_ssize_t row
        cdef ArmIndices out = None
        if type(arms) is not list and not cnp.PyArray_CheckExact(arms):
            arms = plain_column(name, arms)
        if type(arms) is not list and hasattr(arms, "dtype"):
            if isinstance(arms, np.ndarray):
                checks.cells(name, arms.size)
            if self.labels is None:
                out = None if is_masked(arms) else self.read_integers(np.asarray(arms))
            elif getattr(arms.dtype, "kind", None) == "O" and getattr(arms, "size", 0) > 250:
                out = read_objects(self, np.asanyarray(arms))
        if out is not None:
            return out
        cdef list items = as_list(name, arms)
        out = ArmIndices.__new__(ArmIndices, len(items))
        try:
            for row in range(out.n):
                if row >= len(items):  # Hashing a label can run any code.
                    break
                out.at[row] = self.position(items[row])
            else:
                return out
        except (TypeError, ValueError):
            pass
        for item in items[row:row + 1]:
            self.search(item, checks.place(name, (row,)))
        raise ValueError(f"{name} changed while it was being read")

    cdef ArmIndices read_integers(self, array):
        """Return None unless every entry is the position of an arm."""
        if array.ndim != 1 or array.dtype.kind not in "iu":
            return None
        cdef const Py_ssize_t[::1] given = checks.packed(array, np.intp)
        cdef ArmIndices out = ArmIndices.__new__(ArmIndices, given.shape[0])
        cdef Py_ssize_t row, arm, signs = 0, last = self.n - 1
        cdef Py_ssize_t *at = out.at
        for row in range(given.shape[0]):
            arm = at[row] = given[row]
            signs |= arm | <Py_ssize_t> (<size_t> last - <size_t> arm)
        return out if signs >= 0 else None

    cdef ArmIndices on_offer(self, available):
        cdef Py_ssize_t i
        cdef ArmIndices arms
        if available is None and self.every is None:
            arms = ArmIndices.__new__(ArmIndices, self.n)
            for i in range(self.n):
                arms.at[i] = i
            self.every = arms
        if available is None:
            return self.every
        if not isinstance(available, (list, tuple, set, cnp.ndarray, range)):
            available = unmasked(self, available)
        arms = self.read("available", available)
        if arms.n == 0:
            raise ValueError("available must hold at least one arm")
        for i in range(1, arms.n):
            if arms.at[i] <= arms.at[i - 1]:  # Sorting hides the hash order of a set.
                return put_in_order(arms, self.n)
        return arms

    cdef ArmIndices match(self, str name, Arms other):
        if other.n == self.n and other.labels == self.labels:
            return self.on_offer(None)
        if name is not None:
            return self.read(name, other.listed())
        cdef ArmIndices out = ArmIndices.__new__(ArmIndices, other.n)
        cdef dict lookup = self.lookup or {arm: arm for arm in range(self.n)}
        for row, label in enumerate(other.listed()):
            out.at[<Py_ssize_t> row] = lookup.get(label, -1)
        return out

    cdef labels_at(self, positions):
        if self.labels is None:
            return positions
        if self.array is None:
            whole = all([type(label) is int and abs(label) < 2**63 for label in self.labels])
            self.array = np.fromiter(self.labels, np.int64 if whole else object, self.n)
        return self.array.take(positions)

    cdef list listed(self):
        return list(self.as_sequence())

    def as_sequence(self):
        return range(self.n) if self.labels is None else self.labels

    def align(self, str name, values, source, ArmIndices read not None, bint rows=True):
        """Return a batch's column in the order of its arms, which were `read` from `source`.

        A column that does not name those arms is returned as it is, and pairs by position.
        """
        if values is None or type(values) is list or cnp.PyArray_CheckExact(values):
            return values
        limit = self.n if rows else read.n
        if not isinstance(values, Mapping):
            if not may_name_arms(values, source, limit, (self.lookup or {}).__contains__):
                return values
        arms = self.labels_at(read.array()).tolist()
        return in_order(name, values, arms, source, rows=rows)

    def align_rows(self, str name, table, source, ArmIndices read not None):
        """Do the same for a table's rows. A dict's keys name its columns, unless they are arms."""
        if type(table) is list or cnp.PyArray_CheckExact(table):
            return table
        if isinstance(table, Mapping) and table.keys() != set(self.labels_at(read.array())):
            return table
        is_row = tables.kind_of(table)[0] == "series"
        return table if is_row else self.align(name, table, source, read)

    def find(self, str name, arms):
        """Return the positions of a sequence of arms."""
        return self.read(name, arms).array()

    def offered(self, available):
        """Return the distinct positions of the available arms, in order, or all for None."""
        return self.on_offer(available).array()

    def plus(self, labels):
        """Return the arms with these added, and each arm's old position, or -1 if it is new."""
        refuse_unordered(labels)
        added = [x.item() if isinstance(x, SCALARS) else x for x in new_labels("labels", labels)]
        sources = np.arange(self.n + len(added))
        sources[self.n:] = -1
        if self.labels is None and all(
            [type(label) is int and label == self.n + i for i, label in enumerate(added)]
        ):
            return Arms(len(sources)), sources
        cdef Arms out = editable(self)
        extend(out, tuple(added))
        return out, sources

    def minus(self, labels):
        """Return the arms without these, and each remaining arm's old position."""
        gone = sorted({self.position(label) for label in tuple(as_list("labels", labels))})
        cdef Py_ssize_t arm, first, end, kept = 0, n = self.n - len(gone)
        if n == 0:
            raise ValueError("the last arm cannot be removed")
        sources = np.empty(n, np.intp)
        cdef Py_ssize_t[::1] before = sources
        for first, end in pairwise([-1, *gone, self.n]):
            for arm in range(first + 1, end):
                before[kept] = arm
                kept += 1
        if self.labels is None and before[n - 1] == n - 1:
            return Arms(n), sources
        cdef Arms out = editable(self)
        cdef tuple old = out.labels
        for arm in gone:
            del out.lookup[old[arm]]
        first = gone[0] if gone else n  # The arms before this one keep their positions.
        moved = tuple([old[before[arm]] for arm in range(first, n)])
        out.lookup.update(zip(moved, range(first, n), strict=True))
        out.n, out.labels = n, old[:first] + moved
        return out, sources
