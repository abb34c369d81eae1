import numpy as np
from numpy.typing import NDArray

from fastbandit_core.agent import Agent

class Player:
    def __init__(
        self,
        agent: Agent,
        n_arms: int,
        contexts: NDArray[np.float64] | None,
        shared: bool,
        seed: object,
    ) -> None: ...
    def choices(self, first: int, n: int, draws: int) -> NDArray[np.int64]: ...
    def replay(
        self, rows: NDArray[np.int64], arms: NDArray[np.int64], rewards: NDArray[np.float64]
    ) -> NDArray[np.int64]: ...
