"""A search space as the unit cube: a uniform point of the cube is a draw from the user's prior."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable, Mapping, Set, Sized
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from fastbandit_core import checks

if TYPE_CHECKING:
    from fastbandit._typing import Floats

MAX_PARAMETERS = 1000
MAX_OPTIONS = 10**6
MAX_CELLS = 2**50  # past this, doubles cannot tell neighbouring cells apart
EDGE = 2.0**-53  # keeps points off the cube's faces, where a distribution may be infinite
TRIES = 64


class Axis:
    """One parameter. A discrete one gives each value the centre of a cell of [0, 1]."""

    size: float = math.inf  # the number of values
    cells = 0  # the same, where all cells are equally wide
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
    """low, low + step, ..., high."""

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
    def __init__(self, law: Any) -> None:
        self.law = law

    def value(self, place: float) -> float:
        return float(self.law.ppf(place))

    def place(self, value: Any) -> float:
        low, high = self.law.support()
        return float(self.law.cdf(value)) if low <= value <= high else math.nan


class Discrete(Uneven):
    def __init__(self, law: Any) -> None:
        self.law = law
        low, high = law.support()
        self.size = len(law.xk) if hasattr(law, "xk") else float(high - low + 1)

    def value(self, place: float) -> float:
        x = float(self.law.ppf(place))
        return int(x) if x.is_integer() else x

    def place(self, value: Any) -> float:
        return float(self._centre(value)) if self.law.pmf(value) > 0 else math.nan

    def snap(self, places: Floats) -> Floats:
        return self._centre(self.law.ppf(places))

    def _centre(self, values: Any) -> Floats:
        return np.asarray(self.law.cdf(values) - self.law.pmf(values) / 2)


def _distribution(name: str, law: Any) -> Axis:
    try:
        low, high = law.support()
    except TypeError:
        raise TypeError(f"the distribution of {name!r} needs its arguments") from None
    if np.ndim(low) or not low <= high or not np.isfinite(law.ppf(0.5)):
        raise ValueError(f"the distribution of {name!r} has invalid arguments, or arrays for them")
    # SciPy takes as long over one quantile as the tuner does over a trial: skip it where we can.
    family = getattr(getattr(law, "dist", None), "name", None)
    if family == "uniform" and low < high:
        return Interval(float(low), float(high))
    if family in ("loguniform", "reciprocal") and len(law.args) < 3 and not law.kwds.get("loc"):
        return Interval(float(low), float(high), log=True)
    if family == "randint" and float(low).is_integer():
        return Steps(int(low), int(high))
    return Discrete(law) if hasattr(law, "pmf") else Continuous(law)


def _options(name: str, given: Any) -> list[Any]:
    listed = isinstance(given, Iterable) and isinstance(given, Sized)
    if not listed or isinstance(given, str | bytes | Set | Mapping):
        raise TypeError(
            f"{name!r} must map to a list or a frozen scipy.stats distribution, "
            f"such as [3], [1, 2] or stats.uniform(0, 1); got {checks.show(given)}"
        )
    if isinstance(given, tuple) and len(given) == 2 and all(type(x) in (int, float) for x in given):
        raise TypeError(
            f"{name!r} is {given}, which could be a range or two options: give a list for "
            "options, and scipy.stats.uniform, loguniform or randint for a range"
        )
    checks.count(f"the number of options for {name!r}", len(given), 1, MAX_OPTIONS)
    return [x.item() if isinstance(x, np.number | np.bool_ | np.str_) else x for x in given]


class Space:
    def __init__(self, space: Mapping[str, Any]) -> None:
        if not isinstance(space, Mapping):
            raise TypeError(f"space must be a dict from names to values, got {checks.show(space)}")
        checks.count("the number of parameters in space", len(space), 1, MAX_PARAMETERS)
        self.given: dict[str, Any] = {}
        self.axes: dict[str, Axis] = {}
        for name, given in space.items():
            if not isinstance(name, str):
                raise TypeError(f"a parameter's name must be a string, got {checks.show(name)}")
            if isinstance(given, Axis):
                self.given[name] = self.axes[name] = given
            elif hasattr(given, "ppf"):
                self.given[name], self.axes[name] = given, _distribution(name, given)
            else:
                self.given[name] = _options(name, given)
                self.axes[name] = Options(self.given[name])
        axes = list(self.axes.values())
        self.dim, self.size = len(axes), math.prod(float(axis.size) for axis in axes)
        self.cells = np.array([axis.cells for axis in axes], float)
        self.unordered = np.array([not axis.ordered for axis in axes])
        self._even = np.flatnonzero(self.cells)
        self._uneven = [(j, axis) for j, axis in enumerate(axes) if isinstance(axis, Uneven)]

    def snap(self, points: Floats) -> Floats:
        """Move each row into the cube, and to the centre of its cell."""
        points = np.minimum(np.maximum(points, EDGE), 1 - EDGE)
        if len(self._even):
            cells = self.cells[self._even]
            points[:, self._even] = (np.floor(points[:, self._even] * cells) + 0.5) / cells
        for j, axis in self._uneven:
            points[:, j] = axis.snap(points[:, j])
        return points

    def draw(self, rng: np.random.Generator, n: int) -> Floats:
        return self.snap(rng.random((n, self.dim)))

    def draw_new(self, rng: np.random.Generator, *taken: Collection[bytes]) -> Floats:
        """A point in none of `taken`. Where none is found, give up on the last, and so on."""
        taken = tuple(keys for keys in taken if len(keys) < self.size)
        # Enough draws to come upon the last free point of a small space.
        for n in (1, TRIES, *([int(20 * self.size)] if self.size <= 1000 else [])):
            points = self.draw(rng, n)
            for point in points:
                if not any(point.tobytes() in keys for keys in taken):
                    return np.array(point)
        return self.draw_new(rng, *taken[:-1])

    def params(self, point: Floats) -> dict[str, Any]:
        places = zip(self.axes.items(), point.tolist(), strict=True)
        return {name: axis.value(place) for (name, axis), place in places}

    def exact(self, params: Mapping[str, Any]) -> dict[str, Any]:
        """The continuous values, which a trip through the cube and back would round."""
        names = (n for n, axis in self.axes.items() if isinstance(axis, Interval | Continuous))
        return {name: float(params[name]) for name in names}

    def point(self, params: Mapping[str, Any]) -> Floats:
        if not isinstance(params, Mapping):
            raise TypeError(f"params must be a dict, got {checks.show(params)}")
        if odd := params.keys() ^ self.axes.keys():
            raise ValueError(f"params must match the space: {checks.show(odd)} missing or unknown")
        places = []
        for name, axis in self.axes.items():
            if not isinstance(axis, Options):
                checks.number(name, params[name])
            places.append(axis.place(params[name]))
            if math.isnan(places[-1]):
                raise ValueError(f"{name!r} cannot be {checks.show(params[name])} in this space")
        return np.array(self.snap(np.array([places]))[0])
