"""Intervals for importance-weighted means, which hold for rare rewards and heavy weights.

A bound is a quantile of the Bayesian bootstrap of the log plus one row that the log may have
missed: the greatest weight with an extreme reward. For clicks with equal weights, that is the
Clopper-Pearson interval. The quantile comes from three moments, so one pass over the rows will do.

Weights have mean 1 if the log holds all that the policy does. Where they fall short, the missing
share of the policy's choices may have any reward in the range.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from collections.abc import Sequence

    from fastbandit._typing import Floats
    from fastbandit_core.runners.log_sums import Sums

    # For each k from 1 to 3, the sums of weight^k value^j for j from 0 to k.
    Powers = Sequence[Sequence[float]]

SIDES = (-1, 1)
ROUNDING = 1.02  # Probabilities that were logged to two digits can give this mean weight.


@dataclass(frozen=True)
class Range:
    """The least and the greatest mean reward that an arm could have."""

    low: float
    high: float
    known: bool  # False if it is a guess from the logged rewards.


def _gamma_quantile(mean: float, variance: float, third: float, probability: float) -> float:
    """Return a quantile of the shifted gamma distribution that has these cumulants."""
    from scipy.special import gammaincinv, ndtri

    if not variance > 0:
        return mean
    sd = math.sqrt(variance)
    skew = min(max(third / variance / sd, -2), 2)  # Only rounding can take it beyond 2.
    if abs(skew) < 1e-4:
        return mean + sd * float(ndtri(probability))
    shape = 4 / skew / skew
    gamma = float(gammaincinv(shape, probability if skew > 0 else 1 - probability))
    return mean + sd * skew / 2 * (gamma - shape)


def _bound(powers: Powers, weight: float, value: float, side: int, level: float) -> float:
    """Bound a weighted mean on one side, given one more row with this weight and value.

    With an exponential draw e for each row, the bootstrap's mean is below v exactly when the sum
    of e weight (value - v) is negative. That sum's cumulants are polynomials in v.
    """
    from scipy.optimize import brentq

    (w, x), (ww, wx, xx), (www, wwx, wxx, xxx) = powers
    mean = x / w

    def excess(margin: float) -> float:
        v = mean + side * margin
        extra = weight * (value - v)
        first = x - v * w + extra
        second = xx - v * (2 * wx - v * ww) + extra * extra
        third = xxx - v * (3 * wxx - v * (3 * wwx - v * www)) + extra * extra * extra
        return _gamma_quantile(side * first, second, 2 * side * third, (1 + level) / 2)

    if excess(0) <= 0:
        return mean
    far = excess(0) / (w + weight)
    while 0 < far < math.inf and excess(far) > 0:
        far *= 2
    if not (0 < far < math.inf and math.isfinite(excess(far) + www + xxx)):
        return side * math.inf  # The sums have overflowed.
    return mean + side * float(brentq(excess, 0, far, xtol=1e-9 * far))


def _unweighted(n: int, sums: Sequence[float]) -> Powers:
    first, second, third = sums
    return (n, first), (n, first, second), (n, first, second, third)


def _tail_size(squares: float, cubes: float, fourths: float, greatest: float) -> float:
    """Return the size of the deviations that make up a tail.

    It is 1.9 standard deviations for a normal tail, and about the greatest for a heavy one. Where
    one row carries much of the variance, greater ones are likely, so it is several times that.
    """
    return fourths / cubes * (1 + 4 * greatest * greatest / squares) if cubes > 0 else 0.0


def _extremes(sums: Sums, limits: Range, side: int) -> tuple[float, float]:
    """Return the extra row's reward, and the size of its residual."""
    i, (w, x), (ww, wx, xx) = side > 0, *sums.weighted[:2]
    mean, residual = x / w, _tail_size(*sums.residual_tails[i])
    if limits.known:
        reward = ((limits.low, limits.high)[i] - sums.centre) / sums.scale
        return reward, max(min(residual, sums.residual_tails[i][3]), side * (reward - mean))
    tail = _tail_size(*sums.reward_tails[i])
    sd = math.sqrt(sums.reward_tails[i][0] / sums.n)
    size = max(tail - side * mean, residual)
    # Arms that the policy avoids may be on another scale. They are ignored if the policy's own
    # rows show their tail well, and the log holds no rare outliers that those could have missed.
    own = abs((sums.least_reward, sums.greatest_reward)[i] - mean)
    heaviest = sums.greatest_weight * own
    is_shown = xx - mean * (2 * wx - mean * ww) > 5 * heaviest * heaviest > 0
    if is_shown and tail < 8 * sd:
        size, residual = min(size, own), min(residual, own)
    # In a large sample, the variance already allows for the first standard deviation.
    allowed = math.sqrt(sums.residual_tails[i][0] / sums.n) * min(effective_size(sums) / 100, 1)
    size, residual = (max(x - allowed, x / 2) for x in (size, residual))
    return mean + side * size, residual


