from typing import overload

import numpy as np
from numpy.typing import NDArray

class Scaler:
    state: NDArray[np.float64]
    mean: NDArray[np.float64]
    scale: NDArray[np.float64]
    def __init__(self, width: int) -> None: ...
    def add(self, row: NDArray[np.float64], count: float) -> None: ...
    @overload
    def apply(self, rows: NDArray[np.float64]) -> NDArray[np.float32]: ...
    @overload
    def apply(
        self, rows: NDArray[np.float64], wanted: NDArray[np.int64], largest: float
    ) -> NDArray[np.float32] | None: ...
