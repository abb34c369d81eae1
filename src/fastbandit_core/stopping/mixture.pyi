from fastbandit_core.stopping.likelihood import Likelihood

class MixtureMartingale:
    def __init__(self, likelihood: Likelihood, sign: float) -> None: ...
