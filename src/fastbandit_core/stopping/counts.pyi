from fastbandit_core.models.posterior import Posterior
from fastbandit_core.stopping.likelihood import Likelihood

class CountLikelihood(Likelihood):
    def __init__(self, posterior: Posterior, coin: bool) -> None: ...
