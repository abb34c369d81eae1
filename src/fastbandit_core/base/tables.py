"""Tables and columns of any library, as NumPy arrays.

A table is a data frame that Narwhals reads (pandas, Polars, PyArrow and others), a dict of columns
or a list of dicts. Narwhals is imported when the first object of another library arrives.
"""

from __future__ import annotations

import sys
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

if TYPE_CHECKING:
    from numpy.typing import NDArray

Kind = Literal["frame", "series", "lazy"] | None
NEVER_TABLES = ("builtins", "collections", "numpy", "scipy", "torch")
NUMBERS = (int, float, np.integer, np.floating, np.bool_)

# Narwhals takes up to 50 microseconds to wrap a frame, so each type is examined only once.
_kinds: dict[type, tuple[Kind, str]] = {}


def _wrapped(value: Any) -> Any:
    """Return Narwhals' view of the value, or the value itself if there is none."""
    import narwhals.stable.v2 as nw

    # Narwhals knows only Arrow's chunked forms.
    if arrow := sys.modules.get("pyarrow"):
        if isinstance(value, arrow.RecordBatch):
            value = arrow.Table.from_batches([value])
        elif isinstance(value, arrow.Array):
            value = arrow.chunked_array([value])
    return nw.from_native(value, pass_through=True, allow_series=True)


def _examine(value: Any) -> tuple[Kind, str]:
    if type(value).__module__.partition(".")[0] in NEVER_TABLES:
        return None, ""
    import narwhals as nw

    if nw.dependencies.is_pandas_like_dataframe(value):  # It may have two columns of one name.
        return "frame", "pandas"
    found = _wrapped(value)
    if isinstance(found, nw.LazyFrame):
        return "lazy", ""
    if not isinstance(found, nw.DataFrame | nw.Series):
        return None, ""
    library = "pandas" if found.implementation.is_pandas_like() else str(found.implementation)
    kind: Kind = "series" if isinstance(found, nw.Series) else "frame"
    return kind, "narwhals" if isinstance(value, nw.DataFrame | nw.Series) else library


def kind_of(value: object) -> tuple[Kind, str]:
    """Return what the value is, and the name of its library if it is a frame or a series."""
    if (found := _kinds.get(type(value))) is None:
        if len(_kinds) > 1000:  # A program may make classes without end, as itertuples does.
            _kinds.clear()
        found = _kinds[type(value)] = _examine(value)
    return found


def is_table(value: object) -> bool:
    if isinstance(value, list | tuple):
        return len(value) > 0 and isinstance(value[0], Mapping)
    return kind_of(value)[0] in ("frame", "lazy") or isinstance(value, Mapping)


def index_of(value: Any) -> Any:
    """Return the index of a pandas Series or DataFrame, or else None."""
    return value.index if kind_of(value)[1] == "pandas" else None


def to_list(series: Any) -> list[Any]:
    """Return a series' entries as Python values."""
    return list(_wrapped(series).to_list())


def _from_items(items: list[Any]) -> NDArray[Any]:
    """NumPy alone would turn a mix of numbers and text into text, and tuples into rows."""
    pandas = sys.modules.get("pandas")
    missing = {
        type(None),
        type(np.ma.masked),
        *([type(pandas.NA), type(pandas.NaT)] if pandas else []),
    }
    kinds = set(map(type, items))
    numeric = all(issubclass(kind, NUMBERS) for kind in kinds - missing)
    if kinds & missing:
        items = [(np.nan if numeric else None) if type(x) in missing else x for x in items]
    return np.array(items) if numeric else np.fromiter(items, object, len(items))


def column(name: str, values: Any) -> NDArray[Any]:
    """Return a column as an array, which may be the caller's own.

    A missing entry is NaN among numbers and flags, NaT among a series' times, and otherwise None.
    """
    if kind_of(values)[0] == "series":
        series = _wrapped(values)
        array = np.asarray(series.to_numpy())
        if array.ndim == 1 and array.dtype.kind not in "mM" and series.null_count():
            values = np.ma.array(array, mask=series.is_null().to_numpy())
        elif array.dtype.kind == "O" and len(array) and isinstance(array[0], NUMBERS):
            values = array.tolist()
        else:
            return array
    if isinstance(values, np.ma.MaskedArray):
        # The mask decides, since Arrow gives a null in a dictionary array some other row's value.
        data, mask = values.data, np.ma.getmaskarray(values)
        if data.dtype.kind in "biufmM":
            blank = data.dtype.type("NaT") if data.dtype.kind in "mM" else np.nan
            return np.where(mask, blank, data) if mask.any() else data
        values = np.where(mask, np.array(None), data).tolist()
    if isinstance(values, np.ndarray) and values.ndim:
        return values
    if isinstance(values, str | bytes | Mapping | set) or not hasattr(values, "__len__"):
        raise TypeError(f"{name} must be a sequence, got {type(values).__name__}")
    if hasattr(values, "__array__"):
        return np.asarray(values)
    return _from_items(list(values))


def names(name: str, table: Any) -> list[Any]:
    """Return the names of a table's columns."""
    kind, library = kind_of(table)
    if kind == "lazy":
        raise TypeError(f"{name} is a lazy frame: collect it first")
    if kind == "frame":
        if library == "pandas":
            return list(table.columns.tolist())
        return list((table if library == "polars" else _wrapped(table)).columns)
    if isinstance(table, Mapping):
        return list(table)
    if not isinstance(table, list | tuple):
        raise TypeError(
            f"{name} must be a data frame, a dict of columns or a list of dicts, "
            f"got {type(table).__name__}"
        )
    for i, row in enumerate(table):
        if not isinstance(row, Mapping):
            raise TypeError(f"row {i} of {name} must be a dict, got {type(row).__name__}")
    return list({key: None for row in table for key in row})


def columns(name: str, table: Any, wanted: Iterable[Any] | None = None) -> dict[Any, NDArray[Any]]:
    """Return the wanted columns, or all, as `column` does. A key that a row lacks is missing."""
    present = names(name, table)
    wanted, known = present if wanted is None else list(wanted), set(present)
    for key in wanted:
        if key not in known:
            raise ValueError(f"{name} has no column {key!r}, only {present}")
    if isinstance(table, list | tuple):
        return {key: _from_items([row.get(key) for row in table]) for key in wanted}
    if len(known) < len(present) and (twice := [k for k in wanted if present.count(k) > 1]):
        raise ValueError(f"{name} has two columns of the same name: {twice[0]!r}")
    found = {key: column(f"column {key!r} of {name}", table[key]) for key in wanted}
    for key, array in found.items():
        if len(array) != len(found[wanted[0]]):
            raise ValueError(
                f"the columns of {name} differ in length: {wanted[0]!r} has "
                f"{len(found[wanted[0]])} rows and {key!r} has {len(array)}"
            )
    return found


def matrix(name: str, table: Any) -> NDArray[Any]:
    """Return a table's entries as rows x columns. They are objects unless all are numbers."""
    library = kind_of(table)[1]
    # These give their own memory where they can. Polars would also turn dates into numbers.
    if library == "pandas" or (library == "polars" and all(t.is_numeric() for t in table.dtypes)):
        return np.asarray(table.to_numpy())
    found = columns(name, table)
    for key, array in found.items():
        if array.ndim != 1 or array.dtype.kind in "mM":
            got = array.dtype if array.ndim == 1 else f"shape {array.shape}"
            raise TypeError(f"column {key!r} of {name} must hold a number for each row, got {got}")
    numeric = all(array.dtype.kind in "biuf" for array in found.values())
    return np.array(list(found.values()), float if numeric else object, ndmin=2).T
