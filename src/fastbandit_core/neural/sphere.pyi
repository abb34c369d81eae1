from typing import Any

import numpy as np
from numpy.typing import NDArray

def points(
    rng: np.random.Generator, shape: tuple[int, ...], radius: float = 1
) -> NDArray[np.float64]: ...
def indices(
    rng: np.random.Generator, shape: tuple[int, ...], radius: float = 1
) -> NDArray[Any]: ...
