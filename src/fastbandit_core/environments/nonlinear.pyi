import numpy as np
from numpy.typing import NDArray

from fastbandit_core.environment import Environment

class PoolBandit(Environment):
    @property
    def features(self) -> NDArray[np.float64]: ...

class QuadraticBandit(PoolBandit):
    @property
    def matrix(self) -> NDArray[np.float64]: ...

class NetworkBandit(PoolBandit):
    @property
    def layers(self) -> list[tuple[NDArray[np.float64], NDArray[np.float64]]]: ...
