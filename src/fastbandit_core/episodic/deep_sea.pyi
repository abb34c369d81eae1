from typing import Any, SupportsIndex

import numpy as np
from numpy.typing import NDArray

from fastbandit_core.base.component import Component
from fastbandit_core.rng import _Seed

MAX_SIZE: int

class DeepSea(Component):
    def reset(  # type: ignore[override]
        self, seed: _Seed = None, options: object = None
    ) -> tuple[Any, dict[str, Any]]: ...
    def step(self, action: SupportsIndex) -> tuple[Any, float, bool, bool, dict[str, Any]]: ...
    @property
    def n_states(self) -> int: ...
    @property
    def n_actions(self) -> int: ...
    @property
    def mapping(self) -> NDArray[np.int64]: ...
    @property
    def episodes(self) -> int: ...
    @property
    def bad_episodes(self) -> int: ...
    @property
    def treasures(self) -> int: ...
