from typing import Any

import numpy as np
from numpy.typing import NDArray

TOGETHER: int

def sole_winners(terms: NDArray[Any], indices: NDArray[Any]) -> NDArray[np.int64] | None: ...
