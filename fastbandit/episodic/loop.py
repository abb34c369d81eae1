"""The one loop over episodes, for any agent here and any environment in Gymnasium's style."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from fastbandit import plots
from fastbandit_core.base import checks
from fastbandit_core.rng import seed_key

if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from fastbandit._typing import Floats, Integers, Seed


class EpisodicAgent(Protocol):
    def select(self, observation: Any, /) -> Any: ...
    def update(
        self,
        state: Any,
        action: Any,
        reward: Any,
        next_state: Any,
        terminated: bool,
        truncated: bool,
        /,
    ) -> None: ...
    def new_episode(self) -> None: ...


class EpisodicEnvironment(Protocol):
    def reset(self, *, seed: int | None = None) -> tuple[Any, Any]: ...
    def step(self, action: Any, /) -> tuple[Any, Any, bool, bool, Any]: ...


@dataclass(frozen=True, repr=False, eq=False)
class Episodes:
    """The result of `play_episodes`, with one entry for each episode."""

    returns: Floats  # Each is the sum of an episode's rewards.
    lengths: Integers

    def plot(self, ax: Any = None) -> Any:
        """Draw each episode's return. Return the axes."""
        ax = plots.axes(ax, "episode", "return")
        ax.plot(np.arange(1, len(self.returns) + 1), self.returns, ".", markersize=3)
        return ax

    def __repr__(self) -> str:
        return (
            f"{len(self.returns):,} episodes, {self.lengths.sum():,} steps, "
            f"mean return {self.returns.mean():.4g}"
        )


def play_episodes(
    agent: EpisodicAgent,
    env: EpisodicEnvironment,
    episodes: int,
    seed: Seed = None,
    *,
    learn: bool = True,
    until: Callable[[Sequence[float]], bool] | None = None,
    max_steps: int = 100_000,
) -> Episodes:
    """Play episodes with this very agent, which learns from them unless `learn` is False.

    `seed` seeds the environment's first `reset`. `until` sees the returns so far after each
    episode, and ends play by returning True. An episode is cut short after `max_steps`.

    >>> import fastbandit as fb
    >>> env = fb.DeepSea(5)
    >>> play_episodes(fb.TabularHyperAgent(env.n_states, env.n_actions), env, 30)
    30 episodes, 150 steps, mean return ...
    """
    episodes, max_steps = checks.count("episodes", episodes), checks.count("max_steps", max_steps)
    learn = checks.flag("learn", learn)
    needs = [("agent", agent, "new_episode"), ("env", env, "step"), ("env", env, "reset")]
    for name, item, call in needs:
        if isinstance(item, type) or not hasattr(item, call):
            raise TypeError(f"{name} must have {call}(), got {checks.show(item)}")
    env_seed = None if seed is None else int(seed_key(seed)[0]) >> 32
    returns: list[float] = []
    lengths = []
    while len(returns) < episodes:
        agent.new_episode()
        observation = _copied(env.reset(seed=None if returns else env_seed)[0])
        total, steps, over = 0.0, 0, False
        while not over:
            action = agent.select(observation)
            following, reward, terminated, truncated, _ = env.step(action)
            total, steps = total + float(reward), steps + 1
            truncated = bool(truncated) or steps == max_steps
            if learn:
                agent.update(observation, action, reward, following, bool(terminated), truncated)
            observation, over = _copied(following), terminated or truncated
        returns.append(total)
        lengths.append(steps)
        if until is not None and until(returns):
            break
    return Episodes(np.array(returns), np.array(lengths, np.int64))


def _copied(observation: Any) -> Any:
    """Some environments write each observation over the last."""
    return observation.copy() if isinstance(observation, np.ndarray | list) else observation
