"""What a user's own agent or environment needs, to run in a study.

Each run gets a deep copy, in which every NumPy generator and `SeedSequence`, `torch.Generator`,
`random.Random` and fastbandit object is reseeded for that run. So keep your generator as an
attribute, not a global.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Protocol, TypeAlias

if TYPE_CHECKING:
    from fastbandit._typing import Floats


class Agent(Protocol):
    """An agent over plain arms: positions, or the labels in its `arms` if it has that.

    For `identify` it also needs `recommend()`, and `done` if it is to stop by itself.
    """

    def select(self) -> Any: ...
    def update(self, arm: Any, reward: float, /) -> None: ...


class FeatureAgent(Protocol):
    """An agent that is shown one row of features per option, and learns from the chosen row."""

    def select(self, features: Floats, /) -> int: ...
    def update(self, x: Floats, reward: float, /) -> None: ...


class ContextAgent(Protocol):
    """An agent that is shown one context for all its arms."""

    def select(self, context: Floats, /) -> Any: ...
    def update(self, arm: Any, context: Floats, reward: float, /) -> None: ...


AnyAgent: TypeAlias = Agent | FeatureAgent | ContextAgent


class Environment(Protocol):
    """A source of rewards. It may also have:

    - `means`: each arm's true mean, read before each round. Without it regret is NaN.
    - `features`: one row per arm, or one context for all, read before each round.
    - `reset(seed)`: called with an integer at the start of each run.
    """

    @property
    def n_arms(self) -> int: ...
    def pull(self, arm: int, /) -> float: ...
