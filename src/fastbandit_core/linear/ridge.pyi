from typing import Any

from fastbandit_core.linear.posterior import LinearPosterior

MAX_DIM: int

class RidgePosterior(LinearPosterior):
    def __init__(self, settings: dict[str, Any], *, prior_fraction: float = 0.25) -> None: ...
