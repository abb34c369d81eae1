"""Trials, and the record of them from which every method works."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn

import numpy as np

if TYPE_CHECKING:
    from fastbandit._typing import Floats, Integers

ROUNDING = 1e-12  # Two results within this relative distance are the same.
COIN_REPEATS = 30  # Results that are all 0 or 1 often agree at random, so more must agree.


class Params(dict[str, Any]):
    """A dict that cannot be changed."""

    def _refuse(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise TypeError("a trial's params cannot be changed; dict(trial.params) is a copy that can")

    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return Params, (dict(self),)


@dataclass(frozen=True)
class Trial:
    """One call of the objective."""

    number: int
    params: dict[str, Any] = field(hash=False)
    resource: int | None = None  # Only Hyperband and halving set this.
    value: float | None = field(default=None, compare=False)  # It is NaN if the trial failed.
    error: str | None = field(default=None, compare=False)  # This says why it failed.


class Proposal(NamedTuple):
    point: Floats
    resource: int | None = None
    tag: tuple[int, ...] = ()  # This is for the method's own use.


class History:
    """Trials in order of number. A configuration is known by the number of its first trial."""

    def __init__(self, dim: int, sign: int, noisy: bool | None) -> None:
        self.sign, self._declared = sign, noisy
        self.trials: list[Trial] = []
        self.tags: dict[int, tuple[int, ...]] = {}
        self.firsts: dict[bytes, int] = {}  # This maps each point to its first trial's number.
        self._points = np.empty((0, dim))
        self._columns = np.empty(0, [("score", float), ("config", np.int64), ("told", bool)])

    def __len__(self) -> int:
        return len(self.trials)

    def open(self, proposal: Proposal, params: dict[str, Any]) -> Trial:
        number = len(self)
        if number >= len(self._columns):
            self._points = np.resize(self._points, (2 * number + 16, len(proposal.point)))
            self._columns = np.resize(self._columns, 2 * number + 16)
        key, trial = proposal.point.tobytes(), Trial(number, Params(params), proposal.resource)
        self._points[number], self.tags[number] = proposal.point, proposal.tag
        self._columns[number] = math.nan, self.firsts.get(key, number), False
        self.trials.append(trial)  # Ctrl-C before this line leaves no trace.
        self.firsts.setdefault(key, number)
        return trial

    def close(self, number: int, value: float, error: str | None) -> None:
        self._columns[number] = self.sign * value, self.configs[number], True
        asked = self.trials[number]
        self.trials[number] = Trial(number, asked.params, asked.resource, value, error)

    def fill(self, points: Floats, trials: list[Trial]) -> None:
        """Take a whole record at once, in place of an empty one."""
        self.trials, self._points = trials, points.copy()
        self.tags = dict.fromkeys(range(len(trials)), ())
        self._columns = columns = np.empty(len(trials), self._columns.dtype)
        values = [trial.value for trial in trials]
        columns["score"] = self.sign * np.array(values, float)
        columns["told"] = [value is not None for value in values]
        columns["config"] = [self.firsts.setdefault(x.tobytes(), n) for n, x in enumerate(points)]

    def first_params(self, point: Floats) -> dict[str, Any]:
        """Return the first trial's params at this point, which a repeat must match exactly."""
        first = self.firsts.get(point.tobytes())
        return {} if first is None else self.trials[first].params

    def truncate(self, length: int) -> None:
        """Forget the trials from this number on."""
        for number in range(length, len(self)):
            if self.configs[number] == number:
                del self.firsts[self.points[number].tobytes()]
        del self.trials[length:]

    @property
    def points(self) -> Floats:
        return self._points[: len(self)]

    @property
    def scores(self) -> Floats:
        """Higher is better. A trial that failed or is still running has NaN."""
        return self._columns["score"][: len(self)]

    @property
    def configs(self) -> Integers:
        return self._columns["config"][: len(self)]

    @property
    def told(self) -> Integers:
        return self._columns["told"][: len(self)].nonzero()[0]

    @property
    def running(self) -> Integers:
        return (~self._columns["told"][: len(self)]).nonzero()[0]

    @property
    def succeeded(self) -> Integers:
        return (~np.isnan(self.scores)).nonzero()[0]

    def mean_scores(self, numbers: Integers) -> Floats:
        """For each trial given, average the scores of those given with its configuration."""
        configs, scores = self.configs[numbers], self.scores[numbers]
        if len(self.firsts) == len(self):
            return scores
        one = np.empty(len(self))  # Taken relative to one of them, equal scores average exactly.
        one[configs] = scores
        deviations = (scores / 2 - one[configs] / 2) / np.bincount(configs)[configs]
        return np.asarray(2 * (one[configs] / 2 + np.bincount(configs, deviations)[configs]))

    def noisy(self, repeats: int = 1) -> bool | None:
        """Return True once a repeat differs, False once so many agree, and None until then."""
        if self._declared is not None or len(self.firsts) == len(self):
            return self._declared
        numbers = self.succeeded
        scores = self.scores[numbers]
        if (np.abs(self.mean_scores(numbers) / 2 - scores / 2) > ROUNDING * np.abs(scores)).any():
            return True
        if ((scores == 0) | (np.abs(scores) == 1)).all():
            repeats = COIN_REPEATS
        distinct = np.count_nonzero(np.bincount(self.configs[numbers]))
        if len(np.unique(scores)) < distinct:  # Configurations tie, so noisy repeats might too.
            repeats = max(repeats, 2)
        return False if len(numbers) - distinct >= repeats else None
