from fastbandit_core.models.posterior import Posterior

class BetaPosterior(Posterior):
    def __init__(
        self,
        n_arms: int,
        prior_a: object,
        prior_b: object,
        low: float,
        high: float,
        clip: bool,
        advice: str,
    ) -> None: ...
