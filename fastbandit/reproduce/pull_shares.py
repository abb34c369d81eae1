"""The shares of the pulls under TTTS and T3C tend to the optimal weights."""

from typing import Any

import numpy as np

import fastbandit as fb
from fastbandit import plots
from fastbandit.reproduce import Options, Report
from fastbandit.reproduce._best_arm import INSTANCES

RULES: dict[str, tuple[Any, float | None]] = {
    "TTTS, beta = 1/2": (fb.TTTS, 0.5),
    "T3C, adaptive beta": (fb.T3C, None),
}


def run(options: Options) -> Report:
    horizon, runs = (3000, 3) if options.quick else (100_000, 40)
    times = np.unique(np.geomspace(10, horizon, 30).astype(int))
    tables, curves = {}, {}
    for instance in ("Gaussian mu1", "Bernoulli mu1"):
        model, env = INSTANCES[instance]
        arms = range(len(env.means))
        columns = {"arm": arms, "mean": env.means}
        for name, (rule, beta) in RULES.items():
            agent = rule(len(arms), model, stopping=None, beta=beta or "adaptive")
            pulled: Any = fb.simulate(
                agent, env, horizon, runs, options.seed, options.n_jobs, trace=True
            ).arms
            shares = np.array(
                [np.equal(pulled, arm).mean(0).cumsum()[times - 1] / times for arm in arms]
            )
            weights = fb.optimal_allocation(env.means, model, beta).weights
            columns |= {
                name: shares[:, -1].round(3),
                f"its limit ({rule.__name__})": weights.round(3),
            }
            curves[f"{instance}: {name}"] = shares, weights
        tables[instance] = fb.Table(columns, [f"Mean of {runs} runs of {horizon:,} rounds."])

    def draw(figure: Any) -> None:
        figure.set_size_inches(10, 7)
        for ax, (title, curve) in zip(figure.subplots(2, 2).flat, curves.items(), strict=True):
            plots.axes(ax, "round", "share of the pulls (dotted: optimal)").set_title(title)
            for arm, (share, weight) in enumerate(zip(*curve, strict=True)):
                (line,) = ax.semilogx(times, share, label=f"arm {arm}")
                ax.axhline(weight, color=line.get_color(), ls=":")
        figure.legend(*ax.get_legend_handles_labels(), loc="outside upper center", ncols=5)

    return Report(tables, draw)
