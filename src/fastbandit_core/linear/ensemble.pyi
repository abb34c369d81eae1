import numpy as np
from numpy.typing import NDArray

from fastbandit_core.linear.ridge import RidgePosterior

class EnsemblePosterior(RidgePosterior):
    def factor(self) -> NDArray[np.float64]: ...
    def last_draws(self) -> NDArray[np.float64]: ...
