"""As delta falls, T3C's samples / ln(1 / delta) approach the lower bound T*."""

from typing import Any

import numpy as np

import fastbandit as fb
from fastbandit import plots
from fastbandit.reproduce import Options, Report
from fastbandit.reproduce._best_arm import INSTANCES

DELTAS = np.array([1e-1, 1e-2, 1e-4, 1e-8, 1e-16, 1e-32, 1e-64, 1e-128])
SETTINGS: dict[str, dict[str, Any]] = {
    "default": {},
    "theorem, beta = 1/2": {"stopping": "theorem", "beta": 0.5},
}


def run(options: Options) -> Report:
    runs, tables = 2 if options.quick else 100, {}
    for instance in ("Gaussian mu1", "Bernoulli mu1"):
        model, env = INSTANCES[instance]
        columns = {"delta": DELTAS}
        for name, setting in SETTINGS.items():
            agents = [fb.T3C(len(env.means), model, delta, **setting) for delta in DELTAS]
            results = [
                fb.identify(agent, env, runs, options.seed, options.n_jobs) for agent in agents
            ]
            columns[name] = [result.samples.mean() for result in results] / -np.log(DELTAS)
        plan = fb.optimal_allocation(env.means, model)
        columns["lower bound"] = [plan.lower_bound(delta) for delta in DELTAS] / -np.log(DELTAS)
        tables[f"{instance}: samples / ln(1 / delta)"] = fb.Table(columns, [f"{runs} runs each."])

    def draw(figure: Any) -> None:
        figure.set_size_inches(10, 4)
        for ax, (title, table) in zip(figure.subplots(1, 2), tables.items(), strict=True):
            plots.axes(ax, "ln(1 / delta)", "samples / ln(1 / delta)").set_title(
                title.split(":")[0]
            )
            for name in (*SETTINGS, "lower bound"):
                ax.semilogx(-np.log(DELTAS), table[name], "o-", label=name)
            ax.set_ylim(bottom=0)
            ax.legend(frameon=False)

    return Report(tables, draw)
