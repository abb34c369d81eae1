from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastbandit_core.finite.agent import FiniteAgent

def rearrange(
    agent: FiniteAgent, plan: Callable[[], tuple[dict[str, Any], NDArray[np.int64]]]
) -> None: ...
