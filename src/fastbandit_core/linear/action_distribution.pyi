from collections.abc import Callable, Iterable
from typing import Any

from numpy.typing import NDArray

class ActionDistribution: ...

class SampledDistribution(ActionDistribution):
    def __init__(
        self, n: int, sample: Callable[[int], Iterable[NDArray[Any]]], draws: int
    ) -> None: ...
    def decision(self) -> tuple[int, float]: ...
