"""Neural Ensemble++ and its baselines, with defaults, on digits as a bandit (PyTorch)."""

from typing import Any

import numpy as np

import fastbandit as fb
from fastbandit.extras import require
from fastbandit.reproduce import Options, Report
from fastbandit.reproduce._neural import contenders, report, workers


class Blocks:
    """A classification bandit in which each arm's features are the context, in its own block."""

    def __init__(self, env: fb.ClassificationBandit) -> None:
        self.env, self.n_arms = env, env.n_arms

    @property
    def features(self) -> Any:
        return np.kron(np.eye(self.n_arms), self.env.features)

    @property
    def means(self) -> Any:
        return self.env.means

    def pull(self, arm: int) -> float:
        return self.env.pull(arm)


def run(options: Options) -> Report:
    X, y = require("sklearn.datasets", "sklearn").load_digits(return_X_y=True)
    env = Blocks(fb.ClassificationBandit(X, y))
    agents = contenders(lambda cls, **changes: cls(env.features.shape[1], **changes), 16, 1.0)
    horizon, runs = (10, 2) if options.quick else (len(X), 10)
    with workers(options):
        found = fb.compare(agents, env, horizon, runs, options.seed, n_jobs=None)
    return report("Digits: regret is the number of mistakes", found.results)
