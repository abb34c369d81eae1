"""The sentences of a report."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from fastbandit.best_arm.summary import _signed, as_confidence
from fastbandit.table import Table

if TYPE_CHECKING:
    from collections.abc import Iterator

    from fastbandit.ab.analysis import Analysis
    from fastbandit.ab.forecast import Forecast


def counted(n: float) -> str:
    return f"{n:,.0f} unit{'' if n == 1 else 's'}"


def share(fraction: float) -> str:
    return f"{fraction:.0%}" if fraction >= 0.095 else f"{100 * fraction:.2g}%"


def _estimate(table: Table, arm: int, name: str) -> str:
    """A lift or a percent, with its interval."""
    middle, low, high = (table[name + end][arm] for end in ("", "_low", "_high"))
    if math.isnan(middle):
        return "-"
    write = _signed if name == "lift" else "{:+,.1f}%".format
    interval = f"{write(low)} to {write(high)}" if math.isfinite(high - low) else "no bounds yet"
    return f"{write(middle)} ({interval})"


def headline(analysis: Analysis) -> str:
    test, decisions = analysis.test, analysis.decisions
    title = analysis.metrics[0].metric.title
    if decisions.winner is not None:
        claim = f"is within {test.epsilon:g} of the best" if test.epsilon else "is the best"
        among = " among the arms that pass the guardrails" if decisions.harms else ""
        text = (
            f"Arm {test.arms[decisions.winner]!r} wins: it {claim} on {title}{among}, with "
            f"{as_confidence(test.delta)} confidence."
        )
    elif decisions.withheld:
        text = f"No winner on {title}: the data fail a check."
    else:
        text = f"No winner yet on {title}."
    return f"{test.name}: {text}" if test.name else text


def _status(analysis: Analysis, arm: int) -> str:
    decisions = analysis.decisions
    if arm == decisions.winner:
        return "winner"
    if arm in decisions.harms:
        return "fails a guardrail"
    return "live" if arm in decisions.live else "dropped"


def _verdict(analysis: Analysis, table: Table, winner: int) -> Iterator[str]:
    decisions, labels, clock = analysis.decisions, analysis.test.arms, analysis.clock
    if clock is not None:
        units = analysis.cells.counts[: decisions.decided + 1].sum()
        end = clock.time_text(analysis.cells.ends[decisions.decided])
        yield f"The verdict came from the {counted(units)} enrolled before {end}."
    yield (
        "A winner's lift is overstated on average, since a test stops when luck is with the "
        "leader: plan on the interval, which allows for that."
    )
    if winner != decisions.control and table["lift_low"][winner] <= 0 <= table["lift_high"][winner]:
        yield "Its interval reaches 0, so the size of any gain over the control is not settled."
    for arm, (best, least) in decisions.beaten_by.items():
        if decisions.compare(best, arm).gain[decisions.last_period(best, arm)] <= least:
            yield (
                f"The verdict stands, but later units favour {labels[arm]!r} over "
                f"{labels[best]!r}: the effect may have changed."
            )


def _outlook(analysis: Analysis, outlook: Forecast | None) -> Iterator[str]:
    test, decisions, clock = analysis.test, analysis.decisions, analysis.clock
    leader = test.arms[decisions.leader]
    for metric, guardrail in enumerate(test.guardrails, 1):
        if guardrail.margin and not decisions.within[metric, decisions.leader]:
            yield (
                f"Arm {leader!r} cannot win until it is shown to be within {guardrail.margin:g} "
                f"of the control on {guardrail.title!r}."
            )
    if outlook is None:
        return
    more = f"{outlook.units:,.0f} more units"
    if clock is not None and math.isfinite(outlook.ticks):
        more += f", or {clock.span_text(outlook.ticks, analysis.length)}"
    if outlook.reliable:
        yield f"Arm {leader!r} leads. If its lead and the traffic hold, expect roughly {more}."
        return
    yield (
        f"Arms {leader!r} and {test.arms[outlook.rival]!r} are too close for a forecast; it will "
        f"likely take over {more}."
    )
    if not test.epsilon:
        yield "Equal arms never get a verdict, unless epsilon says what difference matters."


def _coverage(analysis: Analysis) -> Iterator[str]:
    """Say which units have not been used, and why."""
    cells, clock, live = analysis.cells, analysis.clock, analysis.decisions.live
    if not cells.enrolled.size:
        yield "There are no units yet."
    elif clock is not None and (waiting := cells.enrolled[cells.closed :].sum()):
        closing = clock.time_text(cells.ends[cells.closed] + (analysis.window or 0))
        yield (
            f"Not counted yet: {counted(waiting)} in periods that are still open. The next closes "
            f"at {closing}; if the table is complete to then, say so with now=."
        )
    counts = cells.counts[:, live]
    if (alone := counts[counts.min(axis=1) == 0].sum()) > counts.sum() / 10:
        yield f"{counted(alone)} came in periods that lack a live arm; a longer period may help."


def _notes(
    analysis: Analysis, table: Table, guardrails: list[Table], outlook: Forecast | None
) -> Iterator[str]:
    test, decisions, top = analysis.test, analysis.decisions, analysis.metrics[0].top
    if decisions.winner is not None:
        yield from _verdict(analysis, table, decisions.winner)
    elif not decisions.withheld:
        yield from _outlook(analysis, outlook)
    for guardrail, own in zip(test.guardrails, guardrails, strict=True):
        lifts = [
            f"{label!r} {_estimate(own, arm, 'lift')}"
            for arm, label in enumerate(test.arms)
            if arm != decisions.control
        ]
        yield f"Lifts on the guardrail {guardrail.title!r}: {', '.join(lifts)}."
    yield from _coverage(analysis)
    if top.ignores_size:
        yield (
            f"A unit counts as 1 if its {top.name!r} is ever positive. To compare amounts, give "
            "model=Bounded(low, high)."
        )
    if (np.sign(table["lift"]) * (table["mean"] - table["mean"][decisions.control]) < 0).any():
        yield "The means pool all the units; trust the lifts, which compare like with like."
    if decisions.mismatch is not None:
        yield "With a wrong sample ratio, do not trust the lifts or their intervals."
    elif analysis.cells.closed:
        looks = "however often you look" if analysis.timed else "for one look"
        yield (
            f"Lifts are over {test.control!r}, and percents are of its observed mean. The "
            f"intervals hold together with {as_confidence(test.delta)} confidence, {looks}."
        )
    if not analysis.timed and test.window is not None:
        yield "Without times the window was not applied: every row counts."


def page(
    analysis: Analysis, table: Table, guardrails: list[Table], outlook: Forecast | None
) -> Table:
    arms, control = range(len(analysis.test.arms)), analysis.decisions.control
    columns = {"arm": table["arm"], "units": [f"{n:,}" for n in table["units"]]}
    columns["mean"] = table["mean"]
    for name, title in [("lift", "lift"), ("percent", "lift in percent")]:
        columns[title] = ["control" if i == control else _estimate(table, i, name) for i in arms]
    columns["status"] = [_status(analysis, arm) for arm in arms]
    return Table(columns, _notes(analysis, table, guardrails, outlook))
