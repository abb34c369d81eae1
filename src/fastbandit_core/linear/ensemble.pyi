import numpy as np
from numpy.typing import NDArray

from fastbandit_core.linear.agent import LinearAgent

class EnsemblePlusPlus(LinearAgent):
    @property
    def factor(self) -> NDArray[np.float64]: ...
    @property
    def _last_draws(self) -> NDArray[np.float64]: ...
