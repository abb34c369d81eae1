"""The tuner as an Optuna sampler."""

from __future__ import annotations

import copy
import math
import threading
import zlib
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from fastbandit.extras import require
from fastbandit.tuning import Tuner
from fastbandit.tuning.history import Proposal
from fastbandit.tuning.space import Axis, Interval, Options, Space, Steps, Uneven
from fastbandit.tuning.tuner import METHODS, outcome
from fastbandit_core import checks
from fastbandit_core.rng import seed_key

require("optuna", "optuna")

from optuna.distributions import BaseDistribution, CategoricalDistribution  # noqa: E402
from optuna.samplers import BaseSampler  # noqa: E402
from optuna.trial import FrozenTrial, TrialState  # noqa: E402

if TYPE_CHECKING:
    from optuna import Study

    from fastbandit._typing import Floats, Seed

__all__ = ["TopTwoSampler"]

Distributions = dict[str, BaseDistribution]


class TopTwoSampler(BaseSampler):
    """Lets `Tuner` choose a study's parameters. `method` and `noisy` are as for `tune`.

    All that it knows comes from the study's trials, so a study can be resumed from storage or
    shared between processes. Failed and pruned trials count as the worst result so far. A
    parameter that only some trials use is modelled too. Studies must have a single objective.

    >>> import optuna
    >>> study = optuna.create_study(sampler=TopTwoSampler(seed=0))
    >>> study.optimize(lambda trial: (trial.suggest_float("x", -5, 5) - 2) ** 2, n_trials=25)
    >>> round(study.best_params["x"], 1)
    2.0
    """

    _key: list[int]
    _options: dict[str, Any]

    def __init__(
        self,
        seed: Seed = None,
        *,
        method: Literal["model", "dttts", "random"] = "model",
        noisy: bool | None = None,
    ) -> None:
        options = {
            "method": checks.option("method", method, METHODS),
            "noisy": None if noisy is None else checks.flag("noisy", noisy),
        }
        self.__setstate__({"_key": seed_key(seed).tolist(), "_options": options})

    def __getstate__(self) -> dict[str, Any]:
        return {k: v for k, v in vars(self).items() if k not in ("_lock", "_mirror", "_union")}

    def __setstate__(self, saved: dict[str, Any]) -> None:
        self.__dict__ = dict(saved)
        self._lock, self._union = threading.Lock(), _Union()
        self._mirror: _Mirror | None = None

    def infer_relative_search_space(self, study: Study, trial: FrozenTrial) -> Distributions:
        self._raise_error_if_multi_objective(study)
        with self._lock:
            return self._union.of(study.get_trials(deepcopy=False))

    def sample_relative(
        self, study: Study, trial: FrozenTrial, search_space: Distributions
    ) -> dict[str, Any]:
        if not search_space:
            return {}
        trials = study.get_trials(deepcopy=False)
        with self._lock:
            mirror = self._mirror = self._reflect(study, trials, search_space, self._mirror)
            return mirror.suggest(trial.number, trials, self._stream(trial, ""))

    def sample_independent(
        self,
        study: Study,
        trial: FrozenTrial,
        param_name: str,
        param_distribution: BaseDistribution,
    ) -> Any:
        self._raise_error_if_multi_objective(study)
        space = Space({param_name: _axis(param_distribution)})
        return space.params(space.draw_new(self._stream(trial, param_name)))[param_name]

    def recommend(self, study: Study) -> FrozenTrial:
        """The trial whose parameters to use. Under noise, `study.best_trial` is the luckiest."""
        self._raise_error_if_multi_objective(study)
        trials = study.get_trials(deepcopy=False)
        if not (space := _Union().of(trials)):
            return study.best_trial
        mirror = self._reflect(study, trials, space, None)
        number = list(mirror.seen)[mirror.tuner._best()[0].number]
        return copy.deepcopy(next(trial for trial in trials if trial.number == number))

    def _stream(self, trial: FrozenTrial, name: str) -> np.random.Generator:
        """Workers with one seed still differ, as no two trials of a study share a number."""
        return np.random.default_rng([*self._key, trial.number, zlib.crc32(name.encode())])

    def _reflect(
        self, study: Study, trials: list[FrozenTrial], space: Distributions, old: _Mirror | None
    ) -> _Mirror:
        direction = study.direction.name.lower()
        ended = _ended(trials)
        if old is None or old.about != (direction, space) or not old.seen.items() <= ended.items():
            old = _Mirror(direction, space, np.random.SeedSequence(self._key), self._options)
        new = ended.keys() - old.seen.keys()
        old.catch_up([trial for trial in trials if trial.number in new])
        return old


