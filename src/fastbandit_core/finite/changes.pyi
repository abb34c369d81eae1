from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastbandit_core.finite.agent import FiniteAgent

def rearrange(agent: FiniteAgent, plan: Callable[[], tuple[dict[str, Any], list[int]]]) -> None: ...
def absorb(
    agent: FiniteAgent,
    arms: NDArray[np.int64],
    counts: NDArray[np.int64],
    totals: NDArray[np.float64],
    spreads: NDArray[np.float64],
) -> None: ...
def statistics(
    agent: FiniteAgent,
) -> tuple[NDArray[np.int64], NDArray[np.float64], NDArray[np.float64]]: ...
def reward_range(agent: FiniteAgent) -> tuple[float, float]: ...
