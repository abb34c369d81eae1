"""How to share the pulls among linear arms, with a certificate of how near the best that is."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

import numpy as np

from fastbandit.best_arm.planning import Allocation
from fastbandit.linear_best_arm.minimax import Solution, solve, whitener
from fastbandit_core.base import checks
from fastbandit_core.base.columns import read_weights
from fastbandit_core.linear_best_arm.geometry import geometry, read_features
from fastbandit_core.linear_best_arm.stopping import mixture_constant

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from fastbandit._typing import Floats
    from fastbandit.best_arm.base import Direction

Criterion = Literal["xy", "g"]

MAX_XY_ARMS = 5000  # every pair of arms is compared


@dataclass(frozen=True, eq=False, kw_only=True)
class LinearAllocation(Allocation):
    """The result of `optimal_linear_allocation`. `time` is that of its weights."""

    time_bounds: tuple[float, float]  # T* is proved to lie between these
    _rows: Floats = field(repr=False)

    def expected_samples(self, delta: float = 0.05) -> float:
        """Roughly the mean number of samples after which the fit passes the default threshold.

        With nearly as many features as arms, an agent stops sooner, on the arms' own means.
        """
        delta, rows = checks.real("delta", delta, 0, 1, "()"), self._rows
        constant, counts = mixture_constant(delta, rows.shape[1]), np.ones(len(rows))
        for _ in range(20):
            level = constant + np.linalg.slogdet(rows.T * counts @ rows)[1] / 2
            counts = np.maximum(self.time * level * self.weights, 1)
        return float(counts.sum()) if self.time else 0.0


def _farthest(rows: Floats, weights: Floats) -> tuple[set[tuple[int, int]], float]:
    """Each arm with the one from which it is hardest to tell, and the largest such variance."""
    arms = (rows - rows.mean(axis=0)) @ whitener(rows, weights)
    squares = np.square(arms).sum(axis=1)
    others = (squares - 2 * arms @ arms.T).argmax(axis=1)
    pairs = {(min(pair), max(pair)) for pair in enumerate(others.tolist())}
    return pairs, float(np.square(arms - arms[others]).sum(axis=1).max())


def optimal_design(
    features: ArrayLike, criterion: Criterion = "xy", *, tolerance: float = 1e-3
) -> Solution:
    """The shares of the pulls that make the largest variance least, whatever the weights.

    The variance is that of a difference of two arms' means ("xy") or of one arm's mean ("g"), for
    one pull in all and noise of variance 1. The search ends when `value` and `bound` agree to the
    relative `tolerance`.

    >>> design = optimal_design([[1, -1], [1, 0], [1, 1]], "g")
    >>> design.weights.round(2), round(design.value, 2)
    (array([0.5, 0. , 0.5]), 2.0)
    """
    checks.option("criterion", criterion, ("xy", "g"))
    tolerance = checks.real("tolerance", tolerance, 0, 1, "()")
    rows, _, n_distinct = geometry(read_features(features))
    if criterion == "g":
        return solve(rows, None, tolerance)
    checks.count("the number of arms", len(rows), 1, MAX_XY_ARMS)
    weights = np.full(len(rows), 1 / len(rows))
    if n_distinct == 1:
        return Solution(weights, 0.0, 0.0)
    # Few of the K^2 differences matter. A bound for some of them holds for all.
    pairs, _ = _farthest(rows, weights)
    while True:
        first, second = np.transpose(sorted(pairs))
        weights, _, bound = solve(rows, rows[first] - rows[second], tolerance / 2)
        hardest, value = _farthest(rows, weights)
        if value - bound <= tolerance * value or hardest <= pairs:
            return Solution(weights, value, min(bound, value))
        pairs |= hardest


def optimal_linear_allocation(
    features: ArrayLike,
    theta: ArrayLike,
    sigma: float = 1.0,
    *,
    epsilon: float = 0.0,
    direction: Direction = "maximize",
    tolerance: float = 1e-6,
) -> LinearAllocation:
    """The shares of the pulls that find the best arm soonest if the weights are `theta`.

    The search ends when the two `time_bounds` agree to the relative `tolerance`, or after 20,000
    rounds; they hold either way.

    >>> plan = optimal_linear_allocation([[1, 0], [0, 1], [np.cos(0.1), np.sin(0.1)]], [2, 0])
    >>> plan.weights.round(3), round(plan.time, 2)
    (array([0.048, 0.952, 0.   ]), 220.15)
    """
    features, theta = read_features(features), read_weights("theta", theta, features)
    if len(theta) != features.shape[1]:
        raise ValueError(f"there are {features.shape[1]} features, but theta has {len(theta)}")
    sigma, epsilon = checks.positive("sigma", sigma), checks.real("epsilon", epsilon, 0)
    tolerance = checks.real("tolerance", tolerance, 0, 1, "()")
    if checks.option("direction", direction, ("maximize", "minimize")) == "minimize":
        theta = -theta
    rows = geometry(features).rows
    best = ((features - features[0]) @ theta).argmax()
    rivals = (features != features[best]).any(axis=1)
    if not rivals.any():
        weights = np.full(len(rows), 1 / len(rows))
        return LinearAllocation(weights, np.inf, 0.0, time_bounds=(0.0, 0.0), _rows=rows)
    gaps = (features[best] - features[rivals]) @ theta + epsilon
    if not gaps.min() > 1e-100 * sigma:
        raise ValueError(
            "the best two means are equal, so no number of samples tells them apart: give epsilon"
        )
    directions = (rows[best] - rows[rivals]) * (gaps.min() / gaps)[:, None]
    weights, value, bound = solve(rows, directions, tolerance)
    unit = max(2 * float(sigma / gaps.min()) ** 2, 1e-200)
    low, time = bound * unit, value * unit
    return LinearAllocation(weights, 1 / time, time, time_bounds=(low, time), _rows=rows)
