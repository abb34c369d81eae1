import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastbandit_core.environment import Environment

class LinearRewards(Environment):
    @property
    def theta(self) -> NDArray[np.float64]: ...

class LinearBandit(LinearRewards):
    @property
    def features(self) -> NDArray[np.float64]: ...

class SphereBandit(LinearRewards):
    def pull(self, x: ArrayLike) -> float: ...  # type: ignore[override]
