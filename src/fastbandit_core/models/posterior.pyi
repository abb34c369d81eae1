from fastbandit_core.base.state import Stateful

class Posterior(Stateful):
    def __init__(self, n_arms: int) -> None: ...
