"""A search space as the unit cube: a uniform point of the cube is a draw from the user's prior."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Iterable, Mapping, Set, Sized
from typing import TYPE_CHECKING, Any

import numpy as np

from fastbandit.tuning.axes import Axis, Continuous, Discrete, Interval, Options, Steps, Uneven
from fastbandit.tuning.conditions import Condition, unused
from fastbandit.tuning.history import Params
from fastbandit.tuning.random_variables import as_frozen, is_random_variable
from fastbandit_core.base import checks

if TYPE_CHECKING:
    from fastbandit._typing import Floats

MAX_PARAMETERS = 1000
MAX_OPTIONS = 10**6
EDGE = 2.0**-53  # This keeps points off the cube's faces, where a distribution may be infinite.
TRIES = 64
MAX_DEPTH = 3  # Options are searched to this depth for distributions. A list may hold itself.


def _distribution(name: str, distribution: Any) -> Axis:
    try:
        low, high = distribution.support()
    except TypeError:
        raise TypeError(f"the distribution of {name!r} needs its arguments") from None
    invalid = f"the distribution of {name!r} has invalid arguments, or arrays for them"
    if np.ndim(low) or not low <= high:
        raise ValueError(invalid)
    # SciPy takes as long over one quantile as the tuner does over a trial: skip it where we can.
    bounded = math.isfinite(low) and math.isfinite(high)
    family = getattr(getattr(distribution, "dist", None), "name", None) if bounded else None
    if family == "uniform" and low < high:
        return Interval(float(low), float(high))
    if (
        family in ("loguniform", "reciprocal")
        and len(distribution.args) < 3
        and not distribution.kwds.get("loc")
    ):
        return Interval(float(low), float(high), log=True)
    if family == "randint" and float(low).is_integer():
        return Steps(int(low), int(high))
    if not np.isfinite(distribution.ppf(0.5)):
        raise ValueError(invalid)
    return Discrete(distribution) if hasattr(distribution, "pmf") else Continuous(distribution)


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


def is_distribution(item: Any) -> bool:
    return hasattr(item, "rvs") or hasattr(item, "ppf") or is_random_variable(item)


def _holds_distribution(items: Collection[Any], depth: int = 0) -> bool:
    """A family, such as `stats.norm`, is a fair option: it has no arguments to be sampled with."""
    if depth > MAX_DEPTH or {int, float, str}.issuperset(map(type, items)):
        return False
    for item in items:
        if isinstance(item, list | tuple | dict):
            if _holds_distribution(item.values() if isinstance(item, dict) else item, depth + 1):
                return True
        elif hasattr(item, "rvs") or is_random_variable(item):
            family = hasattr(item, "freeze") and not hasattr(item, "pk")
            if not family and not isinstance(item, type):
                return True
    return False


class SavedSpace(dict[str, Any]):
    """The space of a saved search. It opens even if a list of its options holds a distribution."""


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
            if is_random_variable(given):
                given = as_frozen(name, given)
            if isinstance(given, Axis):
                self.given[name] = self.axes[name] = given
            elif hasattr(given, "ppf"):
                self.given[name], self.axes[name] = given, _distribution(name, given)
            else:
                self.given[name] = _options(name, given)
                self.axes[name] = Options(self.given[name])
                if not isinstance(space, SavedSpace) and _holds_distribution(self.given[name]):
                    raise TypeError(
                        f"the options of {name!r} hold a distribution, which would be passed on "
                        "unsampled: make it a parameter of its own"
                    )
        axes = list(self.axes.values())
        self.dim, self.size = len(axes), math.prod(float(axis.size) for axis in axes)
        self.cells = np.array([axis.cells for axis in axes], float)
        self.unordered = np.array([not axis.ordered for axis in axes])
        # The user gave no ends for these, and the faces of the cube are wildly unlikely values.
        self.tailed = np.array([isinstance(axis, Continuous | Discrete) for axis in axes])
        self.conditions: list[Condition] = []
        # If set, this moves each point that stands for a tried configuration onto that trial's.
        self.merge: Callable[[Floats], Floats] | None = None
        self.reals = [n for n, axis in self.axes.items() if isinstance(axis, Interval | Continuous)]
        self._even = np.flatnonzero(self.cells)
        self._uneven = [(j, axis) for j, axis in enumerate(axes) if isinstance(axis, Uneven)]

    def snap(self, points: Floats) -> Floats:
        """Move each row into the cube, and to the centre of its cell.

        A parameter that goes unused stands in the middle, so that a configuration has one point.
        """
        points = self.centres(points)
        if self.conditions:
            points = np.where(unused(self.conditions, points), 0.5, points)
        return self.merge(points) if self.merge else points

    def centres(self, points: Floats) -> Floats:
        points = np.minimum(np.maximum(points, EDGE), 1 - EDGE)
        if len(self._even):
            cells = self.cells[self._even]
            points[:, self._even] = (np.floor(points[:, self._even] * cells) + 0.5) / cells
        for j, axis in self._uneven:
            points[:, j] = axis.snap(points[:, j])
        return points

    def draw_new(self, rng: np.random.Generator, *taken: Collection[bytes]) -> Floats:
        """Draw a point in none of `taken`. If none is found, give up on the last, and so on."""
        taken = tuple(keys for keys in taken if len(keys) < self.size)
        # The last round has enough draws to find the one free point of a small or crowded space.
        crowded = self.size <= max(1000, 2 * sum(map(len, taken)))
        for n in (1, TRIES, *([int(20 * self.size)] if crowded else [])):
            for point in self.snap(rng.random((n, self.dim))):
                if not any(point.tobytes() in keys for keys in taken):
                    return np.array(point)
        return self.draw_new(rng, *taken[:-1])

    def params(self, point: Floats, known: Mapping[str, Any] | None = None) -> dict[str, Any]:
        """The values at a point. Those `known` stand: a trip through the cube would round them."""
        places, known = zip(self.axes.items(), point.tolist(), strict=True), known or {}
        return {n: known[n] if n in known else axis.value(place) for (n, axis), place in places}

    def many_params(self, points: Floats, exact: Mapping[str, Floats]) -> list[Params]:
        """`params` for each row, given the columns of its `exact` values."""
        columns = [
            exact[name].tolist() if name in exact else map(axis.value, places.tolist())
            for (name, axis), places in zip(self.axes.items(), points.T, strict=True)
        ]
        return [Params(zip(self.axes, row, strict=False)) for row in zip(*columns, strict=True)]

    def exact(self, params: Mapping[str, Any]) -> dict[str, Any]:
        """The continuous values, which are those that rounding would change."""
        return {name: float(params[name]) for name in self.reals}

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
