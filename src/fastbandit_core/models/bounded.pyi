from typing import Any

from fastbandit_core.models.beta import BetaPosterior

class BoundedPosterior(BetaPosterior):
    def __init__(self, plain: BetaPosterior, alpha: Any, beta: Any) -> None: ...
