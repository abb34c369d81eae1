"""Neural Ensemble++ and its baselines on the paper's quadratic task (PyTorch)."""

import fastbandit as fb
from fastbandit.reproduce import Options, Report
from fastbandit.reproduce._neural import report, workers


def run(options: Options) -> Report:
    from fastbandit import neural

    plan = {
        "Ensemble++": (neural.EnsemblePlusPlus.paper(100), 3),
        "greedy": (neural.Greedy.paper(100), 3),
        "Ensemble+": (neural.EnsemblePlus.paper(100), 1),
        "EpiNet": (neural.EpiNet.paper(100), 1),
    }
    env, horizon = fb.QuadraticBandit(), 140 if options.quick else 100_000
    with workers(options):
        results = {
            name: fb.simulate(agent, env, horizon, runs, options.seed, n_jobs=None)
            for name, (agent, runs) in plan.items()
        }
    return report("Quadratic rewards, 100 features", results)
