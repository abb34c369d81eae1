"""D-TTTS and its rivals on four reservoirs of infinitely many arms."""

from itertools import chain, pairwise
from typing import Any

import numpy as np

import fastbandit as fb
from fastbandit import plots
from fastbandit.experiments.results import standard_error
from fastbandit.reproduce import Options, Report

RESERVOIRS = {f"Beta({a}, {b})": (a, b) for a, b in [(1, 1), (3, 1), (1, 3), (0.5, 0.5)]}
BUDGETS = (96, 160, 384, 896)
TABLED = 384


def pulls(max_resource: int) -> int:
    """Hyperband's in all: an arm that goes up a rung keeps the pulls that it has had."""
    steps = (pairwise([(0, 0), *rungs]) for rungs in fb.Hyperband(max_resource).brackets)
    return sum(n * (now - before) for (_, before), (n, now) in chain.from_iterable(steps))


def agents(budget: int, tail: float) -> dict[str, Any]:
    halving = fb.ISHA(budget)
    return {
        "D-TTTS": fb.DTTTS(),
        "D-TTTS, prob_best": fb.DTTTS(rule="prob_best"),
        "D-TTTS, arm count": fb.DTTTS(rule="prob_best", unplayed="arms"),
        "D-TTTS, bounded pool": fb.DTTTS(rule="prob_best", pool=len(halving.arms)),
        "ISHA": halving,
        "H-TTTS": fb.HTTTS(budget),
        "Hyperband": fb.Hyperband(max(r for r in range(1, budget // 4) if pulls(r) <= budget)),
        "SiRI": fb.SiRI(budget, tail),
    }


def run(options: Options) -> Report:
    runs, budgets = (4, (160, TABLED)) if options.quick else (1000, BUDGETS)
    names = list(agents(TABLED, 1))
    regrets = np.empty((runs, len(RESERVOIRS), len(names), len(budgets)))
    played: dict[str, Any] = {"agent": names}
    for i, (title, (a, b)) in enumerate(RESERVOIRS.items()):
        for k, budget in enumerate(budgets):
            env = fb.ReservoirBandit(a, b)
            results = [
                fb.identify(agent, env, runs, options.seed, options.n_jobs, budget)
                for agent in agents(budget, b).values()
            ]
            regrets[:, i, :, k] = np.transpose([result.simple_regret for result in results])
            if budget == 160:
                played[title] = [(result.counts > 0).sum(axis=1).mean() for result in results]
    means, errors = regrets.mean(axis=0), standard_error(regrets)

    def table(values: Any) -> fb.Table:
        columns = dict(zip(RESERVOIRS, values[..., budgets.index(TABLED)].round(4), strict=True))
        return fb.Table({"agent": names, **columns}, [f"{runs:,} runs."])

    def draw(figure: Any) -> None:
        figure.set_size_inches(11, 7)
        for i, (ax, title) in enumerate(zip(figure.subplots(2, 2).flat, RESERVOIRS, strict=True)):
            plots.axes(ax, "pulls", "mean simple regret").set(title=title, yscale="log")
            for j in range(len(names)):
                plots.band(ax, budgets, means[i, j], 2 * errors[i, j])
        figure.legend(figure.axes[0].lines, names, loc="outside right center", frameon=False)

    tables = {
        f"Simple regret after {TABLED} pulls": table(means),
        "Its standard error": table(errors),
        "Arms played in 160 pulls": fb.Table(played),
    }
    return Report(tables, draw)
