import numpy as np
from numpy.typing import NDArray

from fastbandit_core.best_arm.agent import BestArmAgent

def intervals(agent: BestArmAgent, delta: float, base: int = -1) -> NDArray[np.float64]: ...
