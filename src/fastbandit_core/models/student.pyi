from fastbandit_core.models.posterior import Posterior

class StudentPosterior(Posterior):
    def __init__(self, n_arms: int, prior_mean: object, prior_variance: object) -> None: ...
