"""Our environments as Gymnasium's, and Gymnasium's as ours."""

from __future__ import annotations

import copy
from typing import Any

import numpy as np

from fastbandit.extras import require
from fastbandit_core.base import checks

require("gymnasium", "gymnasium")
import gymnasium  # noqa: E402
from gymnasium import spaces  # noqa: E402

__all__ = ["FromGymnasium", "ToGymnasium"]


class ToGymnasium(gymnasium.Env):
    """A copy of a bandit environment, as episodes that are truncated after `horizon` pulls.

    The observation is the environment's `features`, or always 0 if it has none. `info` holds the
    step's "regret".

    >>> import fastbandit as fb
    >>> env = ToGymnasium(fb.BernoulliBandit([0, 1]), horizon=100)
    >>> env.reset(seed=0)
    (0, {})
    >>> env.step(0)
    (0, 0.0, False, False, {'regret': 1.0})
    """

    def __init__(self, env: Any, horizon: int = 1000) -> None:
        self.bandit, self.horizon = copy.deepcopy(env), checks.count("horizon", horizon)
        self.action_space = spaces.Discrete(env.n_arms)
        features, limit = getattr(env, "features", None), checks.LARGEST
        if features is None and hasattr(env, "reset"):  # Its features may come only with a reset.
            started = copy.deepcopy(env)
            started.reset(0)
            features = getattr(started, "features", None)
        self.observation_space = (
            spaces.Discrete(1)
            if features is None
            else spaces.Box(-limit, limit, np.shape(features), np.float64)
        )
        self._pulls = 0

    def _observation(self) -> Any:
        features = getattr(self.bandit, "features", None)
        return 0 if features is None else np.array(features, np.float64)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        if hasattr(self.bandit, "reset"):
            self.bandit.reset(int(self.np_random.integers(2**32)))
        self._pulls = 0
        return self._observation(), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        arm = checks.count("action", action, 0, self.bandit.n_arms - 1)
        # The regret comes first, because a pull may change the means in place.
        means = getattr(self.bandit, "means", None)
        means = None if means is None else checks.numbers("means", means, 1)
        info = {} if means is None else {"regret": means.item(means.argmax()) - means.item(arm)}
        reward = float(self.bandit.pull(arm))
        self._pulls += 1
        return self._observation(), reward, False, self._pulls >= self.horizon, info


class FromGymnasium:
    """A Gymnasium environment with discrete actions, for `simulate` and `compare`.

    Each action is an arm, and the flattened observation is the context, which agents over plain
    arms ignore. Observations that do not flatten to a fixed length, such as sequences and graphs,
    give no context. A new episode starts whenever one ends. True means are not known, so the
    results' `regret` is NaN.
    """

    def __init__(self, env: Any) -> None:
        if not isinstance(getattr(env, "action_space", None), spaces.Discrete):
            raise TypeError(f"env must have a Discrete action space, got {checks.show(env)}")
        self.env, self.n_arms = env, int(env.action_space.n)
        self._observation: Any = None
        self._started = False

    @property
    def features(self) -> Any:
        if not self._started:
            self.reset()
        space, observation = self.env.observation_space, self._observation
        return spaces.flatten(space, observation) if _flattens(space, observation) else None

    def reset(self, seed: int | None = None) -> None:
        self._observation, _ = self.env.reset(seed=seed)
        self._started = True

    def pull(self, arm: int) -> float:
        action = self.env.action_space.start + checks.count("arm", arm, 0, self.n_arms - 1)
        if not self._started:
            self.reset()
        self._observation, reward, terminated, truncated, _ = self.env.step(int(action))
        if terminated or truncated:
            self.reset()
        return float(reward)


def _flattens(space: Any, observation: Any) -> bool:
    try:
        return bool(space.is_np_flattenable)
    except NotImplementedError:  # A user's own kind of space need not say, so try an element.
        try:
            return isinstance(spaces.flatten(space, observation), np.ndarray)
        except NotImplementedError:
            return False
