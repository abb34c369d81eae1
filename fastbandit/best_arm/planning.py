"""How a search should share its pulls, and how many it will need."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from fastbandit.models import Bernoulli, Bounded, Gaussian, Model
from fastbandit_core.base import checks, labels
from fastbandit_core.best_arm import allocation, parts

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from fastbandit._typing import Floats
    from fastbandit.best_arm.base import Direction


@dataclass(frozen=True, eq=False)
class Allocation:
    """The result of `optimal_allocation`."""

    weights: Floats  # each arm's share of the pulls
    rate: float  # Gamma: the evidence gained per pull, in nats
    time: float  # 1 / Gamma, which is T* if beta is free
    _learns_noise: bool = field(default=False, repr=False)
    _bounded: bool = field(default=False, repr=False)

    def lower_bound(self, delta: float = 0.05) -> float:
        """The fewest samples, on average, that any rule needs to be wrong at most delta often.

        With a fixed beta it binds only rules that give the best arm that share. With epsilon,
        where several arms are good enough, it is a guide and not a bound.
        """
        delta = checks.real("delta", delta, 0, 0.5, "()")
        # Where Bounded's range dwarfs the noise, the best possible bets earn up to twice `rate`.
        time = self.time / 2 if self._bounded else self.time
        return time * (1 - 2 * delta) * math.log((1 - delta) / delta)

    def expected_samples(self, delta: float = 0.05) -> float:
        """Roughly the mean number of samples that `T3C` takes with the default stopping rule."""
        delta, rivals = checks.real("delta", delta, 0, 1, "()"), len(self.weights) - 1
        if rivals == 0:
            return 0.0
        level = math.log(rivals / delta)
        if self._learns_noise:
            level += math.log1p(level) + 3
        # The mixture trails the cost by more, the smaller the gaps and so the bets that win.
        return self.time * (level + 0.5 + 0.45 * math.log1p(self.time / rivals))


def _variances(model: Model, means: Floats, sigma: Any) -> Floats:
    """Of the rewards; unused where the mean fixes them."""
    if isinstance(model, Bounded) or (isinstance(model, Gaussian) and model.sigma is None):
        if sigma is not None:
            sigma = checks.one_or_many("sigma", sigma, checks.positive)
            return checks.per_arm("sigma", sigma, len(means)) ** 2
        if isinstance(model, Bounded):
            return (means - model.low) * (model.high - means)
        raise ValueError("Gaussian() has no noise of its own: give sigma, for all arms or each")
    if sigma is not None:
        raise ValueError("sigma is only for Gaussian() and Bounded; other models fix the noise")
    return np.full(len(means), (getattr(model, "sigma", None) or 0.0) ** 2)


def optimal_allocation(
    means: ArrayLike,
    model: Model = Bernoulli(),
    beta: float | None = None,
    *,
    epsilon: float = 0.0,
    direction: Direction = "maximize",
    sigma: ArrayLike | None = None,
) -> Allocation:
    """The shares of the pulls that find the best of these means soonest.

    `epsilon` and `direction` are as for the agents. The weights are in the order of the means.
    `beta` fixes the best arm's share. `sigma` gives the rewards' standard deviation, for all arms
    or each, to `Gaussian()` and to `Bounded`, which otherwise assumes the largest possible. For
    those two models the result is a normal approximation.

    >>> import fastbandit as fb
    >>> plan = optimal_allocation([1, 0.8, 0.75, 0.7], fb.Gaussian(1.0))
    >>> plan.weights.round(3), round(plan.time, 2)
    (array([0.392, 0.34 , 0.166, 0.102]), 274.55)
    """
    if not isinstance(model, Model):
        raise TypeError(
            f"model must be a reward model such as Bernoulli(), got {checks.show(model)}"
        )
    span = (model.low, model.high) if isinstance(model, Bounded) else None
    low, high = span or (
        -checks.LARGEST if isinstance(model, Gaussian) else 0,
        1 if isinstance(model, Bernoulli) else checks.LARGEST,
    )
    given, means = means, checks.reals("means", labels.unlabelled(means), 1, low, high)
    sigma = labels.like("sigma", sigma, given, len(means))
    checks.count("the number of means", len(means), 1, checks.MAX_ARMS)
    share = 0.0 if beta is None else checks.real("beta", beta, 0, 1, "()")
    epsilon = checks.real("epsilon", epsilon, 0, high - low, "[)")
    sign = (
        1 if checks.option("direction", direction, ("maximize", "minimize")) == "maximize" else -1
    )
    # The evidence only weighs the means that it is given, so one arm's posterior will do.
    evidence = parts.likelihood(model, model._for_arms(np.zeros(1, np.intp))._posterior(1))
    shift = epsilon / (high - low) if span else epsilon
    solver = allocation.Allocation(evidence, len(means), sign, shift)
    weights, rate = solver.for_means(means, _variances(model, means, sigma), share)
    if rate == 0:
        raise ValueError(
            "the best two means are equal, so no number of samples tells them apart: give epsilon"
        )
    return Allocation(
        weights, rate, 1 / rate, isinstance(model, Gaussian) and not model.sigma, bool(span)
    )
