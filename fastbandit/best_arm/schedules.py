"""Rules that follow a schedule. They count pending pulls, so a batch is spread as intended."""

from __future__ import annotations

from typing import TYPE_CHECKING

from fastbandit.best_arm.base import BestArmAgent, Direction, FixedConfidence
from fastbandit.models import Gaussian, Model
from fastbandit_core.base.checks import arguments
from fastbandit_core.best_arm import schedule

if TYPE_CHECKING:
    from fastbandit._typing import Arms, Seed


class TrackAndStop(FixedConfidence):
    """Pull the arm that is furthest below its optimal share at the sample means (D-tracking).

    An arm with fewer than sqrt(n) - K / 2 pulls goes first. A round costs a few O(K) passes of a
    warm-started solver. Reference: Garivier and Kaufmann (2016).

    >>> import fastbandit as fb
    >>> fb.identify(TrackAndStop(3), fb.BernoulliBandit([0.3, 0.6, 0.4]), seed=0).recommended
    array([1])
    """

    _rule = schedule.TrackAndStop


class UGapE(FixedConfidence):
    """Pull the less sampled of the two arms whose confidence bounds give the smallest gap index.

    The bounds are the divergence's at level ln((1 + ln n) / delta). They steer the sampling only:
    `stopping` decides when to stop, as for the other rules. A round costs O(K).
    Reference: Gabillon, Ghavamzadeh and Lazaric (2012).

    >>> import fastbandit as fb
    >>> fb.identify(UGapE(3), fb.BernoulliBandit([0.3, 0.6, 0.4]), seed=0).recommended
    array([1])
    """

    _rule = schedule.UGapE


class RoundRobin(FixedConfidence):
    """Pull every arm equally often: a classical A/B/n test that may be watched as it runs.

    A round costs O(log K) on average.

    >>> sorted(RoundRobin(["a", "b"], seed=0).select_many(4).tolist())
    ['a', 'a', 'b', 'b']
    """

    _rule = schedule.RoundRobin


class SequentialHalving(BestArmAgent):
    """Spend at most `budget` pulls over ceil(log2 K) rounds, dropping the worse half after each.

    Arms are ranked by the mean of all their rewards so far, and what a round cannot share evenly
    passes to the next. There is no stated error rate. `model` says which rewards are accepted,
    and serves `summary` and `probability_best`; the default takes any real number.
    A pull costs O(1) on average. Reference: Karnin, Koren and Somekh (2013).

    >>> import fastbandit as fb
    >>> result = fb.identify(SequentialHalving(4, 80), fb.BernoulliBandit([0, 0.9, 0.4, 0]), seed=0)
    >>> result.counts, result.recommended
    (array([[10, 30, 30, 10]]), array([1]))
    """

    _rule = schedule.RoundRobin

    def __init__(
        self,
        arms: Arms,
        budget: int,
        model: Model = Gaussian(),
        *,
        direction: Direction = "maximize",
        seed: Seed = None,
    ) -> None:
        super().__init__(**arguments(locals()))
