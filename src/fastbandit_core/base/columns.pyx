"""Columns that have names: finding the names, matching them, and using them in errors."""

from collections.abc import Mapping
from functools import lru_cache

import numpy as np

from fastbandit_core.base import checks, labels, tables
from fastbandit_core.base.arms import Arms

cdef type NDARRAY = np.ndarray
cdef frozenset PLAIN = frozenset([NDARRAY, list, tuple, float, int])
cdef Py_ssize_t MAX_REMEMBERED = 100_000
cdef dict remembered = {}  # Agents keep only digests. This gives messages the names behind them.


cdef list row_labels(row):
    if isinstance(row, tuple):
        return list(row._fields) if hasattr(row, "_fields") else None
    if isinstance(row, Mapping):
        return list(row)
    return row.index.tolist() if tables.kind_of(row) == ("series", "pandas") else None


cdef tuple stacked(str name, rows):
    """Return rows that may have labels as one array, in the order of the first row's labels."""
    found = [row_labels(row) for row in rows]
    if not any(found):
        return checks.stacked(name, rows, 2), None
    if None in found:
        raise ValueError(f"{checks.place(name, (found.index(None),))} has no names, as others have")
    known, arrays = digests_of(name, found[0]), []
    for i, row in enumerate(rows):
        place = checks.place(name, (i,))
        array = checks.numbers(place, labels.unlabelled(row), 1)
        arrays.append(reordered(place, array, found[i], known))
    return np.array(arrays), found[0]


def unpack(str name, value):
    """Return a row or rows in a form that NumPy reads rightly, and the columns' names or None."""
    if type(value) is list or type(value) is tuple:
        kinds = set(map(type, value))
        if kinds <= PLAIN or not np.iterable(value[0]) or isinstance(value[0], str):
            return value, None
        if not all([issubclass(kind, Mapping) for kind in kinds]):
            return stacked(name, value)
    elif isinstance(value, Mapping):
        if not any([np.iterable(x) and not isinstance(x, str) for x in value.values()]):
            return tables.column(name, list(value.values())), list(value)
    else:
        kind, library = tables.kind_of(value)
        if kind == "series":
            array = value.to_numpy() if library == "pandas" else tables.column(name, value)
            return array, value.index.tolist() if library == "pandas" else None
        if kind is None:
            return value, row_labels(value)
    return tables.matrix(name, value), tables.names(name, value)


@lru_cache(maxsize=16)
def digest(tuple names):
    """Hash each name, or return None if two are alike. Saved files hold these hashes."""
    from hashlib import blake2b

    digests = [
        int.from_bytes(blake2b(ascii(name).encode(), digest_size=7).digest()) + 1 for name in names
    ]
    if len(remembered) > MAX_REMEMBERED:
        remembered.clear()
    remembered.update(zip(digests, names, strict=True))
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


def refuse_other_columns(str name, list names, bytes known):
    """Name a column that is new, or else one that is missing."""
    given = digests_of(name, names)
    if (new := np.flatnonzero(positions_of(given, known) < 0)).size:
        label = checks.show(names[new[0]])
        raise ValueError(f"{name} has a column {label}, which the first named features lacked")
    j = int(positions_of(known, given).argmin())
    label = remembered.get(memoryview(known).cast("q")[j])
    which = f"column {j}" if label is None else f"the column {checks.show(label)}"
    raise ValueError(f"{name} lacks {which} of the first named features")


def reordered(str name, array, list names, bytes known):
    """Return the array with its named columns in the known order."""
    given = digests_of(name, names)
    if given == known:
        return array
    if len(given) != len(known):
        refuse_other_columns(name, names, known)
    cdef const Py_ssize_t[::1] order = positions_of(known, given)
    cdef Py_ssize_t j
    for j in range(order.shape[0]):
        if order[j] < 0:
            refuse_other_columns(name, names, known)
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
    table, names = unpack(name, table)
    return checked(name, table, 2, names, checks.LARGEST)


def read_weights(str name, weights, features):
    """Return checked weights for the features' columns, matched by name if both have names."""
    found = labels.labels_of(weights)
    if found is not None:
        features, names = unpack("features", features)
        if names is None or names == list(range(len(names))):
            names = range(np.shape(features)[1])
        elif found.kind == "unnamed" and set(found.items) == set(names):
            weights = weights.to_dict()  # A column's name cannot be taken for a row number.
        weights = labels.in_order(name, weights, names, noun="column")
    return checks.reals(name, weights).copy()


def order_by_arm(dict settings):
    """Put a linear search's features and weights in the order of its arms, where they name them."""
    features, source = settings["features"], settings["arms"]
    if not np.iterable(source):
        if labels.labels_of(settings.get("weights")) is not None:
            size = len(read_table("features", features))
            rows = None if isinstance(features, Mapping) else features
            settings["weights"] = labels.like("weights", settings["weights"], rows, size)
        return
    if labels.labels_of(features) is None and labels.labels_of(settings.get("weights")) is None:
        return
    names = Arms(source)
    settings["arms"], arms = names, names.as_sequence()
    if not isinstance(features, Mapping) or features.keys() == set(arms):
        settings["features"] = labels.in_order("features", features, arms, source, rows=True)
    if "weights" in settings:
        settings["weights"] = labels.in_order("weights", settings["weights"], arms, source)


cdef names_in_prior(str name, prior):
    """Return the names of the columns that a prior is for, or None."""
    found = labels.labels_of(prior)
    if tables.kind_of(prior)[0] == "frame":
        names = tables.names(name, prior)
        return None if names == list(range(len(names))) else names
    if found is None or (found.kind == "unnamed" and getattr(prior, "name", None) is not None):
        return None
    return list(found.items)


def order_priors(dict settings):
    """Put a linear agent's priors in one order. Return their columns' names if they have any.

    The names stay in the settings, so that they outlast `reset`.
    """
    mean, variance = settings.get("prior_mean"), settings.get("prior_variance")
    of_mean = names_in_prior("prior_mean", mean)
    of_variance = names_in_prior("prior_variance", variance)
    names = of_mean or of_variance
    if not names:
        return settings.get("prior_columns")
    if of_mean:
        settings["prior_mean"] = labels.unlabelled(mean)
    if of_variance:
        is_matrix = tables.kind_of(variance)[0] == "frame"
        if is_matrix:
            variance = labels.in_order("prior_variance", variance, of_variance, noun="column")
        array = checks.reals("prior_variance", labels.unlabelled(variance), 1 + is_matrix)
        digests_of("prior_variance", of_variance)
        if array.shape == (len(of_variance),) * array.ndim:  # Otherwise the posterior refuses it.
            positions = {label: j for j, label in enumerate(of_variance)}
            order = labels.in_order("prior_variance", positions, names, noun="column")
            array = array[np.ix_(*[order] * array.ndim)]
        settings["prior_variance"] = array
    settings["prior_columns"] = tuple([str(label) for label in names])
    return settings["prior_columns"]
