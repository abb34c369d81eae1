import numpy as np
from numpy.typing import NDArray

from fastbandit_core.best_arm.evidence import Evidence
from fastbandit_core.state import Part

class Allocation(Part):
    def __init__(self, evidence: Evidence, n_arms: int, sign: float, shift: float) -> None: ...
    def for_means(
        self, means: NDArray[np.float64], variances: NDArray[np.float64], beta: float
    ) -> tuple[NDArray[np.float64], float]: ...
