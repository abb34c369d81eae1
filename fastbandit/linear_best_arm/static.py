"""Designs that share the pulls in fixed proportions, whatever the rewards."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, ClassVar, Unpack

from fastbandit.linear_best_arm.base import LinearSearch, Options, Stopping
from fastbandit.linear_best_arm.planning import Criterion, optimal_design
from fastbandit_core.base.columns import order_by_arm
from fastbandit_core.linear_best_arm import schedules

if TYPE_CHECKING:
    from numpy.typing import ArrayLike


class FixedDesign(LinearSearch):
    """Pull the arm that is furthest behind its share of the pulls, pending ones included.

    `weights` gives the shares, which are equal by default; the other arguments are those of
    `LinGame`. Every arm is pulled once, even at weight 0. A round costs O(K d).

    >>> agent = FixedDesign([[1, 0], [0, 1], [1, 1]], weights=[3, 1, 0], seed=0)
    >>> agent.update_many([0, 1, 2], [0, 0, 0])
    >>> sorted(agent.select_many(6).tolist())
    [0, 0, 0, 0, 0, 1]
    """

    _rule = schedules.FixedDesign

    _criterion: ClassVar[Criterion | None] = None

    def __init__(
        self,
        features: ArrayLike,
        delta: float = 0.05,
        sigma: float = 1.0,
        epsilon: float = 0.0,
        stopping: Stopping = "mixture",
        *,
        weights: ArrayLike | None = None,
        **options: Unpack[Options],
    ) -> None:
        if self._criterion is not None:
            if weights is not None:
                raise TypeError(f"{type(self).__name__} finds its own weights: see FixedDesign")
            ordered: dict[str, Any] = {"features": features, "arms": options.get("arms")}
            order_by_arm(ordered)
            features, options["arms"] = ordered["features"], ordered["arms"]
            weights = optimal_design(features, self._criterion).weights
        self._set_up(features, delta, sigma, epsilon, stopping, options, weights=weights)


class XYStatic(FixedDesign):
    """The fixed design that makes the largest variance of a difference of two means least.

    Reference: Soare, Lazaric and Munos (2014). The shares are solved for once, and tracked.

    >>> agent = XYStatic([[1, 0], [0, 1], [0.6, 0.6]], seed=0)
    >>> agent.update_many([0, 1, 2], [0, 0, 0])
    >>> sorted(agent.select_many(4).tolist())
    [0, 0, 1, 1]
    """

    _criterion = "xy"


class GOptimal(FixedDesign):
    """The fixed design that makes the largest variance of a fitted mean least.

    Reference: Soare, Lazaric and Munos (2014). The shares are solved for once, and tracked.

    >>> agent = GOptimal([[1, -1], [1, 0], [1, 1]], seed=0)
    >>> agent.update_many([0, 1, 2], [0, 0, 0])
    >>> sorted(agent.select_many(4).tolist())
    [0, 0, 2, 2]
    """

    _criterion = "g"
