"""Our environments as Gymnasium's, and Gymnasium's as ours."""

from __future__ import annotations

import copy
from typing import Any

import numpy as np

from fastbandit.extras import require
from fastbandit_core.base import checks
from fastbandit_core.base.component import Component
from fastbandit_core.base.forks import call_after_fork

require("gymnasium", "gymnasium")
import gymnasium  # noqa: E402
from gymnasium import spaces  # noqa: E402

__all__ = ["FromGymnasium", "ToGymnasium"]


class ToGymnasium(gymnasium.Env):
    """A copy of a bandit environment, as episodes that are truncated after `horizon` pulls.

    The observation is the environment's `features`, or always 0 if it has none. `info` holds the
    step's "regret". It is seeded if `env` is, or once `reset` has been given a seed.

    >>> import fastbandit as fb
    >>> env = ToGymnasium(fb.BernoulliBandit([0, 1]), horizon=100)
    >>> env.reset(seed=0)
    (0, {})
    >>> env.step(0)
    (0, 0.0, False, False, {'regret': 1.0})
    """

    _is_seeded = True  # A pickle without this attribute resumes exactly.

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
        seed = env._derived_seed() if isinstance(env, Component) else None
        self._is_seeded = seed is not None
        super().reset(seed=seed)

    def _observation(self) -> Any:
        features = getattr(self.bandit, "features", None)
        return 0 if features is None else np.array(features, np.float64)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self._is_seeded |= seed is not None
        if not self._is_seeded and not getattr(self.bandit, "_overridden", True):
            self.bandit.reset(None)
        elif hasattr(self.bandit, "reset"):
            # Copies and forks would share a generator that was kept.
            rng = self.np_random if self._is_seeded else np.random.default_rng()
            self.bandit.reset(int(rng.integers(2**32)))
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
    results' `regret` is NaN. It is seeded if `env` has been, or once `reset` has been given a seed.
    """

    # This is the generator that `env` made for want of a seed. Seeding `env` replaces its own.
    _unseeded_rng: np.random.Generator | None = None

    def __init__(self, env: Any) -> None:
        if not isinstance(getattr(env, "action_space", None), spaces.Discrete):
            raise TypeError(f"env must have a Discrete action space, got {checks.show(env)}")
        self.env, self.n_arms = env, int(env.action_space.n)
        self._observation: Any = None
        self._started = False
        call_after_fork(FromGymnasium._renew_stream, self)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        call_after_fork(FromGymnasium._renew_stream, self)
        self._renew_stream()

    def _renew_stream(self) -> None:
        if self._unseeded_rng is not None:
            bits = self._unseeded_rng.bit_generator
            bits.state = type(bits)().state

    @property
    def features(self) -> Any:
        if not self._started:
            self.reset()
        space, observation = self.env.observation_space, self._observation
        return spaces.flatten(space, observation) if _flattens(space, observation) else None

    def reset(self, seed: int | None = None) -> None:
        if seed is None and self.env.unwrapped._np_random is None:
            self._unseeded_rng = self.env.unwrapped.np_random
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
