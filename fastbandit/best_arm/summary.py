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

LAG = 3  # A mixture's log wealth trails the GLR by about this many nats.


class Names:
    """The arms as notes show them, made only for the few that are mentioned."""

    def __init__(self, arms: Sequence[Hashable]) -> None:
        self.arms = arms

    def __getitem__(self, position: int) -> str:
        return checks.show(self.arms[position])


def summarize(agent: ArmSearch, control: Hashable) -> Table:
    agent = agent._exact_copy()  # Other threads may update the original between the columns.
    base = None if control is None else agent._position(control, "control")
    names, leader = Names(agent.arms), agent._position(agent.recommend())
    low, high = agent._intervals(agent._evidence[2])
    columns: dict[str, Any] = {
        "arm": names.arms,
        "pulls": agent.counts,
        "mean": agent.means,
        "low": low,
        "high": high,
        "probability_best": agent.probability_best(),
    }
    describe = _describe_search if agent._race is None else _describe_race
    notes = describe(agent, names, leader, base, columns)
    return Table(columns, [*agent._cautions(), *notes])


def _describe_search(
    agent: ArmSearch, names: Names, leader: int, base: int | None, columns: dict[str, Any]
) -> list[str]:
    """Return the notes, and add the lifts to the columns."""
    settings, probabilities = agent._settings, columns["probability_best"]
    (_, means, delta), epsilon = agent._evidence, settings.get("epsilon", 0.0)
    violation, is_proved = agent._violation(), agent.done and "budget" not in settings
    if violation and not agent.done:
        notes = [f"Arm {names[leader]} leads.", violation]
    else:
        notes = verdict(agent, names, leader, probabilities[leader], agent._growth)
    scores = means if settings["direction"] == "maximize" else -means
    likeliest = int(probabilities.argmax())
    if scores[likeliest] < scores[leader] and _prior_reverses(agent, leader, likeliest):
        notes.append(
            f"Arm {names[likeliest]} has the best chance because of the prior, not its rewards: "
            "the prior counts as rewards at the ends of the range, and here outweighs the gap "
            "between the means. Narrow the range, or give Bounded a smaller alpha and beta."
        )
    if is_proved and scores.max() > scores[leader] + epsilon:
        notes.append(
            f"The verdict stands, but later rewards favour arm {names[int(scores.argmax())]}: "
            "the means may have changed."
        )
    if not violation and (np.abs(means - means[leader]) < epsilon).all():
        notes += _equivalence_notes(names, leader, epsilon, agent._intervals(delta, leader))
    if base is not None:
        lifts = np.vstack([means - means[base], agent._intervals(delta, base)])
        columns["lift"], columns["lift_low"], columns["lift_high"] = lifts
        if not violation:
            notes += _lift_notes(names, leader, base, lifts[:, leader], means[base], is_proved)
    if violation:
        return [*notes, "The model does not fit, so do not trust the intervals or the chances."]
    confidence = as_confidence(settings.get("delta", 0.05))
    lifts_too = "" if base is None else "; so do the lifts'"
    return [
        *notes,
        f"If the model fits, the means' intervals hold together with {confidence} confidence, "
        f"however often you look{lifts_too}.",
    ]


def _describe_race(
    agent: ArmSearch, names: Names, leader: int, base: int | None, columns: dict[str, Any]
) -> list[str]:
    """Return the notes, and add the live arms and the lifts to the columns."""
    settings, race = agent._settings, agent._race
    assert race is not None
    columns["live"] = race.is_live()
    if agent.done:
        notes = verdict(agent, names, leader, 1)
    elif not agent.counts.any():
        notes = ["There are no rewards yet."]
    else:
        rival, statistic, threshold, samples = race.progress()
        notes = [
            f"Arm {names[leader]} leads, and {columns['live'].sum():,} arms are live.",
            _progress_note(names, rival, statistic / threshold),
        ]
        if statistic > 0:
            notes.append(_forecast_note(samples * (threshold - statistic) / (statistic + LAG)))
    if settings["epsilon"] > 0:
        notes += _equivalence_notes(names, leader, settings["epsilon"], race.lifts(leader)[1:])
    if base is not None:
        columns["lift"], columns["lift_low"], columns["lift_high"] = lifts = race.lifts(base)
        notes += _lift_notes(names, leader, base, lifts[:, leader], agent.means[base], agent.done)
        notes.append(
            f"The lifts' intervals hold together with {as_confidence(settings['delta'])} "
            "confidence, however often you look, and even if all the means move together."
        )
    return [*notes, "The columns mean, low and high assume that the means held still."]


