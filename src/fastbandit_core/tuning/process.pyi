from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

_Floats: TypeAlias = NDArray[np.float64]

class Process: ...

def log_marginal_likelihood(
    unordered: NDArray[np.bool_], scales: _Floats, points: _Floats, scores: _Floats
) -> tuple[float, _Floats]: ...
