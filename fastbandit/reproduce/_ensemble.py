"""The Ensemble++ paper's linear problems, on which agents know the noise and the prior."""

from typing import Any

import fastbandit as fb
from fastbandit.reproduce import Options

HORIZON = 1000
KNOWN: dict[str, Any] = {"sigma": 1, "prior_variance": 10}


def finite(dim: int, n_arms: int, box: float = 5**-0.5) -> fb.LinearBandit:
    return fb.LinearBandit.random(dim, n_arms, theta_variance=10, box=box)


def regrets(env: Any, runs: int, options: Options, particles: int = 0, **laws: Any) -> Any:
    """Each run's regret under Ensemble++, or with no particles, exact Thompson sampling."""
    dim = len(env.theta)
    agent = (
        fb.EnsemblePlusPlus(dim, particles, **KNOWN, **laws)
        if particles
        else fb.LinearTS(dim, **KNOWN)
    )
    return fb.simulate(agent, env, HORIZON, runs, options.seed, options.n_jobs).regret
