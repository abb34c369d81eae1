from typing import SupportsFloat, SupportsIndex

import numpy as np
from numpy.typing import NDArray

from fastbandit_core.base.component import Component

class TabularHyperAgent(Component):
    def select(self, state: SupportsIndex) -> int: ...
    def update(
        self,
        state: SupportsIndex,
        action: SupportsIndex,
        reward: SupportsFloat,
        next_state: SupportsIndex,
        terminated: bool,
        truncated: bool = False,
    ) -> None: ...
    def new_episode(self) -> None: ...
    def values(self) -> NDArray[np.float64]: ...
    @property
    def counts(self) -> NDArray[np.int64]: ...
    @property
    def spread(self) -> NDArray[np.float64]: ...
