"""Agents that choose the highest upper confidence bound, in O(log K) a round.

Below, t is the number of rewards so far and n an arm's share of them; `discount` or `window`
shrinks both. A discount makes a round O(K) for MOSS, for Bayes-UCB and under `Gaussian()`.
`scores()` gives the bounds. These rules are not random, so between two updates they keep choosing
the same arm.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from fastbandit.finite import IndexPolicy
from fastbandit.models import Bernoulli, Model
from fastbandit_core.base.checks import arguments
from fastbandit_core.regret import ucb

if TYPE_CHECKING:
    from fastbandit._typing import Arms, Seed


class UCB(IndexPolicy):
    """UCB1 (Auer, Cesa-Bianchi and Fischer, 2002): mean + scale * sqrt(exploration * ln t / n).

    The scale is the width of the rewards' range, or sigma. Poisson() and Gaussian() have none, so
    for them this is `KLUCB` with half the `exploration`.

    >>> agent = UCB(["A", "B"])
    >>> agent.update_many(["A"] * 2 + ["B"] * 100, [0.5] * 2 + [0.6] * 100)
    >>> agent.scores().round(3)
    array([2.651, 0.904])
    """

    _rule = staticmethod(ucb.ucb)

    def __init__(
        self,
        arms: Arms,
        model: Model = Bernoulli(),
        *,
        exploration: float = 2.0,
        discount: float | None = None,
        window: int | None = None,
        min_share: float = 0.0,
        seed: Seed = None,
    ) -> None:
        super().__init__(**arguments(locals()))


class KLUCB(IndexPolicy):
    """KL-UCB (Garivier and Cappe, 2011): the largest x with n d(mean, x) <= exploration * ln t.

    d is the model's Kullback-Leibler divergence. Regret is far below UCB1's when rates are small.

    >>> agent = KLUCB(2)
    >>> agent.update_many([0] * 50 + [1] * 50, [0] * 50 + [0.1] * 50)
    >>> agent.scores().round(3)
    array([0.088, 0.273])
    """

    _rule = staticmethod(ucb.kl_ucb)

    def __init__(
        self,
        arms: Arms,
        model: Model = Bernoulli(),
        *,
        exploration: float = 1.0,
        discount: float | None = None,
        window: int | None = None,
        min_share: float = 0.0,
        seed: Seed = None,
    ) -> None:
        super().__init__(**arguments(locals()))


class MOSS(IndexPolicy):
    """MOSS (Audibert and Bubeck, 2009): mean + scale * sqrt(exploration * ln+(T / (K n)) / n).

    T is `horizon`, or t if that is larger or no horizon is given. The scale is the width of the
    rewards' range, or 2 sigma; Poisson() and Gaussian() use their divergence, as in `UCB`.

    >>> agent = MOSS(2, horizon=100)
    >>> agent.update_many([0] * 10 + [1] * 50, [0.5] * 60)
    >>> agent.scores().round(3)
    array([0.901, 0.5  ])
    """

    _rule = staticmethod(ucb.moss)

    def __init__(
        self,
        arms: Arms,
        model: Model = Bernoulli(),
        *,
        horizon: int | None = None,
        exploration: float = 1.0,
        discount: float | None = None,
        window: int | None = None,
        min_share: float = 0.0,
        seed: Seed = None,
    ) -> None:
        super().__init__(**arguments(locals()))


class BayesUCB(IndexPolicy):
    """Bayes-UCB (Kaufmann, Cappe and Garivier, 2012): the posterior's 1 - 1 / (t + 1) quantile.

    >>> agent = BayesUCB(2)
    >>> agent.update_many([0, 0, 0], [0, 0, 0])
    >>> agent.scores().round(3)
    array([0.293, 0.75 ])
    """

    _rule = staticmethod(ucb.bayes_ucb)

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
