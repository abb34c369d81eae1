"""Where a search for the best arm stands, in plain words."""

from __future__ import annotations

import copy
from typing import TYPE_CHECKING, Any

import numpy as np

from fastbandit.table import Table
from fastbandit_core import checks
from fastbandit_core.best_arm.intervals import intervals

if TYPE_CHECKING:
    from collections.abc import Hashable

    from fastbandit_core.best_arm.agent import BestArmAgent
    from fastbandit_core.linear_best_arm.agent import LinearSearch


def summarize(agent: BestArmAgent, control: Hashable) -> Table:
    agent = copy.copy(agent)  # other threads may update the original between the columns
    settings = agent._settings
    delta, epsilon = settings.get("delta", 0.05), settings.get("epsilon", 0.0)
    names = [checks.show(arm) for arm in agent.arms]
    leader, means = agent._position(agent.recommend()), agent.means
    low, high = intervals(agent, delta)
    columns: dict[str, Any] = {
        "arm": agent.arms,
        "pulls": agent.counts,
        "mean": means,
        "low": low,
        "high": high,
        "probability_best": agent.probability_best(),
    }
    notes = verdict(agent, names, leader, columns["probability_best"][leader])
    close = len(names) > 1 and (np.abs(means - means[leader]) < epsilon).all()
    if close and (np.abs(intervals(agent, delta, leader)) <= epsilon).all():
        notes.append(
            f"There is no difference worth having: every arm is within {epsilon:g} of "
            f"arm {names[leader]}."
        )
    if control is not None:
        base = agent._position(control)
        columns["lift"] = means - means[base]
        columns["lift_low"], columns["lift_high"] = bounds = intervals(agent, delta, base)
        if leader != base and np.isfinite(lift := means[leader] - means[base]):
            percent = f" ({lift / means[base]:+.1%})" if means[base] > 0 else ""
            least, most = bounds[:, leader]
            notes.append(
                f"The lift of arm {names[leader]} over the control, arm {names[base]}, is "
                f"{lift:+.3g}{percent}; it lies between {least:+.3g} and {most:+.3g}."
            )
    notes.append(
        f"If the model fits, the intervals hold with {as_confidence(delta)} confidence, all "
        "together and however often you look."
    )
    return Table(columns, notes)


def as_confidence(delta: float) -> str:
    return f"{100 * (1 - delta):.10g}%" if delta >= 1e-9 else f"1 - {delta:g}"


def verdict(
    agent: BestArmAgent | LinearSearch, names: list[str], leader: int, chance: float
) -> list[str]:
    settings, samples = agent._settings, int(agent.counts.sum())
    if agent.done and "budget" in settings:
        return [f"Done: arm {names[leader]} won the last round, with no stated confidence."]
    if agent.done:
        epsilon = settings["epsilon"]
        claim = f"is within {epsilon:g} of the best" if epsilon else "is the best"
        if settings["stopping"] == "heuristic":
            return [f"Done: arm {names[leader]} {claim}, by a rule with no proved error rate."]
        confidence = as_confidence(settings["delta"])
        return [f"Done: arm {names[leader]} {claim}, with {confidence} confidence."]
    if samples == 0:
        return ["There are no rewards yet."]

    shown = f"{chance:.0%}" if chance < 0.99 else "over 99%"
    notes = [f"Arm {names[leader]} leads; its chance of being the best is {shown}."]
    if "budget" in settings:
        return [*notes, f"Not done: {samples:,} of at most {settings['budget']:,} samples are in."]
    if settings["stopping"] is None:
        return notes
    rival, cost, statistic, threshold, objection = agent._progress()
    if objection:
        return [*notes, objection]
    # A mixture's wealth trails the cost by a few nats, unseen while it is held at 0.
    shortfall = max(threshold - (statistic if statistic > 0 else min(cost - 3, 0)), 0.01)
    notes.append(
        f"Not done: the evidence against the closest rival, arm {names[rival]}, is about "
        f"{min(cost / (cost + shortfall), 0.99):.0%} of what the threshold asks."
    )
    if cost >= 1:
        more = float(f"{max(samples * shortfall / cost, 1):.1e}")
        notes.append(f"If the means hold, that will take roughly {more:,.0f} more samples.")
    else:  # the gap is within 1.4 standard errors of none at all
        least = float(f"{samples * shortfall / 2:.0e}")
        notes.append(
            f"The two are too close for a forecast; it will likely take over {least:,.0f} more "
            "samples."
        )
    if cost < 2 and settings["epsilon"] == 0:
        notes.append(
            "If the best arms are equal, the search may never end: set epsilon to the smallest "
            "difference that matters."
        )
    return notes
