"""What a test found, as tables and as a page for people."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from fastbandit.ab import wording
from fastbandit.ab.comparison import quotient
from fastbandit.ab.forecast import forecast
from fastbandit.ab.plot import plot_lifts
from fastbandit.ab.problems import find_problems
from fastbandit.table import Table

if TYPE_CHECKING:
    from fastbandit.ab.analysis import Analysis

LIFTS = ("lift", "lift_low", "lift_high")


def _sequences(analysis: Analysis, arm: int, metric: int) -> tuple[Any, Any]:
    """An arm's lift and its bounds, and the control's mean, for each period that compares them."""
    decisions = analysis.decisions
    pair = decisions.compare(arm, decisions.control, metric)
    end = decisions.last_period(arm, decisions.control) + 1
    low, high = analysis.metrics[metric].bounds(arm, decisions.control)[:, 1]
    return np.array([pair.lift, low, high])[:, :end], pair.base[:end]


def _table(analysis: Analysis, metric: int) -> Table:
    data, cells, arms = analysis.metrics[metric], analysis.cells, analysis.test.arms
    units = cells.counts.sum(axis=0)
    lifts, bases = np.zeros((3, len(arms))), np.ones(len(arms))
    for arm in set(range(len(arms))) - {analysis.decisions.control}:
        sequences, base = _sequences(analysis, arm, metric)
        lifts[:, arm] = sequences[:, -1] if len(base) else (np.nan, -np.inf, np.inf)
        bases[arm] = base[-1] if len(base) else np.nan
    divisor = units if data.bottom is None else data.bottom.sums.sum(axis=0)
    columns = {
        "arm": list(arms),
        "units": units,
        "mean": quotient(data.top.sums.sum(axis=0), divisor),
    }
    columns |= dict(zip(LIFTS, lifts, strict=True))
    floor = -1 if data.top.limits[0] >= 0 else -np.inf  # Such a metric can at most fall to 0.
    for name in LIFTS:
        columns[name.replace("lift", "percent")] = 100 * quotient(columns[name], bases).clip(floor)
    return Table(columns)


def _history(analysis: Analysis) -> Table:
    arms, clock = analysis.test.arms, analysis.clock
    others = [arm for arm in range(len(arms)) if arm != analysis.decisions.control]
    parts = [_sequences(analysis, arm, 0)[0] for arm in others]
    ends = np.concatenate([analysis.cells.ends[: part.shape[1]] for part in parts])
    labels = [arms[arm] for arm, part in zip(others, parts, strict=True) for _ in part.T]
    columns = {"arm": labels, "time": ends if clock is None else clock.shown(ends)}
    return Table(columns | dict(zip(LIFTS, np.hstack(parts), strict=True)))


class ABReport:
    """What `ABTest.analyze` returns. It prints as a page, in a terminal or a notebook.

    Attributes
    ----------
    done : bool
    winner : label, or None until done
    live : list
        The arms that should still get traffic.
    table : Table
        For each arm: `units` and `mean` in closed periods, the `lift` over the control with
        `lift_low` and `lift_high`, and those three as `percent`s of the control's mean.
    guardrails : dict
        Such a table for each guardrail, by name.
    history : Table
        Each arm's lift and bounds at the end of each period.
    problems : list
        Each has a `kind` and a flag `withholds`, and prints as a sentence.
    decided_at : time or None
        The end of the period that gave the verdict. Times with a zone are given in UTC.
    dropped_at : dict
        The same for each arm that is no longer live.
    more_units : float or None
        A rough forecast of the units still needed, if one can be made.
    """

    def __init__(self, analysis: Analysis) -> None:
        self.test = test = analysis.test
        decisions, clock = analysis.decisions, analysis.clock
        self.done = decisions.winner is not None
        self.winner = None if decisions.winner is None else test.arms[decisions.winner]
        self.live = [test.arms[arm] for arm in decisions.live]
        self.table, *tables = (_table(analysis, i) for i in range(len(analysis.metrics)))
        self.guardrails = {g.title: table for g, table in zip(test.guardrails, tables, strict=True)}
        self.history = _history(analysis)
        self.problems = find_problems(analysis)
        ends = [None] * analysis.cells.closed if clock is None else clock.shown(analysis.cells.ends)
        self.decided_at = ends[decisions.decided] if self.done else None
        self.dropped_at = {
            label: ends[decisions.dropped[arm]]
            for arm, label in enumerate(test.arms)
            if arm not in decisions.live
        }
        outlook = forecast(analysis)
        self.more_units = outlook.units if outlook and outlook.reliable else None
        self._title = analysis.metrics[0].metric.title
        self._opening = [wording.headline(analysis), *map(str, self.problems)]
        self._page = wording.page(analysis, self.table, tables, outlook)

    def __repr__(self) -> str:
        return "\n".join([repr(Table({}, self._opening)), "", repr(self._page)])

    def _repr_html_(self) -> str:
        from html import escape

        headline, *problems = map(escape, self._opening)
        items = "".join(f"<li>{problem}</li>" for problem in problems)
        return (
            f'<div class="tex2jax_ignore mathjax_ignore"><p><strong>{headline}</strong></p>'
            f"{items and f'<ul>{items}</ul>'}{self._page._repr_html_()}</div>"
        )

    def plot(self, ax: Any = None) -> Any:
        """Draw each arm's lift and its interval over time, and return the Matplotlib axes."""
        return plot_lifts(self, ax)
