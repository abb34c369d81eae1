"""A bounded store of records to train on."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

Columns = dict[str, NDArray[Any]]


def _settled(column: NDArray[Any]) -> NDArray[Any]:
    """Copied if it lies in a mapped file or a caller's buffer, either of which may be rewritten."""
    owner: Any = column
    while isinstance(owner, np.ndarray):
        owner = owner.base
    ours = owner is None or isinstance(owner, bytes)
    return np.ascontiguousarray(column) if ours else np.array(column, order="C")


class Replay:
    """The last `capacity` records, by column. Memory grows with the records held."""

    def __init__(self, capacity: int, **fields: tuple[tuple[int, ...], DTypeLike]) -> None:
        self.capacity = capacity
        self.count = 0  # of all the records ever added
        self.columns = {name: np.empty((0, *shape), kind) for name, (shape, kind) in fields.items()}
        self._room = 0
        self._shared = False  # a saved state may hold these records, so none may be overwritten

    def __len__(self) -> int:
        return min(self.count, self.capacity)

    def add(self, **record: Any) -> None:
        slot = self.count % self.capacity
        if slot == self._room or (self._shared and slot < len(self)):
            self._move()
        for name, column in self.columns.items():
            column[slot] = record[name]
        self.count += 1

    def _move(self) -> None:
        """To arrays of its own, with room to grow."""
        room, moved = min(2 * len(self) + 1, self.capacity), {}
        for name, held in self.held().items():
            moved[name] = np.empty((room, *held.shape[1:]), held.dtype)
            moved[name][: len(held)] = held
        self.columns, self._room, self._shared = moved, room, False

    def sample(self, rng: np.random.Generator, n: int) -> Columns:
        """Draw n records, with replacement."""
        rows = (rng.random(n) * len(self)).astype(np.intp)  # a third of the cost of rng.integers
        return {name: column.take(rows, 0) for name, column in self.columns.items()}

    def held(self) -> Columns:
        return {name: column[: len(self)] for name, column in self.columns.items()}

    def lend(self) -> Columns:
        """The records as they are now, read-only. Nothing is copied until one must be replaced."""
        self._shared, lent = True, self.held()
        for column in lent.values():
            column.flags.writeable = False
        return lent

    def borrow(self, count: int, records: Mapping[str, NDArray[Any]]) -> None:
        """Take what `lend` gave."""
        self.columns = {name: _settled(records[name]) for name in self.columns}
        self.count, self._shared = count, True
        self._room = len(self)

    def checkpoint(self, n: int) -> Callable[[], None]:
        """A call that undoes the next n additions. It keeps only the records that they replace."""
        count, slots = self.count, (self.count + np.arange(min(n, self.capacity))) % self.capacity
        slots = slots[slots < len(self)]
        replaced = {name: column[slots] for name, column in self.columns.items()}

        def undo() -> None:
            if self._shared:
                self._move()
            self.count = count
            for name, column in self.columns.items():
                column[slots] = replaced[name]

        return undo
