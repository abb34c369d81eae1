from collections.abc import Hashable, Iterable
from typing import Any, SupportsFloat

from numpy.typing import ArrayLike

from fastbandit_core.best_arm.agent import ArmSearch
from fastbandit_core.best_arm.rule import SearchRule

class UniformOverLive(SearchRule): ...

class RaceSearch(ArmSearch):
    def update(
        self,
        arm: Hashable,
        reward: SupportsFloat,
        probability: SupportsFloat | None = None,
        *,
        prediction: SupportsFloat | None = None,
    ) -> None: ...
    def update_many(
        self,
        arms: Iterable[Hashable],
        rewards: ArrayLike,
        probabilities: ArrayLike | None = None,
        *,
        predictions: ArrayLike | None = None,
    ) -> None: ...
    @property
    def live(self) -> list[Any]: ...
