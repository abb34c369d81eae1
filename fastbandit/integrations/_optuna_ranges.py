"""The ranges that a study's parameters have had.

Optuna lets one name have several ranges, for two different reasons. The range may depend on earlier
parameters, as in `suggest_float("b", 0, a)`; then all its ranges are in use together. Or the user
may have changed it part of the way through; then the old range is replaced.
"""

from __future__ import annotations

import itertools
import math
from collections import Counter
from typing import TYPE_CHECKING, Any

import numpy as np
from optuna.distributions import CategoricalDistribution

from fastbandit.tuning.axes import Axis, Interval, Options, Steps, Uneven

if TYPE_CHECKING:
    from optuna.trial import FrozenTrial

    from fastbandit._typing import Floats

RECENT = 32  # A trial can replace only this many of the latest ranges, which bounds its cost.
MAX_PATIENCE = 8  # However often a range has come back, this many more misses replace it.
SCHEDULE = (
    5  # A range that has changed this often, always shrinking or always growing, is scheduled.
)


class _LogIntegers(Uneven):
    def __init__(self, low: int, high: int) -> None:
        self.low, self.high, self.size = low, high, high - low + 1
        self.start, self.span = math.log(low - 0.5), math.log((high + 0.5) / (low - 0.5))

    def value(self, place: float) -> int:
        return min(max(round(math.exp(self.start + place * self.span)), self.low), self.high)

    def place(self, value: Any) -> float:
        inside = self.low <= value <= self.high
        return (math.log(value) - self.start) / self.span if inside else math.nan

    def snap(self, places: Floats) -> Floats:
        values = np.round(np.exp(self.start + places * self.span)).clip(self.low, self.high)
        return np.asarray((np.log(values) - self.start) / self.span)


def axis_of(distribution: Any) -> Axis:
    if isinstance(distribution, CategoricalDistribution):
        return Options(list(distribution.choices))
    low, high, step = distribution.low, distribution.high, distribution.step
    if distribution.single():
        return Options([low])
    if step is None:
        return Interval(low, high, distribution.log)
    return _LogIntegers(low, high) if distribution.log else Steps(low, high, step)


class _Range:
    """One range of one parameter, and the values of the earlier parameters that have led to it."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.successor: Any = None  # This is the distribution that has replaced it, if one has.
        self.misses = 0  # Since its last use, this many trials should have had it but did not.
        self.returns = 0  # It has been used again after a miss this many times.
        self.unread: list[FrozenTrial] = []  # Most parameters have one range, and never read these.
        self._seen: dict[str, set[float]] = {}
        self._spans: dict[str, tuple[float, float]] = {}

    def _earlier(self, trial: FrozenTrial) -> dict[str, float]:
        names = itertools.takewhile(lambda name: name != self.name, trial.params)
        return {n: trial.distributions[n].to_internal_repr(trial.params[n]) for n in names}

    def is_due_in(self, trial: FrozenTrial) -> bool:
        """Whether the trial's earlier parameters are like those that have led to this range."""
        while self.unread:
            for name, value in self._earlier(self.unread.pop()).items():
                self._seen.setdefault(name, set()).add(value)
                low, high = self._spans.get(name, (value, value))
                self._spans[name] = min(low, value), max(high, value)
        for name, value in self._earlier(trial).items():
            if value in self._seen.get(name, ()):
                continue
            if name not in self._seen or isinstance(
                trial.distributions[name], CategoricalDistribution
            ):
                return False
            # A range that has come back may depend on a threshold, so it then gets no margin.
            low, high = self._spans[name]
            margin = 0 if self.returns else high - low
            if not low - margin <= value <= high + margin:
                return False
        return True


class Ranges:
    """What the finished trials show of each parameter's ranges."""

    def __init__(self) -> None:
        self.latest: dict[str, Any] = {}
        self.revision = 0  # It changes whenever a range is replaced or comes back.
        self._all: dict[tuple[str, Any], _Range] = {}
        self._in_use: dict[str, dict[Any, _Range]] = {}  # The most recently used comes last.
        self._changes: dict[str, Counter[int]] = {}  # These count the signs of changes in width.

    def observe(self, trial: FrozenTrial) -> None:
        for name, distribution in trial.distributions.items():
            if not isinstance(distribution, CategoricalDistribution):  # Choices cannot change.
                self._observe(trial, name, distribution)
                self._count_change(name, self.latest.get(name, distribution), distribution)
        self.latest |= trial.distributions

    def _count_change(self, name: str, old: Any, new: Any) -> None:
        if old != new and not isinstance(old, CategoricalDistribution):
            self.revision += self._is_scheduled(name)
            growth = (new.high - new.low) - (old.high - old.low)
            self._changes.setdefault(name, Counter())[int(np.sign(growth))] += 1

    def _is_scheduled(self, name: str) -> bool:
        """A range that is new in every trial seems to depend on the others, but for its trend."""
        signs = self._changes.get(name)
        return signs is not None and len(signs) == 1 and signs[1] + signs[-1] >= SCHEDULE

    def _observe(self, trial: FrozenTrial, name: str, distribution: Any) -> None:
        in_use = self._in_use.setdefault(name, {})
        own = self._all.setdefault((name, distribution), _Range(name))
        own.unread.append(trial)
        self.revision += own.successor is not None
        own.successor, own.returns, own.misses = None, own.returns + (own.misses > 0), 0
        in_use.pop(distribution, None)
        for key, other in list(itertools.islice(reversed(in_use.items()), RECENT)):
            if other.is_due_in(trial):
                other.misses += 1
                # Workers with the old code and the new may run side by side for a while.
                if other.misses > min(2 * other.returns, MAX_PATIENCE):
                    other.successor = distribution
                    del in_use[key]
                    self.revision += 1
        in_use[distribution] = own

    def is_dependent(self, name: str) -> bool:
        """Whether the parameter's range depends on other parameters."""
        return len(self._in_use.get(name, ())) > 1 and not self._is_scheduled(name)

    def current(self, name: str, distribution: Any) -> Any:
        """Return the distribution that a trial which had this one would get now."""
        if self._is_scheduled(name):
            return self.latest[name]
        while name in self._in_use and (known := self._all.get((name, distribution))):
            if known.successor is None:
                break
            distribution = known.successor
        return distribution

    def space(self) -> dict[str, Any]:
        """Return a distribution for each parameter that can take several values."""
        space = {}
        for name, latest in sorted(self.latest.items()):
            in_use = self._in_use[name] if self.is_dependent(name) else [latest]
            if found := next((each for each in in_use if not each.single()), None):
                space[name] = found
        return space
