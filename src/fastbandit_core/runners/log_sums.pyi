import numpy as np
from numpy.typing import NDArray

_Tail = tuple[float, float, float, float]

class Sums:
    centre: float
    scale: float
    least_weight: float
    greatest_weight: float
    least_reward: float
    greatest_reward: float
    n: int
    weighted: tuple[list[float], list[float], list[float]]
    plain: list[float]
    robust: list[float]
    reward_tails: tuple[_Tail, _Tail]
    residual_tails: tuple[_Tail, _Tail]
    def __init__(self, centre: float, scale: float) -> None: ...
    def add(
        self,
        weights: NDArray[np.float64],
        rewards: NDArray[np.float64],
        predicted: NDArray[np.float64],
        expected: NDArray[np.float64],
    ) -> None: ...

def fold_totals(
    arms: NDArray[np.int64], rewards: NDArray[np.float64], n_arms: int, n_folds: int
) -> NDArray[np.float64]: ...
