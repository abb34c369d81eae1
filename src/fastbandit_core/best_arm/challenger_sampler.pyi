from fastbandit_core.base.state import Stateful
from fastbandit_core.models.posterior import Posterior

class ChallengerSampler(Stateful):
    def __init__(self, posterior: Posterior, sign: float) -> None: ...
