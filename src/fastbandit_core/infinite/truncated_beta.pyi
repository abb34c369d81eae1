from fastbandit_core.models.posterior import Posterior

class TruncatedBetaPosterior(Posterior):
    def __init__(self, n_arms: int, cap: float) -> None: ...
