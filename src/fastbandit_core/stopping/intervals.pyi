import numpy as np
from numpy.typing import NDArray

from fastbandit_core.stopping.mixture import MixtureMartingale

def confidence_sequence(
    mixture: MixtureMartingale, delta: float, base: int = -1
) -> NDArray[np.float64]: ...
