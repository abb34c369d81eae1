"""Our agents as `river.bandit` policies."""

from __future__ import annotations

import copy
import math
from collections.abc import Mapping, Sequence
from typing import Any

from fastbandit.extras import require
from fastbandit.models import Bernoulli, Bounded, Poisson
from fastbandit_core.base import checks

require("river", "river")
from river.bandit import base  # noqa: E402

__all__ = ["ContextualPolicy", "Policy"]


class Policy(base.Policy):
    """A finite-arm agent as a River policy. River's arm ids are the agent's arms.

    `agent` is kept as given, for `clone()` to start from; `learner` is the copy that learns.
    Clones and copies share their decisions only if `seed` is given, or the agent has one.

    `reward_obj` is what River keeps for each arm, by default a mean. If it is a metric, as in
    `BanditClassifier` and `BanditRegressor`, then `update` takes a target and a prediction, and the
    agent gets rewards whose mean follows the arm's metric. A loss is negated.

    >>> import fastbandit as fb
    >>> policy = Policy(fb.ThompsonSampling(["a", "b", "c"]), seed=0)
    >>> policy.update("b", 1)
    >>> policy.pull(["a", "b"]) in ("a", "b"), policy.ranking
    (True, ['b'])
    """

    _has_metric = False

    def __init__(self, agent: Any, seed: int | None = None, reward_obj: Any = None) -> None:
        if not hasattr(agent, "reseed") or not hasattr(agent, "arms"):
            raise TypeError(f"agent must be a fastbandit agent with arms, got {checks.show(agent)}")
        if not getattr(reward_obj, "bigger_is_better", True) and _reward_range(agent)[0] >= 0:
            raise ValueError(
                f"{type(reward_obj).__name__} is a loss, which gives negative rewards: "
                "make the agent with model=Gaussian()"
            )
        super().__init__(reward_obj)
        self.agent, self.seed = agent, seed
        self._has_metric = hasattr(reward_obj, "bigger_is_better")
        self.learner = copy.deepcopy(agent)
        if seed is not None or not getattr(agent, "_is_seeded", False):
            self.learner.reseed(seed)
        self._totals: dict[Any, float] = {}  # This sums the rewards made from each arm's metric.

    def _available(self, arm_ids: Sequence[Any]) -> list[Any] | None:
        """Return None where every arm is on offer, which is the quicker call."""
        arms = list(arm_ids)
        return None if arms == self.learner.arms else arms

    def _pull(self, arm_ids: Sequence[Any]) -> Any:
        return self.learner.select(self._available(arm_ids))

    def update(self, arm_id: Any, reward: Any, *args: Any, **kwargs: Any) -> None:
        if self._has_metric:
            self._update_metric(arm_id, reward, *args, **kwargs)
        elif args or kwargs:
            raise TypeError("update takes one reward, unless reward_obj is a metric")
        else:
            self.learner.update(arm_id, reward)
            super().update(arm_id, reward)

    def _update_metric(self, arm_id: Any, *args: Any, **kwargs: Any) -> None:
        """Give the agent the reward that brings the mean of the arm's rewards to its metric.

        For accuracy or a mean loss, that is the sample's own score. Other metrics, such as F1,
        mean nothing on one sample. What falls outside the agent's range carries over to the next.
        """
        if arm_id not in self.learner.arms:
            raise ValueError(f"{checks.show(arm_id)} is not one of the agent's arms")
        super().update(arm_id, *args, **kwargs)
        metric: Any = self._rewards[arm_id]
        score = metric.get() if metric.bigger_is_better else -metric.get()
        total, (low, high) = self._totals.get(arm_id, 0.0), _reward_range(self.learner)
        reward = min(max(self._counts[arm_id] * score - total, low), high)
        if (low, high) == (0, 1):
            reward = round(reward, 6)  # Rounding errors must not make a hit or a miss fractional.
        self.learner.update(arm_id, reward)
        self._totals[arm_id] = total + reward


def _reward_range(agent: Any) -> tuple[float, float]:
    model = getattr(agent, "model", None)
    if isinstance(model, Bounded):
        return model.low, model.high
    if isinstance(model, Bernoulli):
        return 0, 1
    return 0 if isinstance(model, Poisson) else -math.inf, math.inf


class ContextualPolicy(base.ContextualPolicy, Policy):
    """A `PerArm` agent as a River contextual policy.

    `features` names the keys of River's context dicts, in order. As in River, a key that is
    missing counts as 0; a key that is not named is an error.
    """

    def __init__(self, agent: Any, features: Sequence[Any], seed: int | None = None) -> None:
        Policy.__init__(self, agent, seed)
        self.features = features

    def _row(self, context: Mapping[Any, float] | None) -> list[float]:
        rest = dict(context or {})
        row = [rest.pop(name, 0.0) for name in self.features]
        if rest:
            raise ValueError(
                f"the context has keys that are not in features: {checks.show([*rest])}"
            )
        return row

    def _pull(self, arm_ids: Sequence[Any], context: Mapping[Any, float] | None = None) -> Any:
        return self.learner.select(self._row(context), self._available(arm_ids))

    def update(  # type: ignore[override]
        self, arm_id: Any, context: Mapping[Any, float] | None, reward: float
    ) -> None:
        self.learner.update(arm_id, self._row(context), reward)
        base.Policy.update(self, arm_id, reward)
