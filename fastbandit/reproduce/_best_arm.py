"""The instances and rules of Shang, de Heide, Kaufmann, Menard and Valko (2020)."""

from typing import Any

import fastbandit as fb

MU1 = (0.5, 0.9, 0.4, 0.45, 0.44999)
MU2 = (1, 0.8, 0.75, 0.7)
DELTA = 0.01
INSTANCES: dict[str, tuple[fb.Model, Any]] = {
    "Gaussian mu1": (fb.Gaussian(1.0), fb.GaussianBandit(MU1)),
    "Gaussian mu2": (fb.Gaussian(1.0), fb.GaussianBandit(MU2)),
    "Bernoulli mu1": (fb.Bernoulli(), fb.BernoulliBandit(MU1)),
    "Bernoulli mu2": (fb.Bernoulli(), fb.BernoulliBandit(MU2)),
}
RULES: dict[str, Any] = {
    "T3C": fb.T3C,
    "TTTS": fb.TTTS,
    "TTEI": fb.TTEI,
    "BestChallenger": fb.BestChallenger,
    "TrackAndStop": fb.TrackAndStop,
    "RoundRobin": fb.RoundRobin,
    "UGapE": fb.UGapE,
}


def agent(rule: str, instance: str, stopping: str = "mixture", published: bool = True) -> Any:
    """With the paper's beta of 1/2 if `published`. None where the rule has no meaning."""
    model, env = INSTANCES[instance]
    if rule == "TTEI" and isinstance(model, fb.Bernoulli):
        return None
    top_two = rule in ("T3C", "TTTS", "TTEI", "BestChallenger")
    options = {"beta": 0.5} if top_two and published else {}
    return RULES[rule](len(env.means), model, DELTA, stopping=stopping, **options)
