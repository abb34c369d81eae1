from fastbandit_core.base.state import Stateful
from fastbandit_core.models.posterior import Posterior

class Likelihood(Stateful):
    def __init__(self, posterior: Posterior) -> None: ...
