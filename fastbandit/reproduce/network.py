"""Neural Ensemble++ and its baselines on clicks that follow a random network (PyTorch)."""

import fastbandit as fb
from fastbandit.reproduce import Options, Report
from fastbandit.reproduce._neural import contenders, report, workers


def run(options: Options) -> Report:
    agents = contenders(lambda cls, **changes: cls.paper(100, "network", **changes), 8, 0.01)
    horizon, runs = (200, 2) if options.quick else (20_000, 10)
    with workers(options):
        found = fb.compare(agents, fb.NetworkBandit(), horizon, runs, options.seed, n_jobs=None)
    return report("Binary rewards from a random network", found.results)
