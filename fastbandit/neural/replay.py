"""The replay buffer."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

Columns = dict[str, NDArray[Any]]


def _owned(column: NDArray[Any]) -> NDArray[Any]:
    """Copy the column if it lies in a mapped file or a caller's buffer, which may be rewritten."""
    owner: Any = column
    while isinstance(owner, np.ndarray):
        owner = owner.base
    ours = owner is None or isinstance(owner, bytes)
    return np.ascontiguousarray(column) if ours else np.array(column, order="C")


class Replay:
    """A ring buffer of the last `capacity` records, by column. It grows as it fills."""

    def __init__(self, capacity: int, **fields: tuple[tuple[int, ...], DTypeLike]) -> None:
        self.capacity = capacity
        self.count = 0  # This counts all the records ever added.
        self.columns = {name: np.empty((0, *shape), kind) for name, (shape, kind) in fields.items()}
        self._allocated = 0
        self._shared = False  # If true, a saved state holds these records: copy before writing.

    def __len__(self) -> int:
        return min(self.count, self.capacity)

    def add(self, **record: Any) -> None:
        slot = self.count % self.capacity
        if slot == self._allocated or (self._shared and slot < len(self)):
            self._reallocate()
        for name, column in self.columns.items():
            column[slot] = record[name]
        self.count += 1

    def _reallocate(self) -> None:
        """Move the records to arrays of the buffer's own, with space to grow."""
        size, moved = min(2 * len(self) + 1, self.capacity), {}
        for name, held in self.held().items():
            moved[name] = np.empty((size, *held.shape[1:]), held.dtype)
            moved[name][: len(held)] = held
        self.columns, self._allocated, self._shared = moved, size, False

    def sample(self, rng: np.random.Generator, n: int) -> Columns:
        """Draw n records, with replacement."""
        rows = (rng.random(n) * len(self)).astype(
            np.intp
        )  # rng.integers takes three times as long.
        return {name: column.take(rows, 0) for name, column in self.columns.items()}

    def held(self) -> Columns:
        return {name: column[: len(self)] for name, column in self.columns.items()}

    def share(self) -> Columns:
        """Return the records, read-only. Nothing is copied until one must be replaced."""
        self._shared, views = True, self.held()
        for column in views.values():
            column.flags.writeable = False
        return views

    def adopt(self, count: int, records: Mapping[str, NDArray[Any]]) -> None:
        """Take what `share` gave."""
        self.columns = {name: _owned(records[name]) for name in self.columns}
        self.count, self._shared = count, True
        self._allocated = len(self)

    def undo_point(self, n: int) -> Callable[[], None]:
        """Return a call that undoes the next n additions. It keeps only the records replaced."""
        count, slots = self.count, (self.count + np.arange(min(n, self.capacity))) % self.capacity
        slots = slots[slots < len(self)]
        replaced = {name: column[slots] for name, column in self.columns.items()}

        def undo() -> None:
            if self._shared:
                self._reallocate()
            self.count = count
            for name, column in self.columns.items():
                column[slots] = replaced[name]

        return undo
