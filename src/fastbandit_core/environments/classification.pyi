from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastbandit_core.environment import Environment

class ClassificationBandit(Environment):
    @property
    def features(self) -> NDArray[np.float64]: ...
    @property
    def classes(self) -> NDArray[Any]: ...
