from collections.abc import Hashable, Iterable
from typing import Any, SupportsFloat

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastbandit_core.linear.agent import LinearAgent
from fastbandit_core.linear.base import _Features
from fastbandit_core.linear.panel import Panel

class PerArm(Panel):
    def select(self, context: _Features, available: Iterable[Hashable] | None = None) -> Any: ...
    def decide(
        self, context: _Features, available: Iterable[Hashable] | None = None, draws: int = 256
    ) -> tuple[Any, float]: ...
    def select_top(
        self, context: _Features, k: int, available: Iterable[Hashable] | None = None
    ) -> NDArray[Any]: ...
    def select_many(self, contexts: _Features) -> NDArray[Any]: ...
    def probabilities(
        self, context: _Features, available: Iterable[Hashable] | None = None, draws: int = 20_000
    ) -> NDArray[np.float64]: ...
    def update(
        self,
        arm: Hashable,
        context: _Features,
        reward: SupportsFloat,
        probability: SupportsFloat | None = None,
    ) -> None: ...
    def update_many(
        self,
        arms: Iterable[Hashable],
        contexts: _Features,
        rewards: ArrayLike,
        probabilities: ArrayLike | None = None,
    ) -> None: ...
    def predict(self, contexts: _Features) -> NDArray[np.float64]: ...
    def _ordered(self, contexts: _Features) -> NDArray[np.float64]: ...
    def agent(self, arm: Hashable) -> LinearAgent: ...
    @property
    def arms(self) -> list[Any]: ...
    @property
    def counts(self) -> NDArray[np.int64]: ...
    @property
    def mean(self) -> NDArray[np.float64]: ...
    @property
    def means(self) -> NDArray[np.float64]: ...
