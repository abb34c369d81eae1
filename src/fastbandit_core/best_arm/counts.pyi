from fastbandit_core.best_arm.evidence import Evidence
from fastbandit_core.models.posterior import Posterior

class CountEvidence(Evidence):
    def __init__(self, posterior: Posterior, coin: bool) -> None: ...
