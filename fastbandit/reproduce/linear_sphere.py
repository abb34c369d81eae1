"""Twenty random unit vectors as linear arms, in 6 to 20 dimensions, at delta 0.01."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import fastbandit as fb
from fastbandit._typing import Floats
from fastbandit.reproduce import Options, Report
from fastbandit.reproduce._linear_best_arm import PAPER, RULES, sphere, table
from fastbandit_core.linear_best_arm.stopping import mixture_constant

DIMS = (6, 8, 10, 12, 20)
NAMES = ("LinearT3C", "LinGapE", "LinGame", "LinGameC", "XYStatic", "uniform")
DELTA = 0.01


class FitAlone:
    """LinearT3C without the test of pairs, so that the fit's test has all of delta."""

    def __init__(self, features: Floats) -> None:
        self.agent, self.done = fb.LinearT3C(features, stopping=None), False
        self.constant = self.level = mixture_constant(DELTA, features.shape[1])

    def select(self) -> Any:
        return self.agent.select()

    def update(self, arm: int, reward: float) -> None:
        self.agent.update(arm, reward)
        _, statistic, _, _, unseen = self.agent._progress()
        if not unseen and statistic > self.level:
            self.level = self.constant + self.agent._fitted()[2] / 2
            self.done = statistic > self.level

    def recommend(self) -> Any:
        return self.agent.recommend()


def run(options: Options) -> Report:
    instances, runs, dims = (1, 1, DIMS[3:]) if options.quick else (5, 20, DIMS)
    worlds = {dim: [sphere(dim, options.seed + i) for i in range(instances)] for dim in dims}

    def compare(makers: dict[str, Callable[[Floats], Any]]) -> fb.Table:
        rows = []
        for name, make in makers.items():
            row: dict[str, Any] = {"rule": name}
            wrong = 0
            for dim, cases in worlds.items():
                found = [
                    fb.identify(
                        make(x), fb.LinearBandit(x, theta), runs, options.seed, options.n_jobs
                    )
                    for x, theta in cases
                ]
                row[f"d = {dim}"] = np.mean([result.samples for result in found])
                wrong += sum(int((~result.correct).sum()) for result in found)
            rows.append({**row, "wrong": wrong})
        return table(rows, [f"Each cell is the mean of {instances} instances of {runs} runs."])

    panels = {
        title: compare({name: partial(RULES[name], delta=DELTA, **settings) for name in NAMES})
        for title, settings in [("Heuristic threshold, ridge 1", PAPER), ("Default threshold", {})]
    }
    others = compare(
        {
            "theorem": partial(fb.LinearT3C, delta=DELTA, stopping="theorem", theta_bound=1),
            "the fit's test alone": FitAlone,
            "T3C, without features": lambda x: fb.T3C(len(x), fb.Gaussian(1.0), DELTA),
        }
    )

    def draw(figure: Any) -> None:
        figure.set_size_inches(10, 4)
        axes = figure.subplots(1, 2, sharey=True)
        for ax, (title, found) in zip(axes, panels.items(), strict=True):
            ax.plot(dims, [found[f"d = {dim}"] for dim in dims], "o-", label=NAMES)
            ax.set(title=title, xlabel="dimension", xticks=dims, yscale="log")
        axes[0].set_ylabel("mean samples")
        axes[0].legend()

    return Report({**panels, "Other proved rules, beside LinearT3C": others}, draw)
