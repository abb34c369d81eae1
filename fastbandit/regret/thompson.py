"""Thompson sampling."""

from __future__ import annotations

from typing import TYPE_CHECKING

from fastbandit.finite import FiniteAgent
from fastbandit.models import Bernoulli, Model
from fastbandit_core.base.checks import arguments
from fastbandit_core.regret import thompson

if TYPE_CHECKING:
    from fastbandit._typing import Arms, Seed


class ThompsonSampling(FiniteAgent):
    """Choose each arm with its posterior chance of being the best (Thompson, 1933).

    The law is that of drawing from every posterior and taking the largest, but arms with almost
    no chance are skipped, so a round costs a few draws plus O(log K) once learning is under way.

    `discount` or `window` forgets old rewards; a discount makes each round O(K). With
    `min_share` every arm is chosen with at least that probability.

    >>> agent = ThompsonSampling(["red", "green"], seed=0)
    >>> agent.update_many(["red", "green"], [1, 0])
    >>> agent.probabilities().round(4)
    array([0.8333, 0.1667])
    """

    _rule = thompson.Thompson

    def __init__(
        self,
        arms: Arms,
        model: Model = Bernoulli(),
        *,
        discount: float | None = None,
        window: int | None = None,
        min_share: float = 0.0,
        seed: Seed = None,
    ) -> None:
        super().__init__(**arguments(locals()))
