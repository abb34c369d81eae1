from fastbandit_core.state import Part

class Posterior(Part):
    def __init__(self, n_arms: int) -> None: ...
