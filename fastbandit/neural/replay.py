"""A bounded store of records to train on."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

Columns = dict[str, NDArray[Any]]


class Replay:
    """The last `capacity` records, by column. Memory grows with the records held."""

    def __init__(self, capacity: int, **fields: tuple[tuple[int, ...], DTypeLike]) -> None:
        self.capacity = capacity
        self.count = 0  # of all the records ever added
        self.columns = {name: np.empty((0, *shape), kind) for name, (shape, kind) in fields.items()}

    def __len__(self) -> int:
        return min(self.count, self.capacity)

    def add(self, **record: Any) -> None:
        slot = self.count % self.capacity
        for name, column in self.columns.items():
            if slot == len(column):
                room = np.empty(
                    (min(slot + 1, self.capacity - slot), *column.shape[1:]), column.dtype
                )
                column = self.columns[name] = np.concatenate([column, room])
            column[slot] = record[name]
        self.count += 1

    def sample(self, rng: np.random.Generator, n: int) -> Columns:
        """Draw n records, with replacement."""
        rows = (rng.random(n) * len(self)).astype(np.intp)  # a third of the cost of rng.integers
        return {name: column.take(rows, 0) for name, column in self.columns.items()}

    def held(self) -> Columns:
        return {name: column[: len(self)] for name, column in self.columns.items()}

    def checkpoint(self, n: int) -> Callable[[], None]:
        """A call that undoes the next n additions. It keeps only the records that they replace."""
        count, slots = self.count, (self.count + np.arange(min(n, self.capacity))) % self.capacity
        slots = slots[slots < len(self)]
        replaced = {name: column[slots] for name, column in self.columns.items()}

        def undo() -> None:
            self.count = count
            for name, column in self.columns.items():
                column[slots] = replaced[name]

        return undo
