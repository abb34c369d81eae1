"""Turn users' arguments into clean values, or say what is wrong with them."""

from __future__ import annotations

import operator
import reprlib
from collections.abc import Callable, Collection, Iterable, Iterator, Sized, ValuesView
from itertools import islice
from typing import TYPE_CHECKING, Any, TypeVar, cast

import numpy as np

from fastbandit_core.base import tables

if TYPE_CHECKING:
    from numpy.typing import NDArray

T = TypeVar("T")

LARGEST = 1e100  # No number given may be larger, so that squares can be summed without overflow.
MAX_ARMS = 10**7
MAX_CELLS = 10**9  # No argument may cause an array with more entries to be made.
FLOAT = np.dtype(float)


def show(value: object) -> str:
    """Return a short form of a user's value, for a message."""
    return reprlib.repr(value.item() if isinstance(value, np.number | np.str_) else value)


def number(name: str, value: Any) -> float:
    """Return any real scalar as a float, even NaN. Text is refused, though float() reads it."""
    if type(value) is float:
        return value
    if isinstance(value, np.ndarray) and value.ndim == 0 and not np.ma.is_masked(value):
        value = value[()]
    if not isinstance(value, str | bytes | np.ndarray | np.complexfloating | np.timedelta64):
        try:
            return float(value if hasattr(value, "__float__") else operator.index(value))
        except OverflowError:
            raise ValueError(f"{name} is too large: the limit is {LARGEST:g}") from None
        except TypeError:
            pass
    raise TypeError(f"{name} must be a real number, got {show(value)}")


def real(
    name: str, value: Any, low: float = -LARGEST, high: float = LARGEST, ends: str = "[]"
) -> float:
    """Return a float between low and high. `ends`, such as "(]", says which ends are allowed."""
    x = number(name, value)
    if not (low < x < high or (x == low and ends[0] == "[") or (x == high and ends[1] == "]")):
        raise ValueError(f"{name} must be in {ends[0]}{low:g}, {high:g}{ends[1]}, got {x!r}")
    return x


def positive(name: str, value: Any) -> float:
    """Return a float above zero whose square and inverse are finite."""
    x = number(name, value)
    if not 0 < x < np.inf:
        raise ValueError(f"{name} must be positive and finite, got {x!r}")
    return real(name, x, 1 / LARGEST)


def count(name: str, value: Any, low: int = 1, high: int | None = 10**15) -> int:
    """Return a whole number from low to high. A float such as 1e6 is accepted, but not a bool."""
    if type(value) is int and low <= value and (high is None or value <= high):
        return value
    if isinstance(value, float | np.floating) and float(value).is_integer():
        value = int(value)
    try:
        if isinstance(value, bool):
            raise TypeError
        n = operator.index(value)
    except TypeError:
        raise TypeError(f"{name} must be a whole number, got {show(value)}") from None
    if n < low:
        raise ValueError(f"{name} must be at least {low}, got {show(n)}")
    if high is not None and n > high:
        raise ValueError(f"{name} must be at most {high:,}, got {show(n)}")
    return n


def flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False, got {show(value)}")
    return bool(value)


def option(name: str, value: T, options: Collection[T]) -> T:
    if not isinstance(value, str | None) or value not in options:
        raise ValueError(
            f"{name} must be one of {', '.join(map(repr, options))}; got {show(value)}"
        )
    return value


def cells(what: str, n: int) -> None:
    if n > MAX_CELLS:
        raise ValueError(f"{what} would hold {n:,} numbers; the limit is {MAX_CELLS:,}")


def place(name: str, index: tuple[Any, ...]) -> str:
    """Name one entry of an array, such as "row 3, column 0 of features"."""
    axes = ", ".join(f"{axis} {i}" for axis, i in zip(("row", "column"), index, strict=False))
    return f"{axes} of {name}" if axes else name


def _refuse_long_range(name: str, values: object) -> None:
    """A range takes no memory until it is read, and may be too long even for len()."""
    if isinstance(values, range) and values[MAX_CELLS:]:
        raise ValueError(f"{name} is too long: the limit is {MAX_CELLS:,}")


def listed(name: str, items: Iterable[T]) -> list[T]:
    """Return the items in a list. An iterator may never end, so its length is limited."""
    if isinstance(items, Sized):
        _refuse_long_range(name, items)
        return list(items)
    found = list(islice(items, MAX_ARMS + 1))
    if len(found) > MAX_ARMS:
        raise ValueError(f"{name} is an iterator, which may give at most {MAX_ARMS:,} items")
    return found


def packed(array: NDArray[Any], dtype: type) -> NDArray[Any]:
    """Return the array contiguous and aligned for compiled code, copying only if necessary."""
    array = np.asarray(array, dtype, "C")
    return array if array.flags.aligned else array.copy()


