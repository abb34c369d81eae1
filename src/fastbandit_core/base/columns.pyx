"""Columns that have names: finding the names, matching them, and using them in errors."""

from functools import lru_cache

import numpy as np

from fastbandit_core.base import checks

cdef type NDARRAY = np.ndarray


def names_of(value):
    """Return a table's column names, a labelled row's labels, or None."""
    if type(value) is NDARRAY or type(value) is list or type(value) is float:
        return None
    if isinstance(value, tuple):
        return list(value._fields) if hasattr(value, "_fields") else None
    ndim = getattr(value, "ndim", 2)
    names = getattr(value, "columns" if ndim == 2 else "index", None) if ndim in (1, 2) else None
    return names.tolist() if hasattr(names, "tolist") else names if type(names) is list else None


@lru_cache(maxsize=16)
def digest(tuple names):
    """Hash each name, or return None if two are alike. Saved files hold these hashes."""
    from hashlib import blake2b

    digests = [
        int.from_bytes(blake2b(ascii(name).encode(), digest_size=7).digest()) + 1 for name in names
    ]
    return np.array(digests, np.int64).tobytes() if len(set(digests)) == len(digests) else None


def digests_of(str name, list names):
    digests = digest(tuple([str(label) for label in names]))
    if digests is None:
        raise ValueError(f"{name} has two columns of the same name: {checks.show(names)}")
    return digests


@lru_cache(maxsize=16)
def positions_of(bytes known, bytes given):
    """Return the position of each known column among the given ones, or -1."""
    positions = {code: j for j, code in enumerate(memoryview(given).cast("q"))}
    return np.array([positions.get(code, -1) for code in memoryview(known).cast("q")], np.intp)


def refuse_new_column(str name, list names, bytes known):
    label = checks.show(names[positions_of(digests_of(name, names), known).argmin()])
    raise ValueError(f"{name} has a column {label}, which the first named features lacked")


def reordered(str name, array, list names, bytes known):
    """Return the array with its named columns in the known order."""
    given = digests_of(name, names)
    if given == known:
        return array
    cdef const Py_ssize_t[::1] order = positions_of(known, given)
    cdef Py_ssize_t j
    for j in range(order.shape[0]):
        if order[j] < 0:
            refuse_new_column(name, names, known)
    return array.take(order.base, -1)


def checked(str name, value, int ndim, list names, double largest):
    """Do what `checks.reals` does, but give the name of a bad entry's column too."""
    try:
        return checks.reals(name, value, ndim, -largest, largest)
    except (TypeError, ValueError) as error:
        if names is None or np.shape(value)[ndim - 1:] != (len(names),):
            raise
        unnamed = error
    numeric = np.asarray(value).dtype.kind == "f"
    items = np.asarray(value, float if numeric else object)
    for *row, j in np.argwhere(~(abs(items) <= largest)) if numeric else np.ndindex(items.shape):
        place = f"row {row[0]}, " if row else ""
        place += f"column {j} ({checks.show(names[j])}) of {name}"
        checks.real(place, items[(*row, j)], -largest, largest)
    raise unnamed


def read_table(str name, table):
    """Return a checked matrix, which may be the caller's own."""
    return checked(name, table, 2, names_of(table), checks.LARGEST)


def read_weights(str name, weights, features):
    """Return checked weights for the features' columns, matched by name if both have names."""
    array, names, labels = checks.reals(name, weights), names_of(features), names_of(weights)
    if names is None or labels is None or names == labels or len(labels) != len(array):
        return array.copy()
    order = positions_of(digests_of("features", names), digests_of(name, labels))
    return array[order] if len(order) == len(array) and order.min() >= 0 else array.copy()
