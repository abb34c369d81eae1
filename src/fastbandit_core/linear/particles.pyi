import numpy as np
from numpy.typing import NDArray

from fastbandit_core.numerics.stack import Stack

class Particles(Stack):
    def last_draws(self) -> NDArray[np.float64]: ...
