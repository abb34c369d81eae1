"""A rough forecast of how much longer a test will take."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from fastbandit.ab.analysis import Analysis

# A bound lies about three standard errors out, so a gain under this part of it may well be noise.
PLAIN = 0.45


class Forecast(NamedTuple):
    rival: int
    units: float  # These are units beyond those in closed periods.
    ticks: float  # This is the time from now until their windows close.
    reliable: bool  # If it is False, the other numbers are only lower limits.


def forecast(analysis: Analysis) -> Forecast | None:
    """Suppose that the lifts stay, and that the bounds narrow as one over the root of the units."""
    decisions, cells = analysis.decisions, analysis.cells
    if decisions.winner is not None or decisions.withheld or not cells.closed:
        return None
    growths = []
    for rival in set(decisions.live) - {decisions.leader}:
        pair = decisions.compare(decisions.leader, rival)
        room, width = pair.gain[-1] + analysis.test.epsilon, pair.gain[-1] - pair.least_gain[-1]
        if not 0 < width < math.inf:
            return None
        growths.append((float(width / max(room, PLAIN * width)) ** 2, rival, room > PLAIN * width))
    growth, rival, reliable = max(growths)
    if growth <= 1:
        return None
    units = float(f"{max((growth - 1) * cells.counts[:, decisions.live].sum(), 1):.1e}")
    recent = slice(max(cells.closed - 7, 0), cells.closed)
    ends = cells.ends[recent]
    rate = cells.counts[recent].sum() / (ends[-1] - ends[0] + analysis.length)
    periods = np.ceil(units / rate / analysis.length) if rate else math.inf
    waited = analysis.now - int(ends[-1]) - (analysis.window or 0)
    ticks = max(periods - waited // analysis.length, 1) * analysis.length
    return Forecast(rival, units, float(ticks), bool(reliable))
