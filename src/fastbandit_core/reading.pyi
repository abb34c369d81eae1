import numpy as np
from numpy.typing import NDArray

ANY_ROWS: int
SOME_ROWS: int

class FeatureReader:
    def __init__(self, dim: int, largest: float) -> None: ...
    @property
    def state(self) -> NDArray[np.int64]: ...
    def read(self, name: str, value: object, n: int) -> NDArray[np.float64]: ...
