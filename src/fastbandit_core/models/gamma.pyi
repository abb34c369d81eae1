from fastbandit_core.models.posterior import Posterior

class GammaPosterior(Posterior):
    def __init__(self, n_arms: int, prior_shape: object, prior_rate: object) -> None: ...
