import numpy as np
from numpy.typing import NDArray

from fastbandit_core.linear.posterior import LinearPosterior

class ParticlePosterior(LinearPosterior):
    def factor(self) -> NDArray[np.float64]: ...
    def last_draws(self) -> NDArray[np.float64]: ...
