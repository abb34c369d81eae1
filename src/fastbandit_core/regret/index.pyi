import numpy as np
from numpy.typing import NDArray

from fastbandit_core.finite.agent import FiniteAgent

class IndexPolicy(FiniteAgent):
    def scores(self) -> NDArray[np.float64]: ...