def _equivalence_notes(names: Names, leader: int, epsilon: float, bounds: Floats) -> list[str]:
    if len(names.arms) == 1 or not (np.abs(bounds) <= epsilon).all():
        return []
    return [
        f"There is no difference worth having: every arm is within {epsilon:g} of "
        f"arm {names[leader]}."
    ]


def _lift_notes(
    names: Names, leader: int, base: int, lift: Floats, baseline: float, is_proved: bool
) -> list[str]:
    if leader == base or not np.isfinite(lift[0]):
        return []
    notes = [lift_note(names, leader, base, lift, baseline)]
    if is_proved and lift[1] * lift[2] <= 0:
        notes.append(
            "That interval may reach 0 and the verdict still stand: it bounds every arm's "
            "lift from both sides, which takes more samples than naming the best."
        )
    return notes


def _progress_note(names: Names, rival: int, share: float) -> str:
    return (
        f"Not done: the evidence against the closest rival, arm {names[rival]}, is about "
        f"{min(max(share, 0), 0.99):.0%} of what the threshold asks."
    )


def _forecast_note(samples: float) -> str:
    more = float(f"{max(samples, 1):.1e}")
    return (
        f"If the means and the arms' shares hold, that will take roughly {more:,.0f} more samples."
    )


def _prior_reverses(agent: ArmSearch, first: int, second: int) -> bool:
    """Whether a Bounded prior puts two arms' means in the other order."""
    model = agent.model
    if not isinstance(model, Bounded):
        return False
    counts, means, _ = agent._evidence
    highs, lows = np.asarray(model.alpha), np.asarray(model.beta)
    believed = (counts * means + highs * model.high + lows * model.low) / (counts + highs + lows)
    return bool((believed[first] - believed[second]) * (means[first] - means[second]) < 0)


def lift_note(names: Names, leader: int, base: int, lift: Floats, baseline: float) -> str:
    """`lift` has the estimate and its two bounds, and `baseline` is the control's mean."""
    estimate, least, most = map(_signed, lift)
    percent = f" ({lift[0] / baseline:+.1%})" if baseline > 0 else ""
    return (
        f"The lift of arm {names[leader]} over the control, arm {names[base]}, is "
        f"{estimate}{percent}; it lies between {least} and {most}."
    )


def as_confidence(delta: float) -> str:
    return f"{100 * (1 - delta):.10g}%" if delta >= 1e-9 else f"1 - {delta:g}"


def _signed(value: float) -> str:
    return f"{value:+,.0f}" if 100 <= abs(value) < 1e15 else f"{value:+.3g}"


def verdict(
    agent: ArmSearch | LinearSearch,
    names: Names,
    leader: int,
    probability: float,
    refine: Callable[[float], float] = float,
) -> list[str]:
    """`refine` improves a guess at the factor by which the samples must grow."""
    settings = agent._settings
    if not agent.done:
        return _outlook(agent, names, leader, probability, refine)
    if "budget" in settings:
        return [f"Done: arm {names[leader]} won, with no stated confidence."]
    epsilon = settings["epsilon"]
    claim = f"is within {epsilon:g} of the best" if epsilon else "is the best"
    if settings.get("stopping") == "heuristic":
        return [f"Done: arm {names[leader]} {claim}, by a rule with no proved error rate."]
    confidence = as_confidence(settings["delta"])
    return [f"Done: arm {names[leader]} {claim}, with {confidence} confidence."]


def _outlook(
    agent: ArmSearch | LinearSearch,
    names: Names,
    leader: int,
    probability: float,
    refine: Callable[[float], float],
) -> list[str]:
    settings, samples = agent._settings, int(agent._evidence[0].sum())
    if samples == 0:
        return ["There is no evidence yet." if agent.counts.any() else "There are no rewards yet."]
    shown = (
        "under 1%"
        if probability < 0.01
        else "over 99%"
        if probability > 0.99
        else f"{probability:.0%}"
    )
    notes = [f"Arm {names[leader]} leads; its chance of being the best is {shown}."]
    if "budget" in settings:
        return [*notes, f"Not done: {samples:,} of at most {settings['budget']:,} samples are in."]
    if settings["stopping"] is None:
        return notes
    if probability >= 1 - settings["delta"]:
        notes.append("That chance is no verdict: it makes no allowance for repeated looks.")
    rival, glr, statistic, threshold, awaited = agent._progress()
    if awaited:
        return [*notes, awaited]
    # The statistic is never below 0, and the GLR then says how far short it falls.
    shortfall = max(threshold - (statistic if statistic > 0 else min(glr - LAG, 0)), 0.01)
    if glr >= 1:
        shortfall = glr * (refine(1 + shortfall / glr) - 1)
    notes.append(_progress_note(names, rival, glr / (glr + shortfall)))
    if glr >= 1:
        return [*notes, _forecast_note(samples * shortfall / glr)]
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
