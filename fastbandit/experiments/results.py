"""What a study returns. Every array has one row per run, and arms are given by position."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from fastbandit import plots
from fastbandit.table import Table

if TYPE_CHECKING:
    from fastbandit._typing import Flags, Floats, Integers


def standard_error(values: Any) -> Any:
    """Of the mean over runs; NaN for a single run."""
    if len(values) < 2:
        return np.full(np.shape(values)[1:], np.nan)[()]
    return np.std(values, axis=0, ddof=1) / np.sqrt(len(values))


def _runs(n: int) -> str:
    return f"{n:,} runs" if n > 1 else "1 run"


def _describe(measures: dict[str, Any], note: str) -> Table:
    columns = {
        "measure": list(measures),
        "mean": [float(np.mean(values)) for values in measures.values()],
        "standard error": [standard_error(values) for values in measures.values()],
    }
    return Table(columns, [note])


class _Result:
    def summary(self) -> Table:
        raise NotImplementedError

    def __repr__(self) -> str:
        return repr(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()


@dataclass(frozen=True, repr=False, eq=False)
class Simulation(_Result):
    """The result of `simulate`."""

    regret: Floats  # cumulative pseudo-regret at the horizon
    reward: Floats  # total reward
    counts: Integers  # pulls of each arm
    times: Integers  # at most 200 evenly spaced rounds, the same for all runs
    curve: Floats  # regret at those rounds
    arms: Integers | None = None  # every round's, with trace=True
    rewards: Floats | None = None

    def summary(self) -> Table:
        note = f"{_runs(len(self.regret))} of {self.times[-1]:,} rounds."
        return _describe({"regret": self.regret, "reward": self.reward}, note)

    def plot(self, ax: Any = None, label: str | None = None) -> Any:
        """Draw mean regret over time, with a band of two standard errors. Return the axes."""
        return _plot_regret({label: self}, ax)


@dataclass(frozen=True, repr=False, eq=False)
class Identification(_Result):
    """The result of `identify`."""

    samples: Integers
    stopped: Flags  # False where max_steps came first
    recommended: Integers
    simple_regret: Floats  # NaN if the environment does not give its means
    counts: Integers
    _correct: Flags

    @property
    def correct(self) -> Flags:
        """Whether the arm named is the best, or within the agent's epsilon of it."""
        if np.isnan(self.simple_regret).any():
            raise ValueError("the environment has no `means`, so the right answer is not known")
        return self._correct

    def summary(self) -> Table:
        note = f"{_runs(len(self.samples))}."
        if not self.stopped.all():
            note += f" {np.sum(~self.stopped):,} reached max_steps and did not stop."
        names = ["samples", "stopped"]
        names += [] if np.isnan(self.simple_regret).any() else ["correct", "simple_regret"]
        return _describe({name: getattr(self, name) for name in names}, note)

    def plot(self, ax: Any = None) -> Any:
        """Draw the share of runs that have stopped, against samples. Return the axes."""
        ax = plots.axes(ax, "samples", "share of runs stopped")
        ends = np.sort(self.samples[self.stopped])
        shares = np.arange(len(ends) + 1) / len(self.samples)
        ax.step(np.r_[0, ends, self.samples.max()], np.r_[shares, shares[-1]], where="post")
        ax.set_ylim(-0.02, 1.02)
        return ax


class Comparison(Table):
    """The result of `compare`: a table, with each agent's `Simulation` in `results`."""

    def __init__(self, results: dict[str, Simulation]) -> None:
        self.results = results
        regrets = [result.regret for result in results.values()]
        columns = {
            "agent": list(results),
            "regret": np.mean(regrets, axis=1),
            "standard error": np.array([standard_error(regret) for regret in regrets]),
            "median": np.median(regrets, axis=1),
            "95th percentile": np.percentile(regrets, 95, axis=1),
            "reward": np.array([result.reward.mean() for result in results.values()]),
        }
        super().__init__(columns, next(iter(results.values())).summary().notes)

    def plot(self, ax: Any = None) -> Any:
        """Draw each agent's mean regret over time, with its band. Return the axes."""
        return _plot_regret(self.results, ax)


def _plot_regret(results: dict[Any, Simulation], ax: Any) -> Any:
    ax = plots.axes(ax, "round", "mean regret")
    for name, result in results.items():
        mean, margin = result.curve.mean(axis=0), 2 * standard_error(result.curve)
        plots.band(ax, np.r_[0, result.times], np.r_[0, mean], np.r_[0, margin], name)
    return ax
