import numpy as np
from numpy.typing import NDArray

from fastbandit_core.base.state import Stateful

class Particles(Stateful):
    def last_draws(self) -> NDArray[np.float64]: ...
