"""Contexts in any container, as one dict each."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from fastbandit_core.base import checks, tables

Row = Mapping[Any, Any]


def _is_sparse(value: object) -> bool:
    return type(value).__module__.startswith("scipy.sparse")


def _sparse_rows(matrix: Any) -> list[Row]:
    matrix = matrix.reshape(-1, matrix.shape[-1]).tocsr(copy=True)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    keys, values, ends = matrix.indices.tolist(), matrix.data.tolist(), matrix.indptr.tolist()
    spans = (slice(*ends[row : row + 2]) for row in range(matrix.shape[0]))
    return [dict(zip(keys[span], values[span], strict=True)) for span in spans]


def _entries(array: Any) -> list[Any]:
    """tolist() would turn nanosecond times into integers."""
    return list(array) if array.dtype.kind in "mM" else list(array.tolist())


def _column(name: str, table: Any, key: Any) -> list[Any]:
    """A column's values. Long ids stay whole beside missing values, and lists stay lists."""
    values = table[key]
    if isinstance(values, list | tuple):
        return list(values)
    if tables.kind_of(values)[0] == "series":
        return tables.to_list(values)
    return _entries(tables.column(f"column {key!r} of {name}", values))


def table_rows(name: str, table: Any, wanted: list[Any] | None = None) -> list[Row]:
    """Return the rows of a table, with all its columns or only those that are wanted."""
    keys = tables.names(name, table)
    if len(set(keys)) < len(keys):
        raise ValueError(f"{name} has two columns of the same name")
    if absent := [key for key in wanted or () if key not in keys]:
        raise ValueError(f"{name} has no column {absent[0]!r}, only {keys}")
    keys = keys if wanted is None else wanted
    if isinstance(table, list | tuple):
        return [{key: row[key] for key in keys if key in row} for row in table]
    columns = [_column(name, table, key) for key in keys]
    if len(set(map(len, columns))) > 1:
        lengths = dict(zip(keys, map(len, columns), strict=True))
        raise ValueError(f"the columns of {name} differ in length: {checks.show(lengths)}")
    if not keys and not isinstance(table, Mapping):
        return [{} for _ in range(len(table))]
    return [dict(zip(keys, values, strict=True)) for values in zip(*columns, strict=True)]


def many_rows(name: str, contexts: Any) -> list[Any]:
    """Return a batch's contexts, each in a form that `one_row` takes."""
    if isinstance(contexts, list | tuple):
        return list(contexts)
    if tables.is_table(contexts):
        return table_rows(name, contexts)
    if _is_sparse(contexts):
        return _sparse_rows(contexts)
    if isinstance(contexts, str | bytes) or not np.iterable(contexts):
        raise TypeError(f"{name} must be a table or a list of dicts, got {checks.show(contexts)}")
    if tables.kind_of(contexts)[0] == "series":
        return tables.to_list(contexts)
    return checks.listed(name, contexts)


def one_row(name: str, context: Any, limit: int) -> Row:
    """Return one context as a mapping. A vector's keys are its positions."""
    if isinstance(context, Mapping):
        return context
    if isinstance(context, tuple) and hasattr(context, "_asdict"):
        return dict(context._asdict())
    kind = tables.kind_of(context)[0]
    if kind == "frame" or _is_sparse(context):
        if len(context.shape) == 2:
            checks.count(f"the number of rows in {name}", context.shape[0], 1, 1)
        return dict(many_rows(name, context)[0])
    if kind != "series" and not isinstance(context, list | tuple | np.ndarray):
        raise TypeError(f"{name} must be a dict or a table's row, got {checks.show(context)}")
    if getattr(context, "ndim", 1) != 1:
        raise ValueError(f"{name} must be one row, got shape {context.shape}")
    checks.count(f"the length of {name}", len(context), 0, limit)
    if (index := tables.index_of(context)) is not None:
        if not index.is_unique:
            raise ValueError(f"{name} has two entries of the same name")
        return dict(context.items())
    if isinstance(context, np.ndarray):
        return dict(enumerate(_entries(context)))
    values = tables.to_list(context) if kind == "series" else context
    if any(isinstance(value, Mapping) for value in values):
        raise TypeError(f"{name} must be one dict, got a list of them")
    return dict(enumerate(values))


def _is_column(value: Any) -> bool:
    if isinstance(value, np.ndarray):
        return value.ndim > 0
    return isinstance(value, list | tuple) or tables.kind_of(value)[0] == "series"


def is_one_row(contexts: Any) -> bool:
    """Tell one context from a batch. A dict of sequences of one length may be a batch."""
    if isinstance(contexts, Mapping):
        values = contexts.values()
        return not all(map(_is_column, values)) or len(set(map(len, values))) != 1
    if isinstance(contexts, list | tuple | np.ndarray) and _is_column(contexts):
        return hasattr(contexts, "_asdict") or any(
            isinstance(value, str) or not np.iterable(value) for value in contexts[:1]
        )
    return tables.kind_of(contexts)[0] == "series"
