"""Two arms on one metric, period by period: the lift, its bounds, and what could reverse it."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from fastbandit._typing import Floats
    from fastbandit.ab.measurements import Measurements

STANDARD_ERRORS = 2  # A lift must survive this much noise in the amounts that were clipped.


def quotient(top: Floats, bottom: Floats) -> Floats:
    """NaN where the divisor is not positive."""
    return top / np.where(bottom > 0, bottom, np.nan)


class Comparison:
    """Each array has an entry for each closed period, which covers the periods up to it.

    A lift is `arm` less `other`. A gain is the same with its sign set so that more is better.
    """

    def __init__(self, data: Measurements, arm: int, other: int) -> None:
        self.data, self.arm, self.other = data, arm, other
        self.sizes: Floats = np.maximum(data.cells.counts, 1.0)
        self.weights: Floats = data.cells.counts[:, [arm, other]].min(axis=1).astype(float)
        self.base = self._value(other)
        self.unadjusted = self.lift = self._value(arm) - self.base
        if data.metric.covariate is not None:
            means = data.main.means - self._linear_means()
            change = self._total(means[:, arm] - means[:, other])
            self.lift = self.lift + quotient(change, self._divisor(arm))
        self.gain = data.sign * self.lift

    def _linear_means(self) -> Floats:
        data = self.data
        sums = data.top.sums - (0 if data.bottom is None else data.guess * data.bottom.sums)
        return sums / self.sizes

    def _total(self, means: Floats) -> Floats:
        return (self.weights * means).cumsum()

    def _divisor(self, arm: int, raw: bool = False) -> Floats:
        if (bottom := self.data.bottom) is None:
            return self.weights.cumsum()
        return self._total((bottom.raw_sums if raw else bottom.sums)[:, arm] / self.sizes[:, arm])

    def _value(self, arm: int, raw: bool = False) -> Floats:
        sums = self.data.top.raw_sums if raw else self.data.top.sums
        return quotient(self._total(sums[:, arm] / self.sizes[:, arm]), self._divisor(arm, raw))

    def _gain_from(self, own: Floats, others: Floats) -> Floats:
        return self.gain + self.data.sign * (own - others - self.unadjusted)

    @cached_property
    def least_gain(self) -> Floats:
        """The lower bound on which decisions are made."""
        low, high = self.data.bounds(self.arm, self.other)[:, 0]
        return low if self.data.sign > 0 else -high  # type: ignore[no-any-return]

    @cached_property
    def unclipped_gain(self) -> Floats:
        return self._gain_from(self._value(self.arm, True), self._value(self.other, True))

    @cached_property
    def _clipping_error(self) -> Floats:
        variances = [
            quotient(
                self._total(self.weights * self.data.clipped_variance[:, arm]),
                self._divisor(arm) ** 2,
            )
            for arm in (self.arm, self.other)
        ]
        return np.sqrt(variances[0] + variances[1])

    def _extreme(self, arm: int, highest: bool) -> Floats:
        top, bottom = self.data.top, self.data.bottom
        total = self._total(top.means_if_mixed_were(top.limits[highest])[:, arm])
        if bottom is None:
            return quotient(total, self._divisor(arm))
        values = [
            quotient(total, self._total(bottom.means_if_mixed_were(limit)[:, arm]))
            for limit in bottom.limits
        ]
        return (np.maximum if highest else np.minimum)(values[0], values[1])

    @cached_property
    def gain_if_mixed(self) -> Floats:
        """The gain if the units that saw several arms had all done the worst for `arm`."""
        up = self.data.sign > 0
        return self._gain_from(self._extreme(self.arm, not up), self._extreme(self.other, up))

    def doubts(self, period: int, least: float, errors: float = STANDARD_ERRORS) -> set[str]:
        """The kinds of problem that could bring the gain down to `least`."""
        found = set()
        if not self.gain_if_mixed[period] > least:
            found.add("several arms")
        if self.data.clipped and not (
            self.unclipped_gain[period] - errors * self._clipping_error[period] > least
        ):
            found.add("clipping")
        return found
