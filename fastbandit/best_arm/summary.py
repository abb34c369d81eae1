"""Where a search for the best arm stands, in plain words."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from fastbandit.models import Bounded
from fastbandit.table import Table
from fastbandit_core.base import checks

if TYPE_CHECKING:
    from collections.abc import Callable, Hashable, Sequence

    from fastbandit._typing import Floats
    from fastbandit_core.best_arm.agent import ArmSearch
    from fastbandit_core.linear_best_arm.agent import LinearSearch


class Names:
    """The arms as notes show them, made only for the few that are mentioned."""

    def __init__(self, arms: Sequence[Hashable]) -> None:
        self.arms = arms

    def __getitem__(self, position: int) -> str:
        return checks.show(self.arms[position])


def summarize(agent: ArmSearch, control: Hashable) -> Table:
    agent = agent._exact_copy()  # other threads may update the original between the columns
    base = None if control is None else agent._position(control, "control")
    settings = agent._settings
    delta, epsilon = settings.get("delta", 0.05), settings.get("epsilon", 0.0)
    names = Names(agent.arms)
    leader, means = agent._position(agent.recommend()), agent.means
    low, high = agent._intervals(delta)
    chances, violation = agent.probability_best(), agent._violation()
    columns: dict[str, Any] = {
        "arm": names.arms,
        "pulls": agent.counts,
        "mean": means,
        "low": low,
        "high": high,
        "probability_best": chances,
    }
    if violation and not agent.done:
        notes = [f"Arm {names[leader]} leads.", violation]
    else:
        notes = verdict(agent, names, leader, chances[leader], agent._growth)
    merits = means if settings["direction"] == "maximize" else -means
    favourite = int(chances.argmax())
    if merits[favourite] < merits[leader] and _prior_reverses(agent, leader, favourite):
        notes.append(
            f"Arm {names[favourite]} has the best chance because of the prior, not its rewards: "
            "the prior counts as rewards at the ends of the range, and here outweighs the gap "
            "between the means. Narrow the range, or give Bounded a smaller alpha and beta."
        )
    if agent.done and "budget" not in settings and merits.max() > merits[leader] + epsilon:
        notes.append(
            f"The verdict stands, but later rewards favour arm {names[int(merits.argmax())]}: "
            "the means may have changed."
        )
    close = (
        len(means) > 1
        and epsilon > 0
        and not violation
        and (np.abs(means - means[leader]) < epsilon).all()
    )
    if close and (np.abs(agent._intervals(delta, leader)) <= epsilon).all():
        notes.append(
            f"There is no difference worth having: every arm is within {epsilon:g} of "
            f"arm {names[leader]}."
        )
    if base is not None:
        columns["lift"] = means - means[base]
        columns["lift_low"], columns["lift_high"] = bounds = agent._intervals(delta, base)
        if leader != base and not violation and np.isfinite(means[leader] - means[base]):
            notes.append(lift_note(names, means, leader, base, bounds[:, leader]))
            if agent.done and "budget" not in settings and bounds[:, leader].prod() <= 0:
                notes.append(
                    "That interval may reach 0 and the verdict still stand: it bounds every arm's "
                    "lift from both sides, which takes more samples than naming the best."
                )
    if violation:
        notes.append("The model does not fit, so do not trust the intervals or the chances.")
    else:
        lifts = "" if base is None else "; so do the lifts'"
        notes.append(
            f"If the model fits, the means' intervals hold together with {as_confidence(delta)} "
            f"confidence, however often you look{lifts}."
        )
    return Table(columns, notes)


def _prior_reverses(agent: ArmSearch, first: int, second: int) -> bool:
    """Whether a Bounded prior puts two arms' means in the other order."""
    model = agent.model
    if not isinstance(model, Bounded):
        return False
    counts, means = agent.counts, agent.means
    highs, lows = np.asarray(model.alpha), np.asarray(model.beta)
    believed = (counts * means + highs * model.high + lows * model.low) / (counts + highs + lows)
    return bool((believed[first] - believed[second]) * (means[first] - means[second]) < 0)


def lift_note(names: Names, means: Floats, leader: int, base: int, bounds: Floats) -> str:
    lift, (least, most) = means[leader] - means[base], map(_signed, bounds)
    percent = f" ({lift / means[base]:+.1%})" if means[base] > 0 else ""
    return (
        f"The lift of arm {names[leader]} over the control, arm {names[base]}, is "
        f"{_signed(lift)}{percent}; it lies between {least} and {most}."
    )


def as_confidence(delta: float) -> str:
    return f"{100 * (1 - delta):.10g}%" if delta >= 1e-9 else f"1 - {delta:g}"


def _signed(value: float) -> str:
    return f"{value:+,.0f}" if 100 <= abs(value) < 1e15 else f"{value:+.3g}"


def verdict(
    agent: ArmSearch | LinearSearch,
    names: Names,
    leader: int,
    chance: float,
    refine: Callable[[float], float] = float,
) -> list[str]:
    """`refine` improves a guess at the factor by which the samples must grow."""
    settings = agent._settings
    if not agent.done:
        return _outlook(agent, names, leader, chance, refine)
    if "budget" in settings:
        return [f"Done: arm {names[leader]} won, with no stated confidence."]
    epsilon = settings["epsilon"]
    claim = f"is within {epsilon:g} of the best" if epsilon else "is the best"
    if settings["stopping"] == "heuristic":
        return [f"Done: arm {names[leader]} {claim}, by a rule with no proved error rate."]
    confidence = as_confidence(settings["delta"])
    return [f"Done: arm {names[leader]} {claim}, with {confidence} confidence."]


def _outlook(
    agent: ArmSearch | LinearSearch,
    names: Names,
    leader: int,
    chance: float,
    refine: Callable[[float], float],
) -> list[str]:
    settings, samples = agent._settings, int(agent.counts.sum())
    if samples == 0:
        return ["There are no rewards yet."]
    shown = "under 1%" if chance < 0.01 else "over 99%" if chance > 0.99 else f"{chance:.0%}"
    notes = [f"Arm {names[leader]} leads; its chance of being the best is {shown}."]
    if "budget" in settings:
        return [*notes, f"Not done: {samples:,} of at most {settings['budget']:,} samples are in."]
    if settings["stopping"] is None:
        return notes
    if chance >= 1 - settings["delta"]:
        notes.append("That chance is no verdict: it makes no allowance for repeated looks.")
    rival, cost, statistic, threshold, bar = agent._progress()
    if bar:
        return [*notes, bar]
    # A mixture's wealth trails the cost by a few nats, unseen while it is held at 0.
    shortfall = max(threshold - (statistic if statistic > 0 else min(cost - 3, 0)), 0.01)
    if cost >= 1:
        shortfall = cost * (refine(1 + shortfall / cost) - 1)
    notes.append(
        f"Not done: the evidence against the closest rival, arm {names[rival]}, is about "
        f"{min(cost / (cost + shortfall), 0.99):.0%} of what the threshold asks."
    )
    if cost >= 1:
        more = float(f"{max(samples * shortfall / cost, 1):.1e}")
        forecast = f"that will take roughly {more:,.0f} more samples"
        return [*notes, f"If the means and the arms' shares hold, {forecast}."]
    # The gap is within 1.4 standard errors of none at all.
    least = float(f"{samples * shortfall / 2:.0e}")
    notes.append(
        f"The two are too close for a forecast; it will likely take over {least:,.0f} more samples."
    )
    if settings["epsilon"] == 0:
        notes.append(
            "If the best arms are equal, the search may never end: set epsilon to the smallest "
            "difference that matters."
        )
    return notes
