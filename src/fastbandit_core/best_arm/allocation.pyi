import numpy as np
from numpy.typing import NDArray

from fastbandit_core.base.state import Stateful
from fastbandit_core.stopping.likelihood import Likelihood

class Allocation(Stateful):
    def __init__(self, likelihood: Likelihood, n_arms: int, sign: float, shift: float) -> None: ...
    def for_means(
        self, means: NDArray[np.float64], variances: NDArray[np.float64], beta: float
    ) -> tuple[NDArray[np.float64], float]: ...
