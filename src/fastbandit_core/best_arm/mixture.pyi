from fastbandit_core.best_arm.evidence import Evidence

class Mixture:
    def __init__(self, evidence: Evidence, sign: float) -> None: ...
