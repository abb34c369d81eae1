import numpy as np
from numpy.typing import NDArray

FLOOR: float

class Shares:
    array: NDArray[np.float64]
    def set(self, values: NDArray[np.float64]) -> None: ...

class Rounds:
    weights: Shares
    stress: Shares
    value: float
    bound: float
    best: NDArray[np.float64]
    def __init__(
        self, rows: NDArray[np.float64], directions: NDArray[np.float64] | None
    ) -> None: ...
    def play(self, n: int, tolerance: float) -> bool: ...
