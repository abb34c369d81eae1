"""PerArm with default settings, on scikit-learn's raw data sets as bandits."""

from typing import Any

import fastbandit as fb
from fastbandit import plots
from fastbandit.experiments.results import standard_error
from fastbandit.extras import require
from fastbandit.reproduce import Options, Report
from fastbandit.table import Table

ROUNDS = {"digits": 1797, "wine": 569, "breast_cancer": 569}
AGENTS = [fb.LinearTS, fb.LinUCB, fb.LogisticTS]


def run(options: Options) -> Report:
    datasets, runs = require("sklearn.datasets", "sklearn"), 2 if options.quick else 200
    shares: dict[str, list[Any]] = {cls.__name__: [] for cls in AGENTS}
    for name, rounds in ROUNDS.items():
        X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
        env = fb.ClassificationBandit(X, y)
        for cls in AGENTS:
            agent = fb.PerArm(cls(X.shape[1]), env.n_arms)
            found = fb.simulate(agent, env, rounds, runs, options.seed, options.n_jobs)
            shares[cls.__name__].append(100 * found.reward / rounds)
    columns = {
        name: [f"{found.mean():.1f} ± {standard_error(found):.1f}" for found in rows]
        for name, rows in shares.items()
    }
    low = (shares["LinearTS"][0] < 80).mean()
    note = f"Means of {runs} runs. On digits, {low:.0%} of LinearTS's runs are under 80%."
    table = Table({"data": [*ROUNDS], "rounds": [*ROUNDS.values()], **columns}, [note])

    def draw(figure: Any) -> None:
        ax = plots.axes(figure.subplots(), "right choices on digits (%)", "runs")
        for name, rows in shares.items():
            ax.hist(rows[0], range(60, 90), histtype="step", label=name)
        ax.legend(frameon=False, loc="upper left")

    return Report({"Right choices (%)": table}, draw)
