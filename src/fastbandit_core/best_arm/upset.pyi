from fastbandit_core.models.posterior import Posterior
from fastbandit_core.state import Part

class Upset(Part):
    def __init__(self, posterior: Posterior, sign: float) -> None: ...
