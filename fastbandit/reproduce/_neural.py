"""What the experiments with networks share."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

import fastbandit as fb
from fastbandit.experiments.results import standard_error
from fastbandit.reproduce import Options, Report


def workers(options: Options) -> AbstractContextManager[Any]:
    """Processes with one thread each: threads would queue for the GIL between PyTorch's calls."""
    import joblib

    n_jobs = 1 if options.quick else options.n_jobs
    config: AbstractContextManager[Any] = joblib.parallel_config(
        "loky", n_jobs=n_jobs, inner_max_num_threads=1
    )
    return config


def contenders(make: Callable[..., Any], particles: int, noise: float) -> dict[str, Any]:
    """Ensemble++ and its baselines, each from `make(cls, **changes)`."""
    from fastbandit import neural

    return {
        "Ensemble++": make(neural.EnsemblePlusPlus),
        "Ensemble+": make(neural.EnsemblePlus),
        "Ensemble+, matched": make(neural.EnsemblePlus, noise=noise * particles**0.5, scale=1),
        "EpiNet": make(neural.EpiNet),
        "greedy": make(neural.Greedy),
    }


def report(title: str, results: dict[str, Any]) -> Report:
    """Tabulate and plot simulations on the same environments."""
    times = next(iter(results.values())).times
    tail = len(times) // 10 + 1
    table = fb.Table(
        {
            "agent": list(results),
            "runs": [len(result.regret) for result in results.values()],
            "regret": [result.regret.mean() for result in results.values()],
            "standard error": [standard_error(result.regret) for result in results.values()],
            "a round, in the last tenth": [
                (result.regret - result.curve[:, -tail]).mean() / (times[-1] - times[-tail])
                for result in results.values()
            ],
        },
        [f"{times[-1]:,} rounds."],
    )

    def draw(figure: Any) -> None:
        ax = figure.subplots()
        for name, result in results.items():
            result.plot(ax, name).set_title(title)

    return Report({title: table}, draw)
