"""The base of the agents with finitely many arms: the calls that need not be quick."""

from __future__ import annotations

import copy
from typing import TYPE_CHECKING, Any

import numpy as np

from fastbandit.models import Gaussian, Model
from fastbandit.table import Table
from fastbandit_core import checks
from fastbandit_core.finite import agent, changes

if TYPE_CHECKING:
    from collections.abc import Hashable, Iterable

    from numpy.typing import ArrayLike

    from fastbandit._typing import Floats, Integers

MAX_PULLS = 10**15  # below this a double counts exactly


class FiniteAgent(agent.FiniteAgent):
    def summary(self) -> Table:
        """Each arm's pulls, mean reward and chance of being selected next."""
        now = copy.copy(self)  # other threads may go on updating
        columns = {"arm": now.arms, "pulls": now.counts, "mean": now.means}
        return Table({**columns, "probability": now.probabilities()})

    def add_arm(self, label: Hashable, model: Model | None = None) -> None:
        """Add an arm with no data, last in the order. `model` gives it a prior of its own."""

        def plan() -> tuple[dict[str, Any], list[int]]:
            arms, sources = self._names.plus(label)
            return {"arms": arms, "model": self.model._for_arms(sources, model)}, sources

        changes.rearrange(self, plan)

    def remove_arm(self, label: Hashable) -> None:
        """Drop an arm and its data. The others keep their labels, counted arms too."""

        def plan() -> tuple[dict[str, Any], list[int]]:
            arms, sources = self._names.minus(label)
            return {"arms": arms, "model": self.model._for_arms(sources)}, sources

        changes.rearrange(self, plan)

    def update_totals(
        self,
        arms: Iterable[Hashable],
        counts: ArrayLike,
        totals: ArrayLike,
        variances: ArrayLike | None = None,
    ) -> None:
        """Learn from past data given as each arm's number of rewards and their sum.

        `variances` are sample variances, as pandas' `var` gives them. `Gaussian()` needs them, and
        without them `Bounded` assumes the largest possible. Nothing here can be clipped: give the
        totals of clipped rewards.
        """
        low, high = changes.reward_range(self)
        sizes = checks.reals("counts", counts, 1, 0, MAX_PULLS)
        sums = checks.reals("totals", totals)
        if (odd := np.flatnonzero(sizes % 1)).size:
            checks.count(checks.place("counts", (odd[0],)), sizes[odd[0]])
        spare = None if variances is None else checks.numbers("variances", variances, 1)
        with self._lock:
            positions = self._names.find("arms", arms)
            for name, column in [("counts", sizes), ("totals", sums), ("variances", spare)]:
                if column is not None and len(column) != len(positions):
                    raise ValueError(f"there are {len(positions)} arms but {len(column)} {name}")
            if spare is not None:
                known = np.where(sizes > 1, spare, 0)  # pandas gives NaN for a single reward
                spreads = (sizes - 1) * checks.reals("variances", known, 1, 0)
            elif isinstance(self.model, Gaussian) and self.model.sigma is None:
                raise ValueError("Gaussian() learns the noise, so it needs the variances too")
            else:
                spreads = np.zeros(len(sizes))
            if high < checks.LARGEST:
                widest = (sums - sizes * low) * (sizes * high - sums) / np.maximum(sizes, 1)
                # The slack is for variances that a report has rounded.
                if spare is None:
                    spreads = widest
                elif (bad := (spreads > 1.05 * widest + 1e-9) & (widest >= 0)).any():
                    place = checks.place("variances", (int(bad.argmax()),))
                    raise ValueError(f"{place} is too large for rewards in [{low:g}, {high:g}]")
            self._absorb(positions, sizes.astype(np.int64), sums, spreads)

    def merge(self, other: FiniteAgent, since: FiniteAgent | None = None) -> None:
        """Add what another agent has learned. Arms match by label, and priors count once.

        If the other began as a copy of an agent that had data, pass that agent as it was then as
        `since`, so that those data are not counted twice.
        """
        if other is self:
            raise ValueError("an agent cannot be merged with itself")
        arms, counts, totals, spreads = _statistics("other", other)
        (low, high), (least, most) = changes.reward_range(self), changes.reward_range(other)
        if least < low or most > high:
            raise ValueError(
                f"the other agent takes rewards in [{least:g}, {most:g}], "
                f"but this one only in [{low:g}, {high:g}]"
            )
        if since is not None:
            before, total, spread = _by_label(arms, *_statistics("since", since))
            if (before > counts).any():
                raise ValueError("since must be an earlier state of the other agent")
            after = counts - before
            # The difference of two large totals may be rounded out of the range.
            totals = np.clip(totals - total, after * low, after * high)
            gap = totals / np.maximum(after, 1) - total / np.maximum(before, 1)
            spreads = spreads - spread - gap**2 * before * (after / np.maximum(counts, 1))
            counts = after
        with self._lock:
            self._absorb(self._names.find("the other's arms", arms), counts, totals, spreads)

    def _absorb(self, arms: Integers, counts: Integers, totals: Floats, spreads: Floats) -> None:
        low, high = changes.reward_range(self)
        slack = 1e-12 * np.abs(totals)  # for a sum's rounding
        if (bad := (totals < counts * low - slack) | (totals > counts * high + slack)).any():
            row = int(bad.argmax())
            given = f"{counts[row]} rewards in [{low:g}, {high:g}]"
            raise ValueError(f"row {row}: {given} cannot sum to {totals[row]}")
        if counts.sum(dtype=float) + self.counts.sum() > MAX_PULLS:
            raise ValueError(f"an agent can count at most {MAX_PULLS:,} rewards")
        changes.absorb(self, arms, counts, totals, np.maximum(spreads, 0))


def _statistics(name: str, item: object) -> tuple[list[Any], Integers, Floats, Floats]:
    if not isinstance(item, FiniteAgent):
        raise TypeError(f"{name} must be a finite-arm agent, got {checks.show(item)}")
    now = copy.copy(item)
    return now.arms, *changes.statistics(now)


def _by_label(wanted: list[Any], labels: list[Any], *columns: Any) -> list[Any]:
    """The columns' entries for the wanted arms, and zeros for those that are not among labels."""
    places = {label: place for place, label in enumerate(labels)}
    rows = [places.get(label, -1) for label in wanted]
    return [np.append(column, 0)[rows] for column in columns]
