"""The search for live traffic, whose rates move."""

from __future__ import annotations

from typing import TYPE_CHECKING

from fastbandit.best_arm.base import BestArmAgent, Direction
from fastbandit.models import Bernoulli, Model
from fastbandit_core.base.checks import arguments
from fastbandit_core.best_arm import race

if TYPE_CHECKING:
    from fastbandit._typing import Arms, Seed


# The compiled class comes first: it adds no fields, so Python would take the other for the layout.
class Race(race.RaceSearch, BestArmAgent):
    """Give every live arm the same probability, and drop each one once it is beaten.

    Live arms always see the same traffic, so the answer keeps its guarantee through sales and
    weekends, as long as one arm is the best throughout. A round costs O(1) on average.
    This is successive elimination (Even-Dar, Mannor and Mansour, 2006) with tests by betting.

    >>> import fastbandit as fb
    >>> race, shop = Race(3, seed=0), fb.BernoulliBandit([0.3, 0.6, 0.4], seed=0)
    >>> while not race.done:
    ...     arm = race.select()
    ...     race.update(arm, shop.pull(arm))
    >>> race.recommend(), race.live
    (1, [1])
    """

    _rule = race.UniformOverLive

    def __init__(
        self,
        arms: Arms,
        model: Model = Bernoulli(),
        delta: float = 0.05,
        epsilon: float = 0.0,
        direction: Direction = "maximize",
        seed: Seed = None,
    ) -> None:
        """Seek an arm within `epsilon` of the best, and be wrong with probability at most `delta`.

        `model` is `Bernoulli()` or `Bounded(low, high)`.
        """
        super().__init__(**arguments(locals()))
