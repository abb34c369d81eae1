"""Agents that keep a normal posterior over the weights of the features."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from fastbandit.linear.base import LinearAgent, Parts
from fastbandit_core.linear.logistic import LogisticPosterior
from fastbandit_core.linear.ridge import RidgePosterior
from fastbandit_core.linear.scorer import GreedyScorer, ThompsonScorer, UCBScorer

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from fastbandit._typing import Seed


class LinearTS(LinearAgent):
    """Draw weights from their exact posterior, and choose the row that they score highest.

    A reward is x . weights plus normal noise of standard deviation `sigma`. `prior_variance` is a
    number, one for each weight, or a covariance matrix. Left as None, both are learned, and
    choices do not depend on the units of the rewards or of any feature. With a `discount`, every
    reward multiplies the weight of the earlier ones by it. Every option on offer is chosen with a
    probability of at least `min_share`.

    The covariance is kept as a triangular factor, so a round with K options costs
    O(dim^2 + K dim). Agrawal and Goyal (2013), without their inflation of the variance.

    >>> agent = LinearTS(2, sigma=1, prior_variance=1, seed=0)
    >>> agent.update_many([[1, 0], [0, 1]], [8, -8])
    >>> agent.mean, agent.select([[0, 1], [1, 0]])
    (array([ 4., -4.]), 1)
    """

    def __init__(
        self,
        dim: int,
        sigma: float | None = None,
        prior_variance: ArrayLike | None = None,
        *,
        prior_mean: ArrayLike | None = None,
        discount: float | None = None,
        min_share: float = 0.0,
        seed: Seed = None,
    ) -> None:
        prior = {"prior_variance": prior_variance, "prior_mean": prior_mean}
        super().__init__(
            seed, dim=dim, sigma=sigma, **prior, discount=discount, min_share=min_share
        )

    def _make_parts(self, settings: dict[str, Any]) -> Parts:
        return RidgePosterior(settings), ThompsonScorer()


class LinUCB(LinearAgent):
    """Choose the row with the highest posterior mean plus `alpha` standard deviations.

    By default `alpha` grows with the number t of rewards, as sqrt(1 + ln(1 + t) / 4), so that no
    option is written off for good. The other arguments are those of `LinearTS`. A choice costs
    O(K dim^2). Li, Chu, Langford and Schapire (2010).

    >>> agent = LinUCB(2, sigma=1, prior_variance=1, alpha=2)
    >>> agent.update([1, 0], 0.5)
    >>> agent.select([[1, 0], [0, 1]])  # 0.25 + 2 sqrt(1 / 2) against 0 + 2
    1
    """

    def __init__(
        self,
        dim: int,
        sigma: float | None = None,
        prior_variance: ArrayLike | None = None,
        *,
        alpha: float | None = None,
        prior_mean: ArrayLike | None = None,
        discount: float | None = None,
        min_share: float = 0.0,
        seed: Seed = None,
    ) -> None:
        prior = {"prior_variance": prior_variance, "prior_mean": prior_mean}
        super().__init__(
            seed, dim=dim, sigma=sigma, **prior, alpha=alpha, discount=discount, min_share=min_share
        )

    def _make_parts(self, settings: dict[str, Any]) -> Parts:
        return RidgePosterior(settings), UCBScorer(settings)


class LinearGreedy(LinearAgent):
    """Choose the row with the highest posterior mean, or with probability `epsilon`, any row.

    With a `temperature`, in the rewards' units, it chooses by a softmax of mean / temperature.
    The other arguments are those of `LinearTS`. A choice costs O(K dim), an update O(dim^2).

    >>> agent = LinearGreedy(2, epsilon=0.2)
    >>> agent.update([1, 0], 1)
    >>> agent.probabilities([[1, 0], [0, 1]])
    array([0.9, 0.1])
    """

    def __init__(
        self,
        dim: int,
        epsilon: float = 0.0,
        temperature: float = 0.0,
        *,
        sigma: float | None = None,
        prior_variance: ArrayLike | None = None,
        prior_mean: ArrayLike | None = None,
        discount: float | None = None,
        min_share: float = 0.0,
        seed: Seed = None,
    ) -> None:
        rule = {"epsilon": epsilon, "temperature": temperature}
        prior = {"prior_variance": prior_variance, "prior_mean": prior_mean}
        super().__init__(
            seed, dim=dim, **rule, sigma=sigma, **prior, discount=discount, min_share=min_share
        )

    def _make_parts(self, settings: dict[str, Any]) -> Parts:
        return RidgePosterior(settings), GreedyScorer(settings)


class LogisticTS(LinearAgent):
    """Thompson sampling for clicks: rewards in [0, 1], with log-odds x . weights.

    The posterior is approximated by a normal one, a reward at a time and with no stored rows,
    at the cost of `LinearTS`, whose arguments it shares. It follows Chapelle and Li (2011), but
    keeps the full covariance, and matches the mean where they take the mode. Unless
    `prior_variance` is given, choices go by narrower draws while there are few rows to a feature.

    >>> agent = LogisticTS(2, seed=0)
    >>> agent.update_many([[1, 0], [0, 1]] * 100, [1, 0, 1, 0, 1, 1, 0, 0] * 25)
    >>> agent.select([[1, 0], [0, 1]])
    0
    """

    def __init__(
        self,
        dim: int,
        prior_variance: ArrayLike | None = None,
        *,
        prior_mean: ArrayLike | None = None,
        discount: float | None = None,
        min_share: float = 0.0,
        seed: Seed = None,
    ) -> None:
        prior = {"prior_variance": prior_variance, "prior_mean": prior_mean}
        super().__init__(seed, dim=dim, **prior, discount=discount, min_share=min_share)

    def _make_parts(self, settings: dict[str, Any]) -> Parts:
        settings["sigma"] = 1  # Each pseudo-observation's weight carries its noise.
        posterior = LogisticPosterior(settings)
        del settings["sigma"]
        return posterior, ThompsonScorer()
