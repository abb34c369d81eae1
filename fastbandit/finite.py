"""The base of the agents with finitely many arms: the calls that need not be quick."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from fastbandit.models import Model
from fastbandit.table import Table
from fastbandit_core.finite import agent
from fastbandit_core.finite import totals as by_totals

if TYPE_CHECKING:
    from collections.abc import Hashable, Iterable

    from numpy.typing import ArrayLike

    from fastbandit._typing import Floats, Integers


class FiniteAgent(agent.FiniteAgent):
    """A subclass names its compiled sampling rule as `_rule`, and passes its settings on."""

    def summary(self) -> Table:
        """Each arm's pulls, mean reward and probability of being selected next."""
        now = self._exact_copy()  # Other threads may go on updating.
        columns = {"arm": now.arms, "pulls": now.counts, "mean": now.means}
        return Table({**columns, "probability": now.probabilities()})

    def add_arm(self, label: Hashable, model: Model | None = None) -> None:
        """Add an arm with no data, last in the order. `model` gives it a prior of its own."""
        self.add_arms([label], model)

    def remove_arm(self, label: Hashable) -> None:
        """Drop an arm and its data. The others keep their labels, counted arms too."""
        self.remove_arms([label])

    def add_arms(self, labels: Iterable[Hashable], model: Model | None = None) -> None:
        """Add all of these or none, at about the cost of adding one."""

        def plan() -> tuple[dict[str, Any], Integers]:
            arms, sources = self._names.plus(labels)
            added = arms.as_sequence()[len(self._names.as_sequence()) :]
            return {"arms": arms, "model": self.model._for_arms(sources, model, added)}, sources

        self._change_arms(plan)

    def remove_arms(self, labels: Iterable[Hashable]) -> None:
        """Drop all of these or none, at about the cost of dropping one."""

        def plan() -> tuple[dict[str, Any], Integers]:
            arms, sources = self._names.minus(labels)
            return {"arms": arms, "model": self.model._for_arms(sources)}, sources

        self._change_arms(plan)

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
        totals of clipped rewards. A dict, or a Series indexed by arm, is matched by label.
        """
        by_totals.update(self, arms, counts, totals, variances)

    def merge(self, other: FiniteAgent, since: FiniteAgent | None = None) -> None:
        """Add what another agent has learned. Arms match by label, and priors count once.

        If the other began as a copy of an agent that had data, pass that agent as it was then as
        `since`, so that those data are not counted twice. A merge that would count a reward twice
        is refused.
        """
        by_totals.merge(self, other, since)


class IndexPolicy(FiniteAgent):
    def scores(self) -> Floats:
        """Each arm's index now; infinite for an arm that has yet to be tried."""
        return self._scores()