def stacked(name: str, rows: Iterable[Any], ndim: int) -> NDArray[np.float64]:
    """Read the rows one by one. NumPy would drop their masks, and misread Arrow's nulls."""
    arrays = [numbers(place(name, (i,)), row, ndim - 1) for i, row in enumerate(rows)]
    if len({array.shape for array in arrays}) > 1:
        raise ValueError(f"{name} has rows of different lengths")
    return np.array(arrays)


def _for_numpy(name: str, values: Any, ndim: int) -> Any:
    """Return the values in a form that np.asarray reads rightly."""
    if isinstance(values, list | tuple):
        kinds = set(map(type, values)) if ndim > 1 else set()
        odd = kinds - {list, tuple, np.ndarray} and np.iterable(values[0])
        return stacked(name, values, ndim) if odd else values
    kind, library = tables.kind_of(values)
    if kind == "series":
        return values.to_numpy() if library == "pandas" else tables.column(name, values)
    return values if kind is None else tables.matrix(name, values)


def numbers(name: str, values: Any, ndim: int) -> NDArray[np.float64]:
    """Return a contiguous float64 array, with NaN where masked. It may be the caller's own."""
    usual = type(values) is np.ndarray and values.dtype is FLOAT and values.flags.carray
    if usual and values.ndim == ndim and values.size <= MAX_CELLS:
        return cast("NDArray[np.float64]", values)
    _refuse_long_range(name, values)
    if type(values) is not np.ndarray and (ndim > 1 or type(values) is not list):
        values = _for_numpy(name, values, ndim)
    try:
        array = np.asarray(values)
    except ValueError:
        raise ValueError(f"{name} has rows of different lengths") from None
    if array.ndim == 0 and array.dtype.kind in "OUS":
        if isinstance(values, Iterator | ValuesView):
            return numbers(name, listed(name, values), ndim)
        raise TypeError(f"{name} must be a sequence of numbers, got {show(values)}")
    if array.ndim != ndim:
        raise ValueError(f"{name} must be {ndim}-dimensional, got shape {array.shape}")
    cells(name, array.size)
    if array.dtype.kind in "mM":
        raise TypeError(f"{name} must hold real numbers, got {array.dtype}")
    if array.dtype.kind not in "biuf":
        items = np.asarray(values, dtype=object)
        array = np.empty(items.shape)
        for index, item in np.ndenumerate(items):
            plain = type(item) in (float, bool)
            array[index] = item if plain else number(place(name, index), item)
    if array is not values and isinstance(values, np.ma.MaskedArray):
        array = np.where(values.mask, np.nan, array)
    return packed(array, np.float64)


def reals(
    name: str, values: Any, ndim: int = 1, low: float = -LARGEST, high: float = LARGEST
) -> NDArray[np.float64]:
    """Return what `numbers` does, after checking that every entry is from low to high."""
    array = numbers(name, values, ndim)
    # argmin and argmax find any NaN, and on few entries take a fifth of the time of min and max.
    if array.size and not low <= array.item(array.argmin()) <= array.item(array.argmax()) <= high:
        index = tuple(np.argwhere(~((low <= array) & (array <= high)))[0])
        real(place(name, index), array[index], low, high)
    return array


def unit_vector(name: str, values: Any, dim: int) -> NDArray[np.float64]:
    array = reals(name, values)
    if len(array) != dim or abs(np.linalg.norm(array) - 1) > 1e-6:
        raise ValueError(f"{name} must have {dim} entries and length 1, got {show(values)}")
    return array


def one_or_many(
    name: str, value: Any, check: Callable[[str, Any], float] = real
) -> float | tuple[float, ...]:
    """Read a parameter given once for all arms, or once per arm. `check` tests for a range."""
    if type(value) is float or not np.iterable(value) or isinstance(value, str):
        return check(name, value)
    array = numbers(name, value, 1)
    for row in (array.argmin(), array.argmax()) if array.size else ():
        check(place(name, (row,)), array[row])
    return tuple(array.tolist())


def per_arm(name: str, value: float | tuple[float, ...], n_arms: int) -> NDArray[np.float64]:
    """Give each arm an entry from what `one_or_many` returned. A shared number is stored once."""
    if not isinstance(value, tuple):
        return np.ndarray(n_arms, float, np.array(value, float), 0, (0,))
    if len(value) != n_arms:
        raise ValueError(f"{name} has {len(value)} entries, but there are {n_arms} arms")
    return np.array(value, float)


def arguments(scope: dict[str, Any]) -> dict[str, Any]:
    """Return a constructor's arguments from its `locals()`, to be passed on by name."""
    return {name: value for name, value in scope.items() if name not in ("self", "__class__")}
