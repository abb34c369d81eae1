"""The plot of a report."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from fastbandit import plots
from fastbandit.best_arm.summary import as_confidence
from fastbandit.extras import require

if TYPE_CHECKING:
    from fastbandit.ab.report import ABReport

MAX_NAMED = 10  # Matplotlib has this many colours. Further arms are drawn as grey lines.
MAX_SHADED = 4  # More intervals would hide each other. The live arms' come first.


def _side_by_side(report: ABReport, ax: Any, measure: str) -> Any:
    """One period has no course over time, so each arm gets a row."""
    ax, table = plots.axes(ax, measure, ""), report.table
    rows = np.arange(len(table["arm"]))
    bounded = np.isfinite(table["lift_high"] - table["lift_low"])
    ax.hlines(
        rows[bounded], table["lift_low"][bounded], table["lift_high"][bounded], lw=3, alpha=0.4
    )
    ax.plot(table["lift"], rows, "o")
    ax.locator_params(axis="x", nbins=6)
    ax.axvline(0, color="black", lw=0.8)
    ax.set_yticks(rows, [plots.plain(label) for label in table["arm"]])
    ax.set_ylim(len(rows) - 0.5, -0.5)
    return ax


def _over_time(report: ABReport, ax: Any, measure: str) -> Any:
    ax, history = plots.axes(ax, "End of period", measure), report.history
    others = [arm for arm in report.test.arms if arm != report.test.control]
    reach = [0.0]
    for i, arm in enumerate(sorted(others, key=lambda arm: arm not in report.live)):
        rows = np.array([label == arm for label in history["arm"]])
        time, lift, low, high = (
            history[x][rows] for x in ("time", "lift", "lift_low", "lift_high")
        )
        if i >= MAX_NAMED:
            ax.plot(time, lift, color="grey", lw=0.5)
            continue
        label = plots.plain(arm if arm in report.live else f"{arm} (dropped)")
        (line,) = ax.plot(time, lift, label=label, marker="o", markevery=[-1], markersize=4)
        if i < MAX_SHADED:
            ax.fill_between(time, low, high, color=line.get_color(), alpha=0.15, lw=0)
        ends = np.array([low[-1], high[-1]])
        if np.isfinite(ends).all():
            reach += [*(ends + np.array([-1, 1]) * (high[-1] - low[-1]) * 0.75)]
    ax.axhline(0, color="black", lw=0.8)
    if report.decided_at is not None:
        ax.axvline(report.decided_at, color="grey", ls="--", lw=1, label="verdict")
    if max(reach) > min(reach):  # The first intervals are so wide that they would hide the rest.
        margin = (max(reach) - min(reach)) / 20
        ax.set_ylim(min(reach) - margin, max(reach) + margin)
    if history["time"].dtype.kind == "M":
        dates = require("matplotlib.dates", "plot")
        ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(ax.xaxis.get_major_locator()))
    beside = {"loc": "upper left", "bbox_to_anchor": (1, 1)} if len(others) > MAX_SHADED else {}
    ax.legend(frameon=False, **beside)
    return ax


def plot_lifts(report: ABReport, ax: Any) -> Any:
    test = report.test
    measure = plots.plain(f"Lift in {report._title} over arm {test.control}")
    draw = _over_time if len(np.unique(report.history["time"])) > 1 else _side_by_side
    ax = draw(report, ax, measure)
    failed = [problem.kind for problem in report.problems if problem.withholds]
    state = f"No winner: see the {failed[0]} check" if failed else "No winner yet"
    title = f"Arm {report.winner} wins" if report.done else state
    ax.set_title(plots.plain(f"{title} ({as_confidence(test.delta)} intervals)"), loc="left")
    return ax
