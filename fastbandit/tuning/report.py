"""The table and the plot of a search."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from fastbandit import plots
from fastbandit.table import Table
from fastbandit.tuning.history import Trial

if TYPE_CHECKING:
    from fastbandit._typing import Integers

OWN_COLUMNS = ("trial", "value", "resource", "error")


def table(trials: list[Trial], names: list[str], ranking: Integers) -> Table:
    failed = [trial for trial in trials if trial.error is not None]
    running = [trial for trial in trials if trial.value is None]
    rows = [*(trials[number] for number in ranking), *failed, *running]
    columns: dict[str, Any] = {
        "trial": np.array([trial.number for trial in rows], np.int64),
        "value": np.array([trial.value for trial in rows], float),
    }
    if any(trial.resource for trial in rows):
        columns["resource"] = np.array([trial.resource for trial in rows])
    for name in names:
        title = name
        while title in OWN_COLUMNS or (title != name and title in names):
            title = f"param_{title}"
        columns[title] = [trial.params[name] for trial in rows]
    if failed:
        columns["error"] = [trial.error or "" for trial in rows]
    counts = {"finished": len(ranking), "failed": len(failed), "not told": len(running)}
    listed = ", ".join(f"{n:,} {state}" for state, n in counts.items() if n)
    return Table(columns, [f"Trials: {listed or 'none'}."])


def plot(trials: list[Trial], sign: int, cost: Callable[[int | None], float], ax: Any) -> Any:
    told = [trial for trial in trials if trial.value is not None]
    spent = np.cumsum([cost(trial.resource) for trial in told])
    values = np.array([trial.value for trial in told], float)
    resources = np.array([(trial.resource or 0) if trial.error is None else -1 for trial in told])
    full = resources == resources.max(initial=0)
    ax = plots.axes(ax, "calls at full resource" if resources.max(initial=0) else "trials", "value")
    if (partial := ~full & (resources > 0)).any():
        ax.plot(spent[partial], values[partial], ".", color="0.8", label="at less resource")
    (dots,) = ax.plot(spent[full], values[full], ".", alpha=0.5, label="trial")
    best = sign * np.fmax.accumulate(np.where(full, sign * values, np.nan))
    ax.step(spent, best, where="post", color=dots.get_color(), label="best so far")
    ax.legend(frameon=False)
    return ax
