"""What Ensemble++ loses by keeping no covariance: regret under the particle gain."""

from typing import Any

import fastbandit as fb
from fastbandit import plots
from fastbandit.reproduce import Options, Report
from fastbandit.table import Table


def run(options: Options) -> Report:
    runs, dims = (4, [10, 20]) if options.quick else (500, [10, 20, 30, 50])
    tables, found = {}, {}
    settings: dict[str, dict[str, Any]] = {
        "Noise and prior given": {"sigma": 1, "prior_variance": 1},
        "Noise and prior learned": {},
    }
    for title, known in settings.items():
        means: dict[str, list[Any]] = {}
        for dim in dims:
            agents = {
                "LinearTS": fb.LinearTS(dim, **known),
                "exact gain": fb.EnsemblePlusPlus(dim, **known),
                "particle gain": fb.EnsemblePlusPlus(dim, gain="particles", **known),
                "particle gain, M = 16": fb.EnsemblePlusPlus(dim, 16, "particles", **known),
            }
            env = fb.LinearBandit.random(dim, 100)
            table = fb.compare(agents, env, 2000, runs, options.seed, options.n_jobs)
            for name, *row in zip(agents, table["regret"], table["standard error"], strict=True):
                means.setdefault(name, []).append(row)
        columns = {name: [f"{m:.0f} ± {e:.0f}" for m, e in rows] for name, rows in means.items()}
        note = f"Mean regret of {runs} runs of 2,000 rounds, with 100 options."
        tables[title], found[title] = Table({"d": dims, **columns}, [note]), means

    def draw(figure: Any) -> None:
        figure.set_size_inches(10, 4)
        for ax, title in zip(figure.subplots(1, 2, sharey=True), found, strict=True):
            plots.axes(ax, "dimension", "regret").set_title(title)
            for name, rows in found[title].items():
                ax.errorbar(dims, *zip(*rows, strict=True), marker="o", label=name)
        ax.legend(frameon=False)

    return Report(tables, draw)
