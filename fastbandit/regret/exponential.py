"""Agents that choose by exponential weights, in O(log K) a round."""

from __future__ import annotations

from typing import TYPE_CHECKING

from fastbandit.finite import FiniteAgent
from fastbandit.models import Bernoulli, Model
from fastbandit_core.base.checks import arguments
from fastbandit_core.regret import exponential

if TYPE_CHECKING:
    from fastbandit._typing import Arms, Seed


class Softmax(FiniteAgent):
    """Try each arm once, then choose in proportion to exp(mean / temperature).

    >>> agent = Softmax(2, temperature=0.5)
    >>> agent.update_many([0, 1], [0, 1])
    >>> agent.probabilities().round(3)
    array([0.119, 0.881])
    """

    _rule = exponential.Softmax

    def __init__(
        self,
        arms: Arms,
        temperature: float = 0.1,
        model: Model = Bernoulli(),
        *,
        discount: float | None = None,
        window: int | None = None,
        min_share: float = 0.0,
        seed: Seed = None,
    ) -> None:
        super().__init__(**arguments(locals()))


class EXP3(FiniteAgent):
    """For rewards that may be set by an adversary (Auer, Cesa-Bianchi, Freund and Schapire, 2002).

    Choose uniformly with chance `gamma`, and otherwise in proportion to exp(gamma S / K), where S
    sums an arm's rewards, each scaled to [0, 1] and divided by the probability of its choice. For
    T rounds, gamma = sqrt(K ln K / ((e - 1) T)) has the best guarantee. When rewards come late or
    arms are unavailable, choose with `decide` and pass its probability to `update`.

    >>> agent = EXP3(2, gamma=0.2, seed=0)
    >>> arm, probability = agent.decide()
    >>> agent.update(arm, 1, probability)
    >>> print(agent.probabilities()[arm].round(3))
    0.54
    """

    _rule = exponential.EXP3

    def __init__(
        self, arms: Arms, gamma: float = 0.1, model: Model = Bernoulli(), *, seed: Seed = None
    ) -> None:
        super().__init__(seed, arms=arms, gamma=gamma, model=model)
