from typing import SupportsIndex, TypeAlias

import numpy as np
from numpy.typing import NDArray

_Floats: TypeAlias = NDArray[np.float64]

class NeighbourSampler:
    def __init__(
        self, cells: _Floats, unordered: NDArray[np.bool_], lengths: _Floats, seed: SupportsIndex
    ) -> None: ...
    def near(self, starts: _Floats, n: int, least: float, most: float) -> _Floats: ...
