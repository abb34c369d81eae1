"""One model for each arm, over a shared context."""

from __future__ import annotations

from typing import TYPE_CHECKING

from fastbandit_core.linear import per_arm
from fastbandit_core.linear.agent import LinearAgent

if TYPE_CHECKING:
    from fastbandit._typing import Arms, Seed


class PerArm(per_arm.PerArm):
    """Give each arm its own copy of a linear agent, and choose among the arms by its rule.

    The copies have their own particles and draw independently. Where the noise and the prior are
    learned, an arm with few rewards borrows their scale from the others. Without a `seed`, the
    randomness comes from the agent's. A choice costs one draw per arm; an update, one update.

    >>> import fastbandit as fb
    >>> agent = PerArm(fb.LinearTS(2, seed=0), ["tea", "juice"])
    >>> cold, warm = [1, 0], [0, 1]
    >>> agent.update_many(["tea", "juice"] * 40, [cold, cold, warm, warm] * 20, [1, 0, 0, 1] * 20)
    >>> agent.select(cold), agent.select(warm)
    ('tea', 'juice')
    """

    def __init__(self, agent: LinearAgent, arms: Arms, *, seed: Seed = None) -> None:
        if seed is None and isinstance(agent, LinearAgent):
            seed = agent._seed()
        super().__init__(seed, agent=agent, arms=arms)
