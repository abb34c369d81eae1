from typing import SupportsIndex

import numpy as np
from numpy.typing import NDArray

from fastbandit_core.base.component import Component

class Environment(Component):
    @property
    def n_arms(self) -> int: ...
    @property
    def means(self) -> NDArray[np.float64]: ...
    def pull(self, arm: SupportsIndex) -> float: ...
