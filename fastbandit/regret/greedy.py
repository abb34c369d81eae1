"""The baselines. They use the model only to check rewards."""

from __future__ import annotations

from typing import TYPE_CHECKING

from fastbandit.finite import FiniteAgent, IndexPolicy
from fastbandit.models import Bernoulli, Model
from fastbandit_core.base.checks import arguments
from fastbandit_core.regret import greedy

if TYPE_CHECKING:
    from fastbandit._typing import Arms, Seed


class Uniform(FiniteAgent):
    """Choose every arm with the same chance, as a classic A/B/n test does.

    >>> Uniform(4).probabilities()
    array([0.25, 0.25, 0.25, 0.25])
    """

    _rule = greedy.Uniform

    def __init__(self, arms: Arms, model: Model = Bernoulli(), *, seed: Seed = None) -> None:
        super().__init__(seed, arms=arms, model=model)


class Greedy(IndexPolicy):
    """Try each arm once, then always choose the best mean so far. O(log K) a round.

    >>> agent = Greedy(3)
    >>> agent.update_many([0, 1, 2], [0.2, 0.4, 0.9])
    >>> agent.select(available=[0, 1]), agent.select()
    (1, 2)
    """

    _rule = greedy.Greedy

    def __init__(
        self,
        arms: Arms,
        model: Model = Bernoulli(),
        *,
        discount: float | None = None,
        window: int | None = None,
        seed: Seed = None,
    ) -> None:
        super().__init__(seed, arms=arms, model=model, discount=discount, window=window)


class EpsilonGreedy(IndexPolicy):
    """Choose uniformly among all arms with chance `epsilon`, and otherwise as `Greedy` does.

    After t rewards that chance is epsilon / (1 + decay * t). With epsilon = 1 and a small decay
    this is the 1 / t schedule of Auer, Cesa-Bianchi and Fischer (2002).

    >>> agent = EpsilonGreedy(2, epsilon=0.1)
    >>> agent.update_many([0, 1], [0, 1])
    >>> agent.probabilities()
    array([0.05, 0.95])
    """

    _rule = greedy.Greedy

    def __init__(
        self,
        arms: Arms,
        epsilon: float = 0.1,
        model: Model = Bernoulli(),
        *,
        decay: float = 0.0,
        discount: float | None = None,
        window: int | None = None,
        seed: Seed = None,
    ) -> None:
        super().__init__(**arguments(locals()))
