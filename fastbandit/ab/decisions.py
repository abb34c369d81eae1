"""Replays a test period by period, so that what it decides does not depend on when you look."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from fastbandit.ab import sample_ratio
from fastbandit.ab.comparison import Comparison

if TYPE_CHECKING:
    from fastbandit._typing import Flags, Floats, Integers
    from fastbandit.ab.cells import Cells
    from fastbandit.ab.measurements import Measurements
    from fastbandit.ab.units import Units


class Decisions:
    """`metrics` has the main metric and then the guardrails; `margins` has epsilon and theirs.

    `shares` has a row for each period. The sample ratio is checked only if they are `known`.
    """

    def __init__(
        self,
        metrics: list[Measurements],
        margins: list[float],
        control: int,
        shares: Floats,
        known: bool,
        units: Units,
        cells: Cells,
    ) -> None:
        self.metrics, self.margins, self.control = metrics, margins, control
        self.shares, self.cells = shares, cells
        self._comparisons: dict[tuple[int, int, int], Comparison] = {}
        n_periods, n_arms = cells.enrolled.shape
        self.alarms = (
            sample_ratio.first_alarms(cells.enrolled, shares, cells.one_look)
            if known
            else np.full((n_arms, n_arms), n_periods)
        )
        self.live = list(range(n_arms))
        self.dropped: Integers = np.full(n_arms, n_periods)  # This is the period, for each arm.
        self.beaten_by: dict[int, tuple[int, float]] = {}  # The float is the gain that was shown.
        self.harms: dict[int, int] = {}  # This has the guardrail that each arm was dropped for.
        # These say whether each arm has been shown to be within each guardrail's margin.
        self.within: Flags = np.zeros((len(metrics), n_arms), bool)
        self.within[0] = self.within[:, control] = True
        self.leader = control
        self.winner: int | None = None
        self.decided = -1  # This is the period of the verdict, even of one that is withheld.
        self.mismatch: tuple[int, int, int] | None = None  # It has two arms and a period.
        self.withheld: set[str] = set()

        finalists = self.live
        for period in range(n_periods):
            if self._mismatched(period):
                break
            if period < cells.closed:
                finalists = self.live.copy()
                self._decide(period)
            if len(self.live) == 1:
                self.winner, self.decided = self.live[0], period
                break

        # A unit that left an arm after it was dropped was moved, and is no problem.
        periods, arms = np.divmod(cells.switcher_cells, n_arms)
        closing = np.append(cells.ends, np.iinfo(np.int64).max)[self.dropped]
        moved = (units.switched >= closing[arms]) & ~units.switched_at_once
        self.n_mixed = int((~moved).sum())
        self.first_move = np.full(n_arms, n_periods)
        moved &= units.switched_in_window
        np.minimum.at(self.first_move, arms[moved], periods[moved])
        if self.winner is not None:
            self._review(self.winner, finalists)

    def compare(self, arm: int, other: int, metric: int = 0) -> Comparison:
        if (key := (arm, other, metric)) not in self._comparisons:
            self._comparisons[key] = Comparison(self.metrics[metric], arm, other)
        return self._comparisons[key]

    def _steady_until(self, arm: int, other: int) -> int:
        pair = [arm, other]
        if (decided := int(self.dropped[pair].min())) == len(self.shares):
            return decided - 1
        counts = self.cells.enrolled[:, pair]
        return sample_ratio.last_steady_period(counts, self.shares[:, pair], decided)

    def last_period(self, arm: int, other: int) -> int:
        """The last closed period that compares two arms fairly, or -1.

        After one is dropped, that lasts while the split stays and its units are not moved.
        """
        pair = [arm, other]
        unmoved = max(self.first_move[pair].min() - 1, self.dropped[pair].min())
        return int(min(self._steady_until(arm, other), unmoved, self.cells.closed - 1))

    def _mismatched(self, period: int) -> bool:
        alarms = self.alarms[np.ix_(self.live, self.live)]
        if alarms.min() <= period:
            first, second = divmod(int(alarms.argmin()), len(self.live))
            self._raise_alarm(self.live[first], self.live[second])
        return self.mismatch is not None

    def _raise_alarm(self, arm: int, other: int) -> None:
        self.mismatch = arm, other, int(self.alarms[arm, other])
        self.withheld.add("sample ratio")

    def _shown(self, period: int, arm: int, other: int, least: float, metric: int = 0) -> bool:
        """Whether `arm` gains more than `least` over `other`, beyond any doubt of the checks."""
        pair = self.compare(arm, other, metric)
        if not (pair.gain[period] > least and pair.least_gain[period] > least):
            return False
        self.withheld |= (doubts := pair.doubts(period, least))
        return not doubts

    def _best(self, period: int, allowed: Flags) -> int:
        arms = [arm for arm in self.live if allowed[arm]]
        best = self.leader if self.leader in arms else arms[0]
        for arm in arms:
            if arm != best and self.compare(best, arm).gain[period] < 0:
                best = arm
        return best

    def _drop(self, period: int, arm: int) -> None:
        self.live.remove(arm)
        self.dropped[arm] = period

    def _guard(self, period: int) -> None:
        for metric, arm in np.argwhere(~self.within).tolist():
            if arm in self.live:
                margin = self.margins[metric]
                if self._shown(period, self.control, arm, margin, metric):
                    self.harms[arm] = metric
                    self._drop(period, arm)
                elif margin:
                    shown = self._shown(period, arm, self.control, -margin, metric)
                    self.within[metric, arm] = shown

    def _decide(self, period: int) -> None:
        self.withheld = set()
        self._guard(period)
        # An arm that may yet fail a guardrail must not drop others, and needs the control.
        safe = np.logical_and.reduce(self.within)
        best = self._best(period, safe)
        for arm in sorted(self.live, key=lambda arm: arm == self.control):
            needed = arm == self.control and not safe[self.live].all()
            if arm != best and not needed and self._shown(period, best, arm, 0):
                self.beaten_by[arm] = best, 0.0
                self._drop(period, arm)

        eligible = np.logical_and.reduce(self.within[np.array(self.margins) > 0])
        best, least = self._best(period, eligible), -self.margins[0]
        rivals = [arm for arm in self.live if arm != best]
        if all(self._shown(period, best, arm, least) for arm in rivals):
            for arm in rivals:
                self.beaten_by[arm] = best, least
                self._drop(period, arm)
        self.leader = self._best(period, self.within[0])

    def _review(self, winner: int, finalists: list[int]) -> None:
        """Withhold the verdict if the traffic that went on after it fails a check."""
        self.withheld = set()
        for arm in finalists:
            if arm != winner and self.alarms[winner, arm] <= self._steady_until(winner, arm):
                self._raise_alarm(winner, arm)
        for arm, (best, least) in self.beaten_by.items():
            pair, last = self.compare(best, arm), self.last_period(best, arm)
            if pair.gain[last] > least:
                self.withheld |= pair.doubts(last, least, errors=0)
        last = self.last_period(winner, self.control)
        for metric in np.flatnonzero(~self.within[:, winner]).tolist():
            if (self.compare(self.control, winner, metric).least_gain[: last + 1] > 0).any():
                self.harms[winner] = metric
                self.withheld.add("guardrail")
        if self.withheld:
            self.winner, self.live = None, finalists
