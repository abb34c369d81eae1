"""How often T3C stops on the wrong arm when the best two are all but equal."""

from typing import Any

import numpy as np

import fastbandit as fb
from fastbandit import plots
from fastbandit.reproduce import Options, Report

DELTA = 0.1
TINY = 1e-9
UNIT = fb.Gaussian(1.0)
INSTANCES: dict[str, tuple[fb.Model, Any]] = {
    "Gaussian": (UNIT, fb.GaussianBandit([0, TINY])),
    "Gaussian near 1e9": (UNIT, fb.GaussianBandit([1e9, 1e9 + 1e-4])),
    "Gaussian, K = 10": (UNIT, fb.GaussianBandit([*[0] * 9, TINY])),
    "Gaussian, K = 1,000": (UNIT, fb.GaussianBandit([*[-8] * 998, 0, TINY])),
    "unknown noise": (fb.Gaussian(), fb.GaussianBandit([0, TINY])),
    "unknown noise, 1,000 to 1": (fb.Gaussian(), fb.GaussianBandit([0, TINY], [1e-3, 1])),
    "Bernoulli": (fb.Bernoulli(), fb.BernoulliBandit([0.5, 0.5 + TINY])),
    "Bernoulli at 0.2%": (fb.Bernoulli(), fb.BernoulliBandit([0.002, 0.002 + TINY])),
    "Bounded at 10%": (fb.Bounded(0, 1), fb.BernoulliBandit([0.1, 0.1 + TINY])),
}


def run(options: Options) -> Report:
    runs, steps = (10, 2000) if options.quick else (1000, 5000)

    def wrong(model: fb.Model, env: Any, stopping: Any) -> float:
        agent = fb.T3C(len(env.means), model, DELTA, stopping=stopping)
        count = runs // 10 if len(env.means) > 100 else runs
        result = fb.identify(agent, env, count, options.seed, options.n_jobs, steps)
        return float(np.mean(result.stopped & ~result.correct))

    rates = {
        stopping: [wrong(*instance, stopping) for instance in INSTANCES.values()]
        for stopping in ("mixture", "heuristic")
    }
    note = f"{runs:,} runs of {steps:,} steps; a tenth as many runs at K = 1,000."
    table = fb.Table({"instance": list(INSTANCES), **rates}, [note])

    def draw(figure: Any) -> None:
        ax = plots.axes(figure.subplots(), "share of runs that stop on a wrong arm", "")
        for stopping, values in rates.items():
            ax.plot(values, list(INSTANCES), "o", label=stopping)
        ax.axvline(DELTA, color="black", ls=":", label="delta")
        ax.invert_yaxis()
        ax.legend()

    return Report({f"Wrong verdicts at delta = {DELTA}": table}, draw)
