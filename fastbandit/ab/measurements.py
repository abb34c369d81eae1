"""One metric's values for all the units, and the bounds on its lifts."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from fastbandit.ab.assignment import mix
from fastbandit.ab.residuals import Residuals, choose_pilot
from fastbandit.models import Bounded

if TYPE_CHECKING:
    from collections.abc import Callable

    from fastbandit._typing import Floats
    from fastbandit.ab.cells import Cells
    from fastbandit.ab.metrics import Metric
    from fastbandit.ab.units import Units
    from fastbandit.models import Model

MAIN_SHARE = 0.8  # A ratio's main bound gets this much of the error, and eight others the rest.
MAX_COUNT = 10  # A whole number up to this may count a row's conversions; others are amounts.


def _refuse_amounts(name: str, rows: Floats) -> None:
    """The arm with more buyers may earn less, so the user must say which question is meant."""
    values = rows[(np.abs(rows) > 0) & (rows != 1)]  # A missing value is NaN here.
    if (amounts := values[~np.isin(values, range(MAX_COUNT + 1))]).size:
        raise ValueError(
            f"column {name!r} holds amounts, such as {amounts.max():g}: give "
            "model=Bounded(low, high, clip=True) to compare them, with the range of one unit's "
            "total, or model=Bernoulli() to compare the shares of units with any"
        )


class Totals:
    """One column's total for each unit of the closed periods, with its sums by cell."""

    def __init__(
        self, name: str, rows: Floats, model: Model | None, role: str, units: Units, cells: Cells
    ) -> None:
        self.name, self.cells = name, cells
        self.limits = (model.low, model.high) if isinstance(model, Bounded) else (0.0, 1.0)
        self.is_conversion = role == "metric" and not isinstance(model, Bounded)
        if self.is_conversion and model is None:
            _refuse_amounts(name, rows)
        scale = max(map(abs, self.limits))
        totals = units.any_positive(rows) if self.is_conversion else units.sums(rows, scale)
        self.raw = totals[cells.members]
        self.ignores_size = self.is_conversion and bool(((rows > 0) & (rows != 1)).any())
        if role == "denominator":
            if self.raw.min(initial=0) < 0 or self.limits[1] <= 0:
                raise ValueError(f"{name!r} is a denominator, so it must not be negative")
            self.limits = (max(self.limits[0], 0), self.limits[1])
        low, high = self.limits
        # A sum such as 0.1 + 0.2 may pass a limit of 0.3 by rounding alone.
        outside = (self.raw < low - 1e-12 * scale) | (self.raw > high + 1e-12 * scale)
        self.n_clipped = int(outside.sum())
        if self.n_clipped and not (isinstance(model, Bounded) and model.clip):
            setting = "denominator_model" if role == "denominator" else "model"
            raise ValueError(
                f"the units' totals of {name!r} run from {self.raw.min():g} to {self.raw.max():g}, "
                f"outside [{low:g}, {high:g}]: give {setting}=Bounded(low, high) a range that was "
                "chosen beforehand, with clip=True if a few may pass it"
            )
        mixed = units.switched_in_window & ~units.switched_at_once
        where, size = cells.switcher_cells[mixed], cells.enrolled.size
        self.mixed_counts, self.mixed_sums = (
            np.bincount(where, weights, size).reshape(cells.enrolled.shape)[: cells.closed]
            for weights in (None, np.clip(totals[units.switchers[mixed]], low, high))
        )

    def summarize(self) -> None:
        """Call this once `raw` is in its final order."""
        self.values = np.clip(self.raw, *self.limits)
        self.sums = self.cells.sums(self.values)
        self.raw_sums = self.cells.sums(self.raw) if self.n_clipped else self.sums

    def means_if_mixed_were(self, value: float) -> Floats:
        """Each cell's mean if every unit that saw several arms had this value."""
        torn = self.cells.torn[:, None]
        sizes: Floats = np.maximum(self.cells.counts + torn, 1.0)
        sums: Floats = self.sums - self.mixed_sums + (self.mixed_counts + torn) * value
        return sums / sizes


def _sort_within_cells(cells: Cells, columns: list[Floats]) -> None:
    """Put the units in an order that their values alone decide, so that no rounding can differ."""
    if len(columns) == 1:
        for rows in cells.slices():
            columns[0][rows].sort()
        return
    keys = np.zeros(len(columns[0]), np.uint64)
    for column in columns:
        keys = mix(keys ^ column.view(np.uint64))
    for rows in cells.slices():
        order = keys[rows].argsort()
        for column in columns:
            column[rows] = column[rows][order]


