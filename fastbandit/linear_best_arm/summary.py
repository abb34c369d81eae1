"""Where a search over linear arms stands, and whether its model fits."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from fastbandit.best_arm.summary import Names, as_confidence, lift_note, verdict
from fastbandit.table import Table
from fastbandit_core.linear_best_arm.stopping import mixture_constant

if TYPE_CHECKING:
    from collections.abc import Hashable

    from fastbandit_core.linear_best_arm.agent import LinearSearch


def summarize(search: LinearSearch, control: Hashable) -> Table:
    search = search._exact_copy()  # Other threads may update the original between the columns.
    base = None if control is None else search._position(control, "control")
    settings, probabilities = search._settings, search.probability_best()
    counts, _, delta = search._evidence
    estimates, errors, log_det, dim = search._fitted()
    names, leader = Names(search.arms), search._position(search.recommend())
    notes = verdict(search, names, leader, probabilities[leader])
    radius = lift_radius = np.full(len(counts), np.nan)
    if counts.all() and not settings["ridge"] and settings["stopping"] != "theorem":
        width = np.sqrt(2 * mixture_constant(delta, dim, settings["sub_gaussian"]) + log_det)
        radius = width * errors
        if base is not None:
            lift_radius = width * search._lift_errors(base)
        if reason := search._violation():
            stopped = " The search has stopped, with no confidence to state." * search.done
            notes = [
                f"Arm {names[leader]} leads.{stopped}",
                reason,
                "Do not trust the estimates, the intervals or the chances.",
            ]
        else:
            if base is not None and base != leader:
                lift = estimates[leader] - estimates[base] + lift_radius[leader] * np.r_[0, -1, 1]
                notes.append(lift_note(names, leader, base, lift, estimates[base]))
            confidence = as_confidence(settings["delta"])
            notes.append(
                f"If the model fits, the intervals hold with {confidence} confidence, "
                "all together and however often you look."
            )
    columns: dict[str, Any] = {
        "arm": names.arms,
        "pulls": search.counts,
        "mean": search.means,
        "estimate": estimates,
        "low": estimates - radius,
        "high": estimates + radius,
        "probability_best": probabilities,
    }
    if base is not None:
        lifts = estimates - estimates[base]
        columns.update(lift=lifts, lift_low=lifts - lift_radius, lift_high=lifts + lift_radius)
    return Table(columns, [*search._cautions(), *notes])
