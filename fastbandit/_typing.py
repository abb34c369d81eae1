"""Names for the types that many signatures share. Import them only under TYPE_CHECKING."""

from collections.abc import Hashable, Iterable
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

_Generator: TypeAlias = np.random.Generator | np.random.BitGenerator | np.random.RandomState
Seed: TypeAlias = int | np.random.SeedSequence | _Generator | None
Arms: TypeAlias = int | Iterable[Hashable]
Floats: TypeAlias = NDArray[np.float64]
Integers: TypeAlias = NDArray[np.int64]
Flags: TypeAlias = NDArray[np.bool_]
