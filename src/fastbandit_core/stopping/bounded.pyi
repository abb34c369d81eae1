from typing import Any

from fastbandit_core.models.beta import BetaPosterior
from fastbandit_core.stopping.likelihood import Likelihood

class BoundedPosterior(BetaPosterior):
    def __init__(self, plain: BetaPosterior, alpha: Any, beta: Any) -> None: ...

class BoundedLikelihood(Likelihood): ...
