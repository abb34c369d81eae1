"""What is bet on: each unit's value less a prediction that was fixed before its period."""

from __future__ import annotations

import math
import zlib
from typing import TYPE_CHECKING

import numpy as np

from fastbandit_core.stopping.bets import tuned_bets

if TYPE_CHECKING:
    from fastbandit._typing import Flags, Floats
    from fastbandit.ab.cells import Cells

MEMORY = 1000  # The centre follows the last period, or about this many units if that is smaller.
FEWEST = 12  # A pilot has at least this many informative units.


def choose_pilot(cells: Cells, values: Floats, informative: Flags, power: float) -> Flags:
    """Mark the first units, which give no evidence and only fit the first prediction.

    They are drawn at random until the test's likely size, to this power, are informative, or a
    quarter of the period is spent. The seed comes from the sorted values, so it does not depend on
    the order of the rows, yet does not pick the same quantiles of every table.
    """
    pilot, found = np.zeros(len(values), bool), 0
    for period in range(cells.closed):
        rows = cells.period(period)
        if not (n := rows.stop - rows.start):
            continue
        seed = zlib.crc32(cells.counts[period].tobytes(), zlib.crc32(values[rows].data))
        # Unlike Generator, RandomState gives the same draws in every release of NumPy.
        order = rows.start + np.random.RandomState(seed).permutation(n)
        totals = found + informative[order].cumsum()
        enough = totals >= max(cells.likely_total(n) ** power, 32)
        enough[n // 4 :] |= totals[n // 4 :] >= FEWEST
        if enough.any():
            pilot[order[: enough.argmax() + 1]] = True
            break
        pilot[rows], found = True, totals[-1]
    return pilot


class Predictor:
    """A moving mean, plus a least-squares slope on the covariate. It never sees the arms."""

    def __init__(self) -> None:
        self.seen, self.centre, self.covariate_centre = 0, 0.5, 0.0
        self.products = self.squares = 0.0

    def learn(self, values: Floats, covariate: Floats | None) -> None:
        if not (n := len(values)):
            return
        self.seen += n
        rate = n / min(self.seen, max(n, MEMORY))
        self.centre = min(max(self.centre + rate * (float(values.mean()) - self.centre), 0), 1)
        if covariate is not None:
            mean = float(covariate.mean())
            self.covariate_centre += rate * (mean - self.covariate_centre)
            self.products += float(((covariate - mean) * (values - values.mean())).sum())
            self.squares += float(np.square(covariate - mean).sum())

    def predict(self, covariate: Floats | None) -> Floats | float:
        if covariate is None or self.squares < 1e-200:
            return self.centre
        slope = self.products / self.squares
        return np.clip(self.centre + slope * (covariate - self.covariate_centre), 0, 1)


class Residuals:
    """Values in [low, high], laid out by cell, with the confidence sequences that they give."""

    def __init__(
        self,
        cells: Cells,
        values: Floats,
        limits: tuple[float, float],
        pilot: Flags,
        covariate: Floats | None = None,
    ) -> None:
        self.low, self.span = limits[0], limits[1] - limits[0]
        scaled = np.clip((values - self.low) / self.span, 0, 1)
        residuals, self.centres = np.empty(len(values)), np.empty(cells.closed)
        predictor = Predictor()
        for period in range(cells.closed):
            rows = cells.period(period)
            own, given = scaled[rows], None if covariate is None else covariate[rows]
            first = pilot[rows]
            if first.any():
                predictor.learn(own[first], None if given is None else given[first])
            self.centres[period] = predictor.centre
            residuals[rows] = own - predictor.predict(given)
            if first.any():
                own, given = own[~first], None if given is None else given[~first]
            predictor.learn(own, given)
        self.means = self.span * cells.sums(residuals) / np.maximum(cells.counts, 1)
        self.counts = cells.counts - cells.sums(pilot).astype(np.int64)
        # A pilot without any spread has missed some rare event, and is credited with half of one.
        spread = float(np.square(residuals[pilot]).sum())
        self.variance = (spread if spread > 1e-20 else 0.5) / max(pilot.sum(), 1)
        self.cells = cells
        self.groups = [
            residuals[rows] if n == rows.stop - rows.start else residuals[rows][~pilot[rows]]
            for rows, n in zip(cells.slices(), self.counts.ravel().tolist(), strict=True)
        ]

    def _sequence(self, arm: int, other: int, probabilities: list[float], alone: bool) -> Floats:
        weights = self.counts[:, [arm, other]].min(axis=1).tolist()
        # A normal mixture with this scale gives about the narrowest bounds after that many pairs.
        pairs = self.cells.likely_total(next((weight for weight in weights if weight), 1))
        bets = tuned_bets(2 / math.sqrt(pairs * self.variance))
        bounds = np.empty((len(weights), len(probabilities), 2))
        latest = [(-math.inf, math.inf)] * len(probabilities)
        for period, weight in enumerate(weights):
            if weight:
                cell = period * self.cells.n_arms
                rival = np.zeros(weight) if alone else self.groups[cell + other]
                bets.add_period([self.groups[cell + arm], rival])
                latest = [bets.interval(0, 1, p) for p in probabilities]
            bounds[period] = latest
        return bounds.T

    def difference(self, arm: int, other: int, probabilities: list[float]) -> Floats:
        """Bounds on the difference of two means, as (low, high) x probabilities x periods.

        Each bound is ever wrong with at most its probability. A period weighs as much as the lesser
        of the two arms' counts.
        """
        return self.span * self._sequence(arm, other, probabilities, False)

    def level(self, arm: int, other: int, probabilities: list[float]) -> Floats:
        """The same for one arm's mean, with the pair's weights. There must be no covariate."""
        weights = self.counts[:, [arm, other]].min(axis=1)
        centre = (weights * self.centres).cumsum() / np.maximum(weights.cumsum(), 1)
        bounds: Floats = centre + self._sequence(arm, other, probabilities, True)
        return self.low + self.span * np.clip(bounds, 0, 1)
