"""The default's samples over those of the published proved method, on random instances."""

from typing import Any

import numpy as np

import fastbandit as fb
from fastbandit import plots
from fastbandit.reproduce import Options, Report

SIZES = (2, 3, 5, 10, 30, 100)
DELTAS = (0.1, 0.01, 0.001)


def run(options: Options) -> Report:
    rng, model = np.random.default_rng(options.seed), fb.Gaussian(1.0)
    instances, runs = (1, 3) if options.quick else (6, 100)

    def ratio(n_arms: int, delta: float) -> float:
        gap = 0.2 * 5 ** rng.random()
        env = fb.GaussianBandit([gap, 0, *-gap * rng.uniform(0, 3, n_arms - 2)])
        ours, theirs = (
            fb.identify(agent, env, runs, rng, options.n_jobs).samples.mean()
            for agent in (
                fb.T3C(n_arms, model, delta),
                fb.T3C(n_arms, model, delta, stopping="theorem", beta=0.5),
            )
        )
        return float(ours / theirs)

    ratios = np.array([[[ratio(k, d) for _ in range(instances)] for k in SIZES] for d in DELTAS])
    means = {f"delta = {d}": row.mean(1).round(2) for d, row in zip(DELTAS, ratios, strict=True)}
    note = (
        f"Each is the mean over {instances} instances of {runs} runs; the largest single ratio is "
        f"{ratios.max():.2f}. Top gaps are 0.2 to 1 sigma."
    )

    def draw(figure: Any) -> None:
        ax = plots.axes(figure.subplots(), "arms", "samples, default over published")
        for name, values in means.items():
            ax.semilogx(SIZES, values, "o-", label=name)
        ax.set_ylim(0, 1)
        ax.legend(frameon=False)

    title = "T3C's defaults over T3C with beta = 1/2 and the theorem's threshold"
    return Report({title: fb.Table({"arms": SIZES, **means}, [note])}, draw)
