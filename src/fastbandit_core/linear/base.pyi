from typing import Protocol, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastbandit_core.agent import Agent

class _Sparse(Protocol):
    def tocsr(self) -> object: ...

_Features: TypeAlias = ArrayLike | _Sparse

class FeatureAgent(Agent):
    def _ordered(self, features: _Features) -> NDArray[np.float64]: ...
