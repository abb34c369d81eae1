from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

_Generator: TypeAlias = np.random.Generator | np.random.BitGenerator | np.random.RandomState
_Seed: TypeAlias = int | np.random.SeedSequence | _Generator | None

def seed_key(seed: _Seed) -> NDArray[np.uint64]: ...
def sample(kind: str, n: int, seed: _Seed, a: float = 1, b: float = 1) -> NDArray[np.float64]: ...
