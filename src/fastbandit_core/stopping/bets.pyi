from collections.abc import Iterable

from numpy.typing import ArrayLike

from fastbandit_core.base.state import Stateful

class PairwiseBets(Stateful):
    def __init__(self, n_arms: int) -> None: ...
    def add_period(self, residuals: Iterable[ArrayLike], live: ArrayLike | None = None) -> bool: ...
    def add_totals(
        self,
        counts: ArrayLike,
        means: ArrayLike,
        m2: ArrayLike,
        least: ArrayLike,
        greatest: ArrayLike,
        live: ArrayLike | None = None,
    ) -> bool: ...
    def log_evidence(self, first: int, second: int, x: float = 0) -> float: ...
    def lift(self, first: int, second: int) -> float: ...
    def interval(self, first: int, second: int, probability: float) -> tuple[float, float]: ...
