"""A prior's parameters, as the posteriors read them."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from fastbandit_core import checks

if TYPE_CHECKING:
    from numpy.typing import NDArray


def per_arm(name: str, value: float | tuple[float, ...], n_arms: int) -> NDArray[np.float64]:
    """An entry for each arm. A number that they all share is held once, with a stride of 0."""
    if isinstance(value, tuple):
        return checks.per_arm(name, value, n_arms)
    return np.ndarray(n_arms, float, np.array(value, float), 0, (0,))
