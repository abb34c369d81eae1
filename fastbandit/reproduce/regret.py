"""Every regret agent on a ladder of ten arms, and on click rates."""

from typing import Any

import numpy as np

import fastbandit as fb
from fastbandit.reproduce import Options, Report

INSTANCES = {
    "Means 0.09, 0.18, ..., 0.9": 0.9 * np.arange(1, 11) / 10,
    "Means 0.01, 0.015, ..., 0.055": 0.01 + 0.005 * np.arange(10),
}
AGENTS = "ThompsonSampling KLUCB BayesUCB MOSS UCB EpsilonGreedy Softmax EXP3 Greedy"


def run(options: Options) -> Report:
    horizon, runs = (1000, 10) if options.quick else (10_000, 500)
    agents = {name: getattr(fb, name)(10) for name in AGENTS.split()}
    tables = {
        title: fb.compare(
            agents, fb.BernoulliBandit(means), horizon, runs, options.seed, options.n_jobs
        )
        for title, means in INSTANCES.items()
    }

    def draw(figure: Any) -> None:
        figure.set_size_inches(11, 4.5)
        for ax, (title, table) in zip(figure.subplots(1, 2), tables.items(), strict=True):
            table.plot(ax).set(title=title, yscale="log", ylim=(5, None))
        figure.axes[0].get_legend().remove()

    return Report(dict(tables), draw)
