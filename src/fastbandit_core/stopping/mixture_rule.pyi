from fastbandit_core.stopping.glr import ArmGLR
from fastbandit_core.stopping.mixture import MixtureMartingale
from fastbandit_core.stopping.rule import StoppingRule

class MixtureRule(StoppingRule):
    def __init__(self, standings: ArmGLR, delta: float, mixture: MixtureMartingale) -> None: ...
