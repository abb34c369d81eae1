"""Single parameters. Each maps its values to places in [0, 1], and back."""

from __future__ import annotations

import math
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from fastbandit._typing import Floats

MAX_CELLS = 2**50  # Past this, doubles cannot tell neighbouring cells apart.


class Axis:
    """One parameter. A discrete one gives each value the centre of a cell of [0, 1]."""

    size: float = math.inf  # This is the number of values.
    cells = 0  # This is the same number if all cells are equally wide, and otherwise 0.
    ordered = True

    def value(self, place: float) -> Any:
        raise NotImplementedError

    def place(self, value: Any) -> float:
        """The inverse of `value`; NaN for a value that the parameter cannot take."""
        raise NotImplementedError


class Options(Axis):
    """A list. Numbers are put in order, so that neighbours can learn from each other."""

    def __init__(self, options: list[Any]) -> None:
        self.size = self.cells = len(options)
        self.ordered = all(isinstance(x, Real) and x == x for x in options)
        self.options = sorted(options) if self.ordered else options

    def value(self, place: float) -> Any:
        return self.options[int(place * self.cells)]

    def place(self, value: Any) -> float:
        same = [i for i, option in enumerate(self.options) if _equal(option, value)]
        # True == 1 and 1 == 1.0, yet a list may hold each with a meaning of its own.
        same.sort(key=lambda i: type(self.options[i]) is not type(value))
        return (same[0] + 0.5) / self.cells if same else math.nan


def _equal(first: Any, second: Any) -> bool:
    if isinstance(first, np.ndarray) or isinstance(second, np.ndarray):
        return np.array_equal(first, second)
    return first is second or bool(first == second) or (first != first and second != second)


class Interval(Axis):
    def __init__(self, low: float, high: float, log: bool = False) -> None:
        self.low, self.high, self.log = low, high, log
        self.start, self.end = (math.log(low), math.log(high)) if log else (low, high)

    def value(self, place: float) -> float:
        x = self.start * (1 - place) + self.end * place
        return min(max(math.exp(x) if self.log else x, self.low), self.high)

    def place(self, value: Any) -> float:
        if not self.low <= value <= self.high:
            return math.nan
        return ((math.log(value) if self.log else float(value)) - self.start) / (
            self.end - self.start
        )


class Steps(Axis):
    """The values low, low + step, ..., high."""

    def __init__(self, low: float, high: float, step: float = 1) -> None:
        self.low, self.high, self.step = low, high, step
        self.size = self.count = round((high - low) / step) + 1
        self.cells = min(self.count, MAX_CELLS)

    def value(self, place: float) -> float:
        return min(self.low + self.step * int(place * self.count), self.high)

    def place(self, value: Any) -> float:
        steps = (value - self.low) / self.step
        fits = self.low <= value <= self.high and abs(steps - round(steps)) < 1e-6
        return (round(steps) + 0.5) / self.count if fits else math.nan


class Uneven(Axis):
    """A discrete parameter whose cells differ in width."""

    def snap(self, places: Floats) -> Floats:
        raise NotImplementedError


class Continuous(Axis):
    def __init__(self, distribution: Any) -> None:
        self.distribution = distribution

    def value(self, place: float) -> float:
        return float(self.distribution.ppf(place))

    def place(self, value: Any) -> float:
        low, high = self.distribution.support()
        return float(self.distribution.cdf(value)) if low <= value <= high else math.nan


class Discrete(Uneven):
    def __init__(self, distribution: Any) -> None:
        self.distribution = distribution
        low, high = distribution.support()
        table = getattr(
            getattr(distribution, "dist", distribution), "pk", None
        )  # It is set if the values are listed.
        self.size = float(high - low + 1 if table is None else np.count_nonzero(table))

    def value(self, place: float) -> float:
        x = float(self.distribution.ppf(place))
        return int(x) if x.is_integer() else x

    def place(self, value: Any) -> float:
        return float(self._centre(value)) if self.distribution.pmf(value) > 0 else math.nan

    def snap(self, places: Floats) -> Floats:
        return self._centre(self.distribution.ppf(places))

    def _centre(self, values: Any) -> Floats:
        return np.asarray(self.distribution.cdf(values) - self.distribution.pmf(values) / 2)
