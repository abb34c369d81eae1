"""Rules that pick a leader and a challenger, and pull one of the two."""

from __future__ import annotations

from typing import TYPE_CHECKING

from fastbandit.best_arm.base import Beta, Direction, Stopping, TopTwo
from fastbandit.models import Gaussian, Model
from fastbandit_core.base.checks import arguments
from fastbandit_core.best_arm import top_two, ttei, ttts

if TYPE_CHECKING:
    from fastbandit._typing import Arms, Seed


class T3C(TopTwo):
    """Top-two transportation cost: the usual choice for finding the best arm.

    The leader is the best arm of one posterior draw; the challenger is the arm with the least
    evidence against its beating the leader. A round costs at most O(K).
    Reference: Shang, de Heide, Kaufmann, Menard and Valko (2020), where beta is 0.5.

    >>> import fastbandit as fb
    >>> agent, shop = T3C(3, delta=0.01, seed=0), fb.BernoulliBandit([0.3, 0.6, 0.4], seed=0)
    >>> while not agent.done:
    ...     arm = agent.select()
    ...     agent.update(arm, shop.pull(arm))
    >>> agent.recommend()
    1
    """

    _rule = top_two.T3C


class TTTS(TopTwo):
    """Top-two Thompson sampling (Russo, 2016).

    The leader is the best arm of one posterior draw; the challenger is the best arm of another,
    given that it is not the leader. That law is sampled exactly, with no cap on redraws, and
    about as fast however unlikely it has become that the leader loses.

    >>> agent = TTTS(3, stopping=None, beta=0.5, seed=0)
    >>> agent.update_many([0, 1, 2] * 1000, [1, 0, 0] * 1000)
    >>> agent.probabilities().round(3)
    array([0.5 , 0.25, 0.25])
    """

    _rule = ttts.TTTS


class TTEI(TopTwo):
    """Top-two expected improvement (Qin, Klabjan and Russo, 2017), for Gaussian rewards only.

    The leader has the largest expected improvement over the best posterior mean; the challenger
    has the largest over the leader. If the noise is learned, each posterior is taken as normal
    at its Student scale. A round costs O(K).

    >>> import fastbandit as fb
    >>> result = fb.identify(TTEI(3, fb.Gaussian(1.0)), fb.GaussianBandit([0, 1, 0.2]), seed=0)
    >>> result.recommended
    array([1])
    """

    _rule = ttei.TTEI

    def __init__(
        self,
        arms: Arms,
        model: Model = Gaussian(),
        delta: float = 0.05,
        epsilon: float = 0.0,
        stopping: Stopping = "mixture",
        *,
        beta: Beta = "adaptive",
        direction: Direction = "maximize",
        min_share: float = 0.0,
        seed: Seed = None,
    ) -> None:
        super().__init__(**arguments(locals()))


class BestChallenger(TopTwo):
    """T3C with the best sample mean as the leader, so that priors play no part.

    An arm with fewer than sqrt(n) of the n pulls, pending ones included, goes first; with many
    arms that is costly. A round costs O(K). Reference: Garivier and Kaufmann (2016).

    >>> sorted(BestChallenger(3, seed=0).select_many(6).tolist())
    [0, 0, 1, 1, 2, 2]
    """

    _rule = top_two.BestChallenger
