"""The arrays of an old compiled state, and the layouts that several families shared."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastbandit_core.base import checks

Arrays = dict[str, NDArray[Any]]


def unpack(saved: Mapping[str, Any]) -> Arrays:
    """Every array, flat. Those that held only small whole numbers may come as unsigned ones.

    State version 1 is a dict of arrays. In 2 and 3 they lie end to end in "bytes", each padded to
    a multiple of 8 bytes. Only the first `count` entries are stored; the rest equal the last.
    """
    state = saved["state"]
    if saved["format"] == 1:
        return {name: np.ravel(array) for name, array in state.items()}
    content, start, arrays = np.frombuffer(state["bytes"], np.uint8), 0, {}
    layout = state["names"], state["sizes"], state["types"], state["counts"]
    for name, size, code, count in zip(*layout, strict=True):
        checks.cells(name, size)
        if not min(size, 1) <= count <= size or code[0] not in "biuf":
            raise ValueError(f"the saved state is damaged: {name} is described wrongly")
        read = _read_sparse if code.endswith("s") else _read_dense
        stored, n_bytes = read(content[start:], np.dtype(f"<{code[:2]}"), count)
        arrays[name] = array = np.zeros(size, stored.dtype)
        array[:count] = stored
        if count and stored[-1] != 0:
            array[count:] = stored[-1]
        start += _padded(n_bytes)
    return arrays


def _padded(n_bytes: int) -> int:
    return -(-n_bytes // 8) * 8


def _read_dense(content: NDArray[np.uint8], dtype: Any, count: int) -> tuple[NDArray[Any], int]:
    return np.frombuffer(content, dtype, count), count * dtype.itemsize


def _read_sparse(content: NDArray[np.uint8], dtype: Any, count: int) -> tuple[NDArray[Any], int]:
    """A byte for each whole group of 8 entries says whether it is stored, or is all zeros."""
    n_groups, rest = divmod(count, 8)
    flags = np.frombuffer(content, np.uint8, n_groups) != 0
    stored = np.r_[flags.repeat(8), np.ones(rest, bool)]
    values, n_bytes = _read_dense(content[_padded(n_groups) :], dtype, int(stored.sum()))
    entries = np.zeros(count, dtype)
    entries[stored] = values
    return entries, _padded(n_groups) + n_bytes


def stream(array: NDArray[Any]) -> NDArray[Any]:
    """The generators' words, without the stock of variates that follows them."""
    return array[:32].reshape(4, 8)


def members(old: Arrays, name: str) -> NDArray[Any]:
    """A set of arms was an order of all the arms, with the members first."""
    return old[f"{name}.order"][: old[f"{name}.size"].item()]
