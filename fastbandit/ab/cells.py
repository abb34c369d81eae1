"""The units, grouped into cells by the period and the arm in which they were enrolled."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from fastbandit.ab.units import NEVER, Units

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from fastbandit._typing import Floats, Integers

MAX_CELLS = 100_000


def _ranks(keys: Integers) -> tuple[Integers, int]:
    """Number the distinct keys in order. None is negative."""
    if keys.max(initial=0) > 10 * MAX_CELLS:
        distinct, ranks = np.unique(keys, return_inverse=True)
        return ranks, len(distinct)
    used = np.bincount(keys) > 0
    return (used.cumsum() - 1)[keys], int(used.sum())


class Cells:
    """Periods are `length` ticks long from `origin`, and are cut where the shares change.

    Only periods with units are kept. The first `closed` of them end by `horizon`, which is NEVER
    for a table without times.
    """

    def __init__(
        self, units: Units, n_arms: int, origin: int, length: int, changes: Integers, horizon: int
    ) -> None:
        present = np.flatnonzero(units.enrolled != NEVER)
        enrolled = units.enrolled[present]
        keys = (enrolled - origin) // length
        if len(changes):
            keys += np.searchsorted(changes, enrolled, "right")
        periods, n_periods = _ranks(keys)
        if n_periods * n_arms > MAX_CELLS:
            raise ValueError(
                f"the table has {n_periods:,} periods, and the limit for {n_arms} arms is "
                f"{MAX_CELLS // n_arms:,}: give a longer period"
            )
        within = np.empty(n_periods, np.int64)
        within[periods] = enrolled
        self.stages = np.searchsorted(changes, within, "right")
        self.ends = np.minimum(
            within + length - (within - origin) % length, np.append(changes, NEVER)[self.stages]
        )
        self.n_arms, self.closed = n_arms, int((self.ends <= horizon).sum())

        self.one_look = horizon == NEVER

        cell_of = np.zeros(units.size, np.int32)
        cell_of[present] = periods * n_arms + units.arm[present]
        self.switcher_cells = cell_of[units.switchers]
        # A unit that is first seen in two arms at once belongs to neither.
        torn = self.switcher_cells[units.switched_at_once] // n_arms
        self.torn = np.bincount(torn, minlength=n_periods)[: self.closed]
        cell_of[units.switchers[units.switched_at_once]] = n_cells = n_periods * n_arms
        cells = cell_of[present].astype(np.min_scalar_type(n_cells))  # Short keys sort by radix.
        counts = np.bincount(cells, minlength=n_cells + 1)[:-1]

        self.enrolled: Integers = counts.reshape(n_periods, n_arms)
        self.counts: Integers = self.enrolled[: self.closed]
        self.starts: Integers = np.append(0, self.counts.cumsum())
        # These are the codes of the units in closed periods, cell by cell.
        self.members: Integers = present[cells.argsort(kind="stable")[: self.starts[-1]]]

    def likely_total(self, first: int) -> int:
        """A guess at a count at the verdict, from its first period's. It affects only speed."""
        return first if self.one_look else max(10 * first, 2500)

    def period(self, period: int) -> slice:
        return slice(self.starts[period * self.n_arms], self.starts[(period + 1) * self.n_arms])

    def slices(self) -> list[slice]:
        return list(map(slice, self.starts[:-1].tolist(), self.starts[1:].tolist()))

    def sums(self, values: NDArray[Any]) -> Floats:
        """Periods x arms sums of values that are laid out as `members` is."""
        sums, used = np.zeros(self.counts.shape), self.counts > 0
        sums[used] = np.add.reduceat(values, self.starts[:-1][used.ravel()], dtype=float)
        return sums
