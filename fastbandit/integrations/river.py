"""Our agents as `river.bandit` policies."""

from __future__ import annotations

import copy
from collections.abc import Mapping, Sequence
from typing import Any

from fastbandit.extras import require
from fastbandit_core.base import checks

require("river", "river")
from river.bandit import base  # noqa: E402

__all__ = ["ContextualPolicy", "Policy"]


class Policy(base.Policy):
    """A finite-arm agent as a River policy. River's arm ids are the agent's arms.

    `agent` is kept as given, for `clone()` to start from; `learner` is the copy that learns. As
    with River's own policies, clones share their decisions only if `seed` is given.

    >>> import fastbandit as fb
    >>> policy = Policy(fb.ThompsonSampling(["a", "b", "c"]), seed=0)
    >>> policy.update("b", 1)
    >>> policy.pull(["a", "b"]) in ("a", "b"), policy.ranking
    (True, ['b'])
    """

    def __init__(self, agent: Any, seed: int | None = None) -> None:
        if not hasattr(agent, "reseed") or not hasattr(agent, "arms"):
            raise TypeError(f"agent must be a fastbandit agent with arms, got {checks.show(agent)}")
        super().__init__()
        self.agent, self.seed = agent, seed
        self.learner = copy.deepcopy(agent)
        self.learner.reseed(seed)
        self._arms = agent.arms

    def _available(self, arm_ids: Sequence[Any]) -> list[Any] | None:
        """None where every arm is on offer, which is the quicker call."""
        arms = list(arm_ids)
        return None if arms == self._arms else arms

    def _pull(self, arm_ids: Sequence[Any]) -> Any:
        return self.learner.select(self._available(arm_ids))

    def update(self, arm_id: Any, reward: float) -> None:
        self.learner.update(arm_id, reward)
        super().update(arm_id, reward)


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
