from collections.abc import Callable, Hashable, Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastbandit_core.agent import Agent
from fastbandit_core.base.arms import Arms
from fastbandit_core.contextual.tokens import Tokens

_Available = Iterable[Hashable] | None

def learning_order(
    contexts: list[Tokens], arms: NDArray[np.intp], rewards: NDArray[np.float64]
) -> NDArray[np.intp]: ...

class ContextualBandit(Agent):
    def select(self, context: Any, available: _Available = None) -> Any: ...
    def decide(
        self, context: Any, available: _Available = None, draws: int = 256
    ) -> tuple[Any, float]: ...
    def select_top(self, context: Any, k: int, available: _Available = None) -> NDArray[Any]: ...
    def probabilities(
        self, context: Any, available: _Available = None, draws: int = 20_000
    ) -> NDArray[np.float64]: ...
    def select_many(self, contexts: Any) -> NDArray[Any]: ...
    def predict(self, contexts: Any) -> NDArray[np.float64]: ...
    def update(
        self, arm: Hashable, context: Any, reward: float, probability: float | None = None
    ) -> None: ...
    def update_many(
        self,
        arms: Iterable[Hashable],
        contexts: Any,
        rewards: ArrayLike,
        probabilities: ArrayLike | None = None,
    ) -> None: ...
    def _rearrange(self, change: Callable[[Arms], Any], features: list[Any] | None) -> None: ...
    @property
    def arms(self) -> list[Any]: ...
    @property
    def counts(self) -> NDArray[np.int64]: ...
    @property
    def means(self) -> NDArray[np.float64]: ...
