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
    search = search._exact_copy()  # other threads may update the original between the columns
    base = None if control is None else search._position(control, "control")
    settings, counts, chances = search._settings, search.counts, search.probability_best()
    estimates, errors, log_det, dim = search._fitted()
    names, leader = Names(search.arms), search._position(search.recommend())
    notes = verdict(search, names, leader, chances[leader])
    reach = lift_reach = np.full(len(counts), np.nan)
    if counts.all() and not settings["ridge"] and settings["stopping"] != "theorem":
        delta = settings["delta"]
        width = np.sqrt(2 * mixture_constant(delta, dim, settings["sub_gaussian"]) + log_det)
        reach = width * errors
        if base is not None:
            lift_reach = width * search._lift_errors(base)
        if reason := search._violation():
            stopped = " The search has stopped, with no confidence to state." * search.done
            notes = [
                f"Arm {names[leader]} leads.{stopped}",
                reason,
                "Do not trust the estimates, the intervals or the chances.",
            ]
        else:
            if base is not None and base != leader:
                bounds = (
                    estimates[leader] - estimates[base] + lift_reach[leader] * np.array([-1, 1])
                )
                notes.append(lift_note(names, estimates, leader, base, bounds))
            notes.append(
                f"If the model fits, the intervals hold with {as_confidence(delta)} confidence, "
                "all together and however often you look."
            )
    columns: dict[str, Any] = {
        "arm": names.arms,
        "pulls": counts,
        "mean": search.means,
        "estimate": estimates,
        "low": estimates - reach,
        "high": estimates + reach,
        "probability_best": chances,
    }
    if base is not None:
        lifts = estimates - estimates[base]
        columns.update(lift=lifts, lift_low=lifts - lift_reach, lift_high=lifts + lift_reach)
    return Table(columns, notes)
