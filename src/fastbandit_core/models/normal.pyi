from fastbandit_core.models.posterior import Posterior

class NormalPosterior(Posterior):
    def __init__(
        self, n_arms: int, sigma: float, prior_mean: object, prior_variance: object
    ) -> None: ...