def _corners(operation: np.ufunc, first: Floats, second: Floats) -> Floats:
    """The range of a product or a quotient over two intervals."""
    corners = operation(first[:, None], second[None])
    return np.array([corners.min(axis=(0, 1)), corners.max(axis=(0, 1))])


class Measurements:
    """`probabilities` are those with which a bound may be wrong: to decide, and to report."""

    def __init__(
        self,
        metric: Metric,
        read: Callable[[str, str], Floats],
        units: Units,
        cells: Cells,
        probabilities: list[float],
    ) -> None:
        self.metric, self.cells, self.probabilities = metric, cells, probabilities
        self.sign = 1 if metric.direction == "maximize" else -1
        self._bounds: dict[tuple[int, int], Floats] = {}
        name, role = metric.metric, "metric" if metric.denominator is None else "numerator"
        self.top = top = Totals(name, read(name, "metric"), metric.model, role, units, cells)
        self.bottom = covariate = None
        if (below := metric.denominator) is not None:
            model = metric.denominator_model or metric.model
            self.bottom = Totals(
                below, read(below, "denominator"), model, "denominator", units, cells
            )
        if (given := metric.covariate) is not None:
            covariate = units.at_enrolment(repr(given), read(given, "covariate"))[cells.members]
        self.parts = [top] if self.bottom is None else [top, self.bottom]
        columns = [part.raw for part in self.parts]
        _sort_within_cells(cells, columns if covariate is None else [*columns, covariate])
        for part in self.parts:
            part.summarize()

        if (bottom := self.bottom) is None:
            self.guess = 0.0
            everyone = np.ones(len(top.values), bool)
            pilot = choose_pilot(cells, top.values, everyone, 0.5 if covariate is None else 0.6)
            self.main = self.plain = Residuals(cells, top.values, top.limits, pilot, covariate)
        else:
            # An error in this guess widens the bounds in proportion, so the pilot is larger.
            pilot = choose_pilot(cells, top.values, bottom.values > 0, 2 / 3)
            total = bottom.values[pilot].sum()
            self.guess = float(top.values[pilot].sum() / total) if total else 0.0
            shifts = self.guess * np.array(bottom.limits)
            limits = top.limits[0] - shifts.max(), top.limits[1] - shifts.min()
            values = top.values - self.guess * bottom.values
            self.main = self.plain = Residuals(cells, values, limits, pilot)
            self.denominators = Residuals(cells, bottom.values, bottom.limits, pilot)
            if covariate is not None:
                self.main = Residuals(cells, values, limits, pilot, covariate)

        # This is the variance of each cell's mean of what clipping removes.
        self.clipped = any(part.n_clipped for part in self.parts)
        self.clipped_variance = np.zeros(cells.counts.shape)
        if self.clipped:
            removed = top.raw - top.values
            if bottom is not None:
                removed -= self.guess * (bottom.raw - bottom.values)
            n = np.maximum(cells.counts, 1)
            m2 = cells.sums(removed**2) - cells.sums(removed) ** 2 / n
            self.clipped_variance = np.maximum(m2, 0) / n**2

    def bounds(self, arm: int, other: int) -> Floats:
        """Bounds on the lift of `arm` over `other`, as (low, high) x (decide, report) x periods."""
        if arm < other:
            return -self.bounds(other, arm)[::-1]
        if (arm, other) not in self._bounds:
            self._bounds[arm, other] = (
                self.main.difference(arm, other, self.probabilities)
                if self.bottom is None
                else self._ratio_bounds(arm, other)
            )
        return self._bounds[arm, other]

    def _ratio_bounds(self, arm: int, other: int) -> Floats:
        """docs/ab-tests.md derives this, under "Ratios"."""
        main = [p * MAIN_SHARE for p in self.probabilities]
        side = [p * (1 - MAIN_SHARE) / 8 for p in self.probabilities]
        own = self.denominators.level(arm, other, side)
        others = self.denominators.level(other, arm, side)
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            offset = _corners(np.divide, self.plain.level(other, arm, side), others)
            shift = _corners(np.multiply, self.denominators.difference(arm, other, side), offset)
            bounds = _corners(np.divide, self.main.difference(arm, other, main) - shift[::-1], own)
        known = (own[0] > 0) & (others[0] > 0) & np.isfinite(bounds).all(axis=0)
        return np.where(known, bounds, np.array([-np.inf, np.inf])[:, None, None])