def standard_errors(sums: Sums) -> Floats:
    """Return those of the inverse propensity, self-normalised and doubly robust estimates."""
    (w, x), (ww, wx, xx), _ = sums.weighted
    n = sums.n
    plain, robust = (second - first * first / n for first, second, _ in (sums.plain, sums.robust))
    ratio = (xx - x / w * (2 * wx - x / w * ww)) * (n / w) * (n / w) if ww > 0 else math.inf
    return np.asarray(sums.scale * np.sqrt(np.maximum([plain, ratio, robust], 0) / n / (n - 1)))


def effective_size(sums: Sums) -> float:
    (w, _), (ww, _, _), _ = sums.weighted
    return w / ww * w if ww > 0 else 0.0


def point_estimates(sums: Sums) -> Floats:
    """With no weight at all, the self-normalised estimate is the mean of the log."""
    w, x = sums.weighted[0]
    found = [sums.plain[0] / sums.n, x / w if w > 0 else 0, sums.robust[0] / sums.n]
    estimates = sums.centre + sums.scale * np.array(found)
    # Centring leaves a rounding error where a policy earned nothing.
    return np.where(np.abs(estimates) < 1e-11 * abs(sums.centre), 0.0, estimates)


def sampling_bounds(sums: Sums, limits: Range, level: float) -> Floats:
    """Return estimates x (low, high), for a log that holds all that the policy does."""
    from scipy.special import ndtri, stdtrit

    if effective_size(sums) == 0:
        return np.tile([-np.inf, np.inf], (3, 1))
    n, offset, heaviest = sums.n, sums.centre / sums.scale, sums.greatest_weight
    out = np.empty((3, 2))
    for i, side in enumerate(SIDES):
        reward, residual = _extremes(sums, limits, side)
        weight = heaviest if side * (reward + offset) > 0 else sums.least_weight
        plain = weight * reward + (weight - 1) * offset
        robust = sums.robust[0] / n + side * max(heaviest, 1) * residual
        out[:, i] = (
            _bound(_unweighted(n, sums.plain), 1, plain, side, level),
            _bound(sums.weighted, heaviest, reward, side, level),
            _bound(_unweighted(n, sums.robust), 1, robust, side, level),
        )
    out = sums.centre + sums.scale * out
    if limits.known:
        return out
    # The rewards' scale is itself estimated, as in Student's interval.
    tail, middle = (1 + level) / 2, point_estimates(sums)[:, None]
    factor = stdtrit(max(effective_size(sums) - 1, 1), tail) / ndtri(tail) if tail > 0.5 else 1
    return np.asarray(middle + factor * (out - middle))


def missing_share(
    sums: Sums, support: float, level: float, design_effect: float = 1
) -> tuple[float, float]:
    """Return how strongly, from 0 to 1, the mean weight shows a gap, and a bound on its share.

    `support` is the number of rows that show how great a weight can be. If they are many, a
    shortfall is put down to sampling unless it is significant. If they are few, greater weights
    are likely to exist, and any shortfall counts.
    """
    (w, _), (ww, _, _), (www, *_) = sums.weighted
    n, mean = sums.n, w / sums.n
    if not ww > 0:
        return 1.0, 1.0
    if abs(mean - 1) < 1e-6:
        return 0.0, 0.0
    variance = max(ww - w * mean, ww / mean - n, 0) + sums.greatest_weight**2
    z = abs(w - n) / math.sqrt(variance * design_effect)
    if mean > 1:  # Rows were dropped, or the probabilities are wrong.
        return min(max(z - 3.5, 0), 1), max(1 - ROUNDING / mean, 0)
    threshold = min(max(1.25 * math.log(support / 4), 0), 2.5)
    least = _bound(_unweighted(n, (w, ww, www)), 1, sums.least_weight, -1, level)
    share = 1 - mean + (mean - least) * math.sqrt(design_effect)
    return min(max(z - threshold, 0), 1), min(share, 1)


def allow_for_gap(bounds: Floats, ends: Floats, strength: float, share: float) -> Floats:
    """Widen the three intervals towards one in which this share of the rewards lies at `ends`.

    The self-normalised interval is the one that speaks for the choices that the log does hold.
    """
    held = bounds[1].clip(*ends)
    wide = held if share == 0 else ends if share == 1 else (1 - share) * held + share * ends
    hull = np.column_stack([bounds[:, 0].clip(max=wide[0]), bounds[:, 1].clip(min=wide[1])])
    if not np.isfinite(bounds).all():
        return np.tile(ends, (len(bounds), 1))
    return hull if strength == 1 else (1 - strength) * bounds + strength * hull
