"""Ensemble++ against ensemble sampling and exact Thompson sampling, by number of particles."""

from typing import Any

import numpy as np

import fastbandit as fb
from fastbandit import plots
from fastbandit.experiments.results import standard_error
from fastbandit.reproduce import Options, Report, _ensemble
from fastbandit.table import Table

LAWS = {
    "gaussian": {},
    "sphere": {"index": "sphere"},
    "cube": {"index": "cube"},
    "sparse": {"index": "sparse"},
    "coordinate (ES)": {"index": "coordinate"},
    "both coordinate": {"index": "coordinate", "perturbation": "coordinate"},
}
MAIN = ["gaussian", "coordinate (ES)"]


def shown(regrets: Any) -> str:
    return f"{regrets.mean():.0f} ± {standard_error(regrets):.0f}"


def run(options: Options) -> Report:
    runs, many = (4, 300) if options.quick else (200, 10_000)
    problems = {
        f"{many:,} options, d = 50": (_ensemble.finite(50, many), [8, 16, 32], MAIN),
        "The same, within ±1/√d": (_ensemble.finite(50, many, 50**-0.5), [8, 16, 32], MAIN),
        "100 options, d = 10": (_ensemble.finite(10, 100), [2, 4, 8, 64, 512], list(LAWS)),
        "Unit sphere, d = 10": (fb.SphereBandit(10, theta_variance=10), [2, 8, 16, 64], MAIN),
    }
    tables, curves = {}, {}
    for title, (env, sizes, names) in problems.items():
        exact = _ensemble.regrets(env, runs, options)
        found = {
            name: [_ensemble.regrets(env, runs, options, size, **LAWS[name]) for size in sizes]
            for name in names
        }
        columns = {name: [shown(regrets) for regrets in rows] for name, rows in found.items()}
        note = f"Exact Thompson sampling: {shown(exact)}. Mean regret of {runs} runs, by index law."
        tables[title] = Table({"particles": sizes, **columns}, [note])
        curves[title] = sizes, exact.mean(), found

    def draw(figure: Any) -> None:
        figure.set_size_inches(10, 7.5)
        for ax, (title, (sizes, exact, found)) in zip(
            figure.subplots(2, 2).flat, curves.items(), strict=True
        ):
            plots.axes(ax, "particles", "regret after 1,000 rounds").set_title(title)
            ax.axhline(exact, color="black", linestyle=":", label="exact")
            for name in sorted(found, key=lambda name: name not in MAIN):
                rows = np.array(found[name])
                plots.band(ax, sizes, rows.mean(axis=1), standard_error(rows.T), name)
            ax.set_xscale("log")
            ax.set_xticks(sizes, sizes)
            ax.minorticks_off()

    return Report(tables, draw)
