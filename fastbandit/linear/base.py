"""The base of the linear agents: the calls that need not be quick."""

from __future__ import annotations

from typing import TypeAlias

from fastbandit_core.linear import agent, changes
from fastbandit_core.linear.posterior import LinearPosterior
from fastbandit_core.linear.scorer import Scorer

Parts: TypeAlias = tuple[LinearPosterior, Scorer]


class LinearAgent(agent.LinearAgent):
    def merge(self, other: LinearAgent, since: LinearAgent | None = None) -> None:
        """Add what another agent has learned, in O(dim^3). The prior counts once.

        If the other began as a copy of an agent that had data, pass that agent as it was then as
        `since`, so that those data are not counted twice. A merge that would count a reward twice
        is refused.
        """
        changes.merge(self, other, since)
