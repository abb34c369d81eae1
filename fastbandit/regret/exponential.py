"""Agents that choose by exponential weights."""

from __future__ import annotations

from typing import TYPE_CHECKING

from fastbandit.finite import FiniteAgent
from fastbandit.models import Bernoulli, Gaussian, Model
from fastbandit_core.base.checks import arguments
from fastbandit_core.regret import exponential

if TYPE_CHECKING:
    from fastbandit._typing import Arms, Floats, Seed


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


class GradientBandit(FiniteAgent):
    """The softmax policy gradient of Sutton and Barto (2018, section 2.8). O(K) a round.

    Choose by pi = softmax(preferences). A reward for arm a adds to the preferences

        step_size * (reward - baseline) / scale * (onehot(a) - pi) * pi[a] / probability,

    shortened if any would move by more than 1. The baseline is the mean of all rewards, this one
    included, or 0 with `baseline=False`. The scale is their root mean square about the baseline,
    so that units do not matter; `scale=1` gives the book's steps. The model only checks rewards.

    `probability` is pi[a] unless it is given. When rewards come late or from a log, pass the one
    that `decide` gave. If a reward directly follows its choice among `available` arms, pi is the
    softmax over those arms. A batch of n rows, in any order, takes n steps along its mean gradient,
    or 32 longer ones if n is more.

    >>> agent = GradientBandit(2, step_size=0.1, scale=1)
    >>> agent.update(0, 10)
    >>> agent.update(1, 14)
    >>> agent.preferences
    array([-0.1,  0.1])
    """

    _rule = exponential.Gradient

    def __init__(
        self,
        arms: Arms,
        step_size: float = 0.05,
        model: Model = Gaussian(),
        *,
        baseline: bool = True,
        scale: float | None = None,
        seed: Seed = None,
    ) -> None:
        super().__init__(**arguments(locals()))

    @property
    def preferences(self) -> Floats:
        """Each arm's preference. Only their differences matter."""
        return exponential.preferences(self)
