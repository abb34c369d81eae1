import numpy as np
from numpy.typing import NDArray

def sole_winners(scores: NDArray[np.float32]) -> NDArray[np.int64] | None: ...
