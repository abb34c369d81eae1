"""One model for each arm, over a shared context."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from fastbandit.table import Table
from fastbandit_core.linear import changes, per_arm
from fastbandit_core.linear.agent import LinearAgent

if TYPE_CHECKING:
    from collections.abc import Hashable, Iterable

    from numpy.typing import ArrayLike

    from fastbandit._typing import Arms, Seed


class PerArm(per_arm.PerArm):
    """Give each arm a posterior like a linear agent's, and choose among the arms by its rule.

    The arms have their own particles and draw independently. Where the noise and the prior are
    learned, they are pooled: an arm starts as the average one, and departs from it as its own
    rewards give evidence. Without a `seed`, the randomness comes from the agent's. Every arm on
    offer is chosen with probability at least `min_share`. A choice costs at most one draw per arm;
    an update, one update. Contexts may be scipy.sparse.

    >>> import fastbandit as fb
    >>> agent = PerArm(fb.LinearTS(2, seed=0), ["tea", "juice"])
    >>> cold, warm = [1, 0], [0, 1]
    >>> agent.update_many(["tea", "juice"] * 40, [cold, cold, warm, warm] * 20, [1, 0, 0, 1] * 20)
    >>> agent.select(cold), agent.select(warm)
    ('tea', 'juice')
    """

    def __init__(
        self, agent: LinearAgent, arms: Arms, *, min_share: float = 0.0, seed: Seed = None
    ) -> None:
        if seed is None and isinstance(agent, LinearAgent):
            seed = agent._derived_seed()
        super().__init__(seed, agent=agent, arms=arms, min_share=min_share)

    def summary(self, context: ArrayLike | None = None) -> Table:
        """Each arm's pulls and mean reward; in a context, its prediction and probability too."""
        with self._lock:  # Other threads may add and remove arms.
            columns: dict[str, Any] = {"arm": self.arms, "pulls": self.counts, "mean": self.means}
            if context is not None:
                probabilities = self.probabilities(context)
                columns |= {"prediction": self.predict(context)[0], "probability": probabilities}
        return Table(columns)

    def add_arm(self, label: Hashable) -> None:
        """Add an arm, last in the order. It starts from the prior, as that is now."""
        self.add_arms([label])

    def remove_arm(self, label: Hashable) -> None:
        """Drop an arm and its data. The others keep their labels, counted arms too."""
        self.remove_arms([label])

    def add_arms(self, labels: Iterable[Hashable]) -> None:
        """Add all of these or none, at about the cost of adding one."""
        changes.rearrange(self, lambda names: names.plus(labels))

    def remove_arms(self, labels: Iterable[Hashable]) -> None:
        """Drop all of these or none, at about the cost of dropping one."""
        changes.rearrange(self, lambda names: names.minus(labels))

    def merge(self, other: PerArm, since: PerArm | None = None) -> None:
        """Add what another's arms have learned. Arms match by label, and priors count once.

        If the other began as a copy of an agent that had data, pass that agent as it was then as
        `since`, so that those data are not counted twice. A merge that would count a reward twice
        is refused.
        """
        changes.merge_arms(self, other, since)