def _ended(trials: list[FrozenTrial]) -> dict[int, Any]:
    """The time tells a trial from another study's with the same number."""
    return {t.number: t.datetime_complete for t in trials if t.params and t.state.is_finished()}


class _Union:
    """Every parameter that a finished trial has used, with the widest range that it was given."""

    def __init__(self) -> None:
        self.seen: dict[int, Any] = {}
        self.space: Distributions = {}

    def of(self, trials: list[FrozenTrial]) -> Distributions:
        ended = _ended(trials)
        if not self.seen.items() <= ended.items():
            self.seen, self.space = {}, {}
        new = ended.keys() - self.seen.keys()
        for trial in trials:
            if trial.number in new:
                for name, law in trial.distributions.items():
                    self.space[name] = _hull(self.space.get(name, law), law)
        self.seen = ended
        return {name: law for name, law in sorted(self.space.items()) if not law.single()}


def _hull(old: Any, new: Any) -> Any:
    if old == new or type(old) is not type(new) or isinstance(new, CategoricalDistribution):
        return new
    if (old.log, old.step) != (new.log, new.step) or (new.step and (old.low - new.low) % new.step):
        return new
    return type(new)(min(old.low, new.low), max(old.high, new.high), new.log, new.step)


class _Mirror:
    """A tuner that has been told a study's finished trials."""

    def __init__(self, direction: Any, space: Distributions, seed: Seed, options: Any) -> None:
        self.about = direction, dict(space)
        axes = {name: _axis(law) for name, law in space.items()}
        self.tuner = Tuner(axes, direction, seed=seed, **options)
        self.seen: dict[int, Any] = {}
        self.suggested: dict[int, dict[str, Any]] = {}  # to trials that are still running

    def open(self, params: dict[str, Any]) -> int:
        """A parameter that the trial did not use stands in the middle of its range."""
        space = self.tuner._space
        places = [a.place(params[n]) if n in params else math.nan for n, a in space.axes.items()]
        point = space.snap(np.array([[0.5 if math.isnan(x) else x for x in places]]))[0]
        return self.tuner._history.open(Proposal(point), params).number

    def catch_up(self, trials: list[FrozenTrial]) -> None:
        for trial in trials:
            value = trial.value if trial.state == TrialState.COMPLETE else math.nan
            self.tuner._history.close(self.open(trial.params), *outcome(value))
            self.seen[trial.number] = trial.datetime_complete
            self.suggested.pop(trial.number, None)

    def suggest(
        self, number: int, trials: list[FrozenTrial], rng: np.random.Generator
    ) -> dict[str, Any]:
        try:
            for trial in trials:
                running = trial.state == TrialState.RUNNING and trial.number != number
                if running and (params := self.suggested.get(trial.number, {}) | trial.params):
                    self.open(params)
            point = self.tuner._method.choose(rng)
        finally:
            # Running trials may end up with other parameters, so they are entered anew each time.
            self.tuner._history.truncate(len(self.seen))
        self.suggested[number] = self.tuner._space.params(point)
        return dict(self.suggested[number])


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


def _axis(law: Any) -> Axis:
    if isinstance(law, CategoricalDistribution):
        return Options(list(law.choices))
    if law.single():
        return Options([law.low])
    if law.step is None:
        return Interval(law.low, law.high, law.log)
    return _LogIntegers(law.low, law.high) if law.log else Steps(law.low, law.high, law.step)
