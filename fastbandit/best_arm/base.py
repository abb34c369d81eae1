"""The constructors and the summary that best-arm agents share."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

from fastbandit.best_arm.summary import summarize
from fastbandit.finite import FiniteAgent
from fastbandit.models import Bernoulli, Model
from fastbandit_core.base.checks import arguments
from fastbandit_core.best_arm import agent

if TYPE_CHECKING:
    from collections.abc import Hashable

    from fastbandit._typing import Arms, Seed
    from fastbandit.table import Table

Stopping = Literal["mixture", "theorem", "heuristic", "bayes"] | None
Beta = float | Literal["adaptive"]
Direction = Literal["maximize", "minimize"]


class BestArmAgent(FiniteAgent, agent.ArmSearch):
    def summary(self, control: Hashable = None) -> Table:
        """Where the search stands: a row for each arm, and notes in plain words.

        `low` and `high` bound each arm's mean, all together and however often you look, but for
        a chance of delta. Name a `control` arm to add each arm's lift over it, bounded likewise.
        """
        return summarize(self, control)


class FixedConfidence(BestArmAgent):
    def __init__(
        self,
        arms: Arms,
        model: Model = Bernoulli(),
        delta: float = 0.05,
        epsilon: float = 0.0,
        stopping: Stopping = "mixture",
        *,
        direction: Direction = "maximize",
        min_share: float = 0.0,
        seed: Seed = None,
    ) -> None:
        """Seek an arm within `epsilon` of the best, and be wrong with chance at most `delta`.

        `stopping` is "mixture" (proved for every model), "theorem" or "bayes" (the published
        rules), "heuristic" (no proof), or None never to stop.
        """
        super().__init__(**arguments(locals()))


class TopTwo(BestArmAgent):
    def __init__(
        self,
        arms: Arms,
        model: Model = Bernoulli(),
        delta: float = 0.05,
        epsilon: float = 0.0,
        stopping: Stopping = "mixture",
        *,
        beta: Beta = "adaptive",
        direction: Direction = "maximize",
        min_share: float = 0.0,
        seed: Seed = None,
    ) -> None:
        """Seek an arm within `epsilon` of the best, and be wrong with chance at most `delta`.

        `stopping` is "mixture" (proved for every model), "theorem" or "bayes" (the published
        rules), "heuristic" (no proof), or None never to stop. `beta` is the chance of pulling
        the leader rather than the challenger; "adaptive" tends to the best value.
        """
        super().__init__(**arguments(locals()))
