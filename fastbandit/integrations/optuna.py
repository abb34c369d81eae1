"""The tuner as an Optuna sampler."""

from __future__ import annotations

import copy
import math
import threading
import zlib
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from fastbandit.extras import require
from fastbandit.tuning import Tuner, conditions
from fastbandit.tuning.axes import Axis, Interval, Options, Steps, Uneven
from fastbandit.tuning.history import Proposal
from fastbandit.tuning.space import Space
from fastbandit.tuning.tuner import METHODS, outcome
from fastbandit_core.base import checks
from fastbandit_core.rng import seed_key

require("optuna", "optuna")

from optuna.distributions import BaseDistribution, CategoricalDistribution  # noqa: E402
from optuna.samplers import BaseSampler  # noqa: E402
from optuna.trial import FrozenTrial, TrialState  # noqa: E402

if TYPE_CHECKING:
    from optuna import Study

    from fastbandit._typing import Flags, Floats, Seed

__all__ = ["TopTwoSampler"]

Distributions = dict[str, BaseDistribution]


class TopTwoSampler(BaseSampler):
    """Lets `Tuner` choose a study's parameters. `method` and `noisy` are as for `tune`.

    All that it knows comes from the study's trials, so a study can be resumed from storage or
    shared between processes. Failed, pruned and infeasible trials count as the worst result so
    far. It learns which choices leave a parameter unused. Studies must have a single objective.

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
        return {k: v for k, v in vars(self).items() if k not in ("_lock", "_logs")}

    def __setstate__(self, saved: dict[str, Any]) -> None:
        self.__dict__ = dict(saved)
        self._lock = threading.Lock()
        self._logs: dict[int, _Log] = {}

    def infer_relative_search_space(self, study: Study, trial: FrozenTrial) -> Distributions:
        self._raise_error_if_multi_objective(study)
        with self._lock:
            return dict(self._read(study).space)

    def sample_relative(
        self, study: Study, trial: FrozenTrial, search_space: Distributions
    ) -> dict[str, Any]:
        if not search_space:
            return {}
        with self._lock:
            log = self._read(study)
            mirror = self._reflect(study, log, search_space)
            return mirror.suggest(trial.number, log.running, self._stream(trial, ""))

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
        log = _Log(study.study_name)
        log.read(study.get_trials(deepcopy=False))
        if not log.space:
            return study.best_trial
        best, _ = self._reflect(study, log, log.space).tuner._best()
        return copy.deepcopy(log.ended[best.number])

    def _stream(self, trial: FrozenTrial, name: str) -> np.random.Generator:
        """Workers with one seed still differ, as no two trials of a study share a number."""
        return np.random.default_rng([*self._key, trial.number, zlib.crc32(name.encode())])

    def _read(self, study: Study) -> _Log:
        """HyperbandPruner shows each of its brackets as a study, known here by its first trial."""
        trials = study.get_trials(deepcopy=False)
        first = trials[0].number if trials else 0
        log = self._logs.pop(first, None)  # so that Ctrl-C leaves none half read
        if log is None or not log.leads_to(study.study_name, trials):
            log = _Log(study.study_name)
        log.read(trials)
        self._logs[first] = log
        return log

    def _reflect(self, study: Study, log: _Log, space: Distributions) -> _Mirror:
        direction = study.direction.name.lower()
        mirror, log.mirror = log.mirror, None  # likewise
        if mirror is None or mirror.about != (direction, space):
            mirror = _Mirror(direction, space, np.random.SeedSequence(self._key), self._options)
        mirror.catch_up(log.ended)
        log.mirror = mirror
        return mirror


class _Log:
    """What has been read of a study. A finished trial never changes, so each is read once."""

    def __init__(self, name: str) -> None:
        self.name, self.length = name, 0
        self.ended: list[FrozenTrial] = []  # in the order that they were seen to
        self.running: list[FrozenTrial] = []
        self.space: Distributions = {}  # each parameter that varies, with its widest range
        self.mirror: _Mirror | None = None
        self._widest: Distributions = {}
        self._open: list[int] = []  # the positions of the unfinished
        self._last = 0  # the position of the last to end

    def leads_to(self, name: str, trials: list[FrozenTrial]) -> bool:
        if name != self.name or len(trials) < self.length:
            return False
        # The time tells a trial from that of another study with the same name.
        return all(
            t.datetime_complete == trials[self._last].datetime_complete for t in self.ended[-1:]
        )

    def read(self, trials: list[FrozenTrial]) -> None:
        positions = [*self._open, *range(self.length, len(trials))]
        self._open, self.length = [], len(trials)
        for position in positions:
            trial = trials[position]
            if not trial.state.is_finished():
                self._open.append(position)
            elif trial.params:
                self.ended.append(trial)
                self._last = position
                self._widen(trial.distributions)
        self.running = [trials[i] for i in self._open if trials[i].state == TrialState.RUNNING]

    def _widen(self, laws: Distributions) -> None:
        odd = {name: law for name, law in laws.items() if self._widest.get(name) != law}
        if odd:
            self._widest |= {n: _hull(self._widest.get(n, law), law) for n, law in odd.items()}
            self.space = {n: law for n, law in sorted(self._widest.items()) if not law.single()}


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
        self.points: list[Floats] = []  # before any unused parameter is moved to the middle
        self.used: list[Flags] = []
        self.suggested: dict[int, dict[str, Any]] = {}  # to trials that are still running

    def locate(self, trial: FrozenTrial) -> Floats:
        """Where a trial has no value that fits, it takes the one suggested, or else any.

        Were it always the same, the model would never stop wondering about the others.
        """
        space, params = self.tuner._space, self.suggested.get(trial.number, {}) | trial.params
        point = np.array(
            [a.place(params[n]) if n in params else math.nan for n, a in space.axes.items()]
        )
        if (gaps := np.isnan(point)).any():
            point[gaps] = self.tuner._method.stream(trial.number).random(gaps.sum())
        return np.array(space.centres(point[None])[0])

    def catch_up(self, ended: list[FrozenTrial]) -> None:
        space, history = self.tuner._space, self.tuner._history
        for trial in ended[len(history) :]:
            self.points.append(self.locate(trial))
            self.used.append(np.array([name in trial.params for name in space.axes]))
            self.suggested.pop(trial.number, None)
        if len(history) == len(ended):
            return
        points, used = np.array(self.points[len(history) :]), np.array(self.used[len(history) :])
        if (conditions.unused(space.conditions, points) == used).any():
            sizes = [axis.size for axis in space.axes.values()]
            found = conditions.infer(np.array(self.points), np.array(self.used), sizes)
            if found != space.conditions:
                space.conditions, points = found, np.array(self.points)
                history.truncate(0)
        for trial, point in zip(ended[len(history) :], space.snap(points), strict=True):
            history.close(history.open(Proposal(point), trial.params).number, *_outcome(trial))

    def suggest(
        self, number: int, running: list[FrozenTrial], rng: np.random.Generator
    ) -> dict[str, Any]:
        space, history = self.tuner._space, self.tuner._history
        try:
            for trial in running:
                if trial.number != number and (trial.params or trial.number in self.suggested):
                    history.open(Proposal(space.snap(self.locate(trial)[None])[0]), {})
            point = self.tuner._method.choose(rng)
        finally:
            # Running trials may end up with other parameters, so they are entered anew each time.
            history.truncate(len(self.points))
        self.suggested[number] = self.tuner._params(point)
        return dict(self.suggested[number])


def _outcome(trial: FrozenTrial) -> tuple[float, str | None]:
    if trial.state != TrialState.COMPLETE:
        return math.nan, f"its state is {trial.state.name}"
    if any(excess > 0 for excess in trial.constraints.values()):
        return math.nan, "it broke a constraint"
    return outcome(trial.value)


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
