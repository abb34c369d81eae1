from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

class Geometry(NamedTuple):
    rows: NDArray[np.float64]
    root: NDArray[np.float64]
    n_distinct: int

def read_features(features: Any) -> NDArray[np.float64]: ...
def geometry(
    features: NDArray[np.float64], ridge: float = 0.0, rank: int | None = None
) -> Geometry: ...
