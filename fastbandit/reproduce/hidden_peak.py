"""Thompson sampling finds a hidden peak that greedy, epsilon-greedy and softmax miss."""

from typing import Any

import numpy as np

import fastbandit as fb
from fastbandit import plots
from fastbandit.experiments.results import standard_error
from fastbandit.reproduce import Options, Report
from fastbandit.table import Table

ROUNDS = 40
KNOWN = [10, 20, 30]  # the options about the lower peak, whose rewards every agent is told


def run(options: Options) -> Report:
    env, runs = fb.LinearBandit.two_peaks(), 20 if options.quick else 200
    model: dict[str, Any] = {"dim": env.features.shape[1], "sigma": 0.1, "prior_variance": 0.25}
    agents = {
        "Thompson sampling": fb.LinearTS(**model),
        "Ensemble++": fb.EnsemblePlusPlus(**model, seed=options.seed),  # all runs start from it
        "greedy": fb.LinearGreedy(**model),
        "epsilon-greedy (0.1)": fb.LinearGreedy(epsilon=0.1, **model),
        "softmax (0.1)": fb.LinearGreedy(temperature=0.1, **model),
    }
    earned = {}
    for name, agent in agents.items():
        agent.update_many(env.features[KNOWN], env.means[KNOWN])
        result = fb.simulate(agent, env, ROUNDS, runs, options.seed, options.n_jobs, trace=True)
        earned[name] = env.means[result.arms]
    columns = {
        "agent": list(earned),
        "reward a round": [means.mean() for means in earned.values()],
        "standard error": [standard_error(means.mean(axis=1)) for means in earned.values()],
        "ends on the high peak": [np.mean(means[:, -1] > 1) for means in earned.values()],
    }

    def draw(figure: Any) -> None:
        figure.set_size_inches(11, 4)
        left, right = figure.subplots(1, 2)
        points = np.linspace(0, 1, env.n_arms)
        plots.axes(left, "option", "mean reward").plot(points, env.means, "k")
        left.plot(points[KNOWN], env.means[KNOWN], "ko", label="known at the start")
        left.legend(frameon=False)
        plots.axes(right, "round", "mean reward of the choice")
        for name, means in earned.items():
            rounds = np.arange(1, ROUNDS + 1)
            plots.band(right, rounds, means.mean(axis=0), 2 * standard_error(means), name)
        right.set_ylim(0)

    return Report({f"{runs} runs of {ROUNDS} rounds": Table(columns)}, draw)
