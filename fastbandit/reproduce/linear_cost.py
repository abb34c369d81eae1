"""The cost of a step against the dimension, beside a Cholesky factorisation each round."""

import time
from functools import partial
from typing import Any

import numpy as np

import fastbandit as fb
from fastbandit import plots
from fastbandit.reproduce import Options, Report
from fastbandit.table import Table


class Cholesky:
    """Thompson sampling as it is usually written."""

    def __init__(self, dim: int, sigma: float, prior_variance: float) -> None:
        self.mean, self.covariance = np.zeros(dim), prior_variance * np.eye(dim)
        self.noise, self.rng = sigma**2, np.random.default_rng(0)

    def select(self, features: Any) -> Any:
        deviation = np.linalg.cholesky(self.covariance) @ self.rng.standard_normal(len(self.mean))
        return (features @ (self.mean + deviation)).argmax()

    def update(self, x: Any, reward: float) -> None:
        v = self.covariance @ x
        gain = v / (self.noise + x @ v)
        self.mean += gain * (reward - x @ self.mean)
        self.covariance -= gain[:, None] * v


AGENTS: dict[str, Any] = {
    "NumPy, Cholesky": Cholesky,
    "LinearTS": fb.LinearTS,
    "Ensemble++": partial(fb.EnsemblePlusPlus, particles=32),
    "particle gain": partial(fb.EnsemblePlusPlus, particles=32, gain="particles"),
}


def microseconds(make: Any, dim: int, seconds: float, seed: int) -> float:
    agent = make(dim, sigma=1, prior_variance=1)
    env = fb.LinearBandit.random(dim, 100, seed=seed)
    features, best, end = env.features, np.inf, time.perf_counter() + seconds
    while (start := time.perf_counter()) < end or best == np.inf:
        for _ in range(10):
            arm = agent.select(features)
            agent.update(features[arm], env.pull(arm))
        best = min(best, time.perf_counter() - start)
    return best / 10 * 1e6


def run(options: Options) -> Report:
    dims = [10, 50] if options.quick else [10, 20, 50, 100, 200, 500, 1000]
    seconds = 0.01 if options.quick else 0.1
    times = {
        name: [microseconds(make, dim, seconds, options.seed) for dim in dims]
        for name, make in AGENTS.items()
    }
    note = "Stepped from Python, with 100 options and 32 particles; the best of many timings."

    def draw(figure: Any) -> None:
        ax = plots.axes(figure.subplots(), "dimension", "microseconds a step")
        for name, values in times.items():
            ax.loglog(dims, values, "o-", label=name)
        ax.legend(frameon=False)

    return Report({"Microseconds a step": Table({"d": dims, **times}, [note])}, draw)
