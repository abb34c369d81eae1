from fastbandit_core.models.posterior import Posterior
from fastbandit_core.state import Part

class Evidence(Part):
    def __init__(self, posterior: Posterior) -> None: ...
