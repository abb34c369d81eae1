"""How many particles Ensemble++ needs, against the dimension and the number of options."""

from typing import Any

from fastbandit import plots
from fastbandit.reproduce import Options, Report, _ensemble
from fastbandit.table import Table

SIZES = [1, 2, 3, 4, 5, 6, 8, 10, 12, 14, 16, 20, 24, 32, 48, 64]
GAP = 0.02  # in regret a round, from exact Thompson sampling


def needed(dim: int, n_arms: int, runs: int, options: Options) -> float:
    env = _ensemble.finite(dim, n_arms)
    exact = _ensemble.regrets(env, runs, options).mean()
    for size in SIZES:
        if _ensemble.regrets(env, runs, options, size).mean() - exact <= GAP * _ensemble.HORIZON:
            return size
    return float("nan")


def run(options: Options) -> Report:
    dims = [5, 10] if options.quick else [10, 20, 40]
    plans = {30: 5, 100: 5} if options.quick else {100: 1000, 1000: 300, 10_000: 100}
    found = {
        f"{n_arms:,} options": [needed(dim, n_arms, runs, options) for dim in dims]
        for n_arms, runs in plans.items()
    }
    note = f"Runs behind each column: {', '.join(map(str, plans.values()))}."

    def draw(figure: Any) -> None:
        ax = plots.axes(figure.subplots(), "dimension", "particles needed")
        for name, sizes in found.items():
            ax.plot(dims, sizes, "o-", label=name)
        ax.set_ylim(0)
        ax.legend(frameon=False)

    title = f"Fewest particles with regret within {GAP} a round of exact Thompson sampling"
    return Report({title: Table({"d": dims, **found}, [note])}, draw)
