import numpy as np
from numpy.typing import NDArray

def order_of(X: NDArray[np.float64], rewards: NDArray[np.float64]) -> NDArray[np.intp]: ...
