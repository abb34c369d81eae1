from fastbandit_core.best_arm.mixture import Mixture
from fastbandit_core.best_arm.standings import ArmStandings
from fastbandit_core.best_arm.stopping import Stopping

class MixtureRule(Stopping):
    def __init__(self, standings: ArmStandings, delta: float, mixture: Mixture) -> None: ...
