"""Under TTTS, -ln(1 - P(the best arm is best)) / n tends to the optimal rate."""

from typing import Any

import numpy as np

import fastbandit as fb
from fastbandit import plots
from fastbandit.experiments.results import standard_error
from fastbandit.reproduce import Options, Report
from fastbandit.reproduce._best_arm import INSTANCES

BETA = 0.5


def _rates(instance: str, times: Any, runs: int, options: Options) -> Any:
    """A row for each run. Each is replayed into a fresh agent, which is read on the way."""
    model, env = INSTANCES[instance]
    agent, best = fb.TTTS(len(env.means), model, stopping=None, beta=BETA), int(env.means.argmax())
    result: Any = fb.simulate(agent, env, times[-1], runs, options.seed, options.n_jobs, trace=True)
    rates = np.empty((runs, len(times)))
    for row in range(runs):
        agent.reset()
        for column, (start, end) in enumerate(zip([0, *times], times, strict=False)):
            agent.update_many(result.arms[row, start:end], result.rewards[row, start:end])
            rates[row, column] = -agent._log_probability_not_best(best) / end
    return rates


def run(options: Options) -> Report:
    horizon, runs = (3000, 2) if options.quick else (100_000, 20)
    times = np.geomspace(100, horizon, 4 if options.quick else 13).round().astype(int)
    rates = {name: _rates(name, times, runs, options) for name in INSTANCES}
    limits = [
        fb.optimal_allocation(env.means, model, BETA).rate for model, env in INSTANCES.values()
    ]
    last = np.array([values[:, -1] for values in rates.values()]).T
    columns = {
        "instance": list(INSTANCES),
        "rate": last.mean(axis=0),
        "standard error": standard_error(last),
        "limit": limits,
        "log10(1 - P)": (-last.mean(axis=0) * horizon / np.log(10)).round(),
    }

    def draw(figure: Any) -> None:
        ax = plots.axes(figure.subplots(), "round n", "-ln(1 - P(best)) / n, over its limit")
        for (name, values), limit in zip(rates.items(), limits, strict=True):
            plots.band(ax, times, values.mean(0) / limit, 2 * standard_error(values) / limit, name)
        ax.axhline(1, color="black", ls=":")
        ax.set_xscale("log")

    note = f"Mean of {runs} runs, at round {horizon:,}."
    return Report({f"TTTS, beta = {BETA}": fb.Table(columns, [note])}, draw)
