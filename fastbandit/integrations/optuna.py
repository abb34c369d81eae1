"""The tuner as an Optuna sampler."""

from __future__ import annotations

import copy
import math
import os
import threading
import zlib
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np

from fastbandit.extras import require
from fastbandit.tuning import Tuner, conditions
from fastbandit.tuning.axes import Axis, Interval
from fastbandit.tuning.guided import PROBE_PATIENCE
from fastbandit.tuning.history import Proposal
from fastbandit.tuning.space import Space
from fastbandit.tuning.tuner import METHODS, outcome
from fastbandit_core.base import checks
from fastbandit_core.rng import seed_key

require("optuna", "optuna")

from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution  # noqa: E402
from optuna.samplers import BaseSampler  # noqa: E402
from optuna.trial import FrozenTrial, TrialState  # noqa: E402

from fastbandit.integrations._optuna_ranges import Ranges, axis_of  # noqa: E402

if TYPE_CHECKING:
    from optuna import Study

    from fastbandit._typing import Flags, Floats, Seed

__all__ = ["TopTwoSampler"]

Distributions = dict[str, BaseDistribution]
MAX_LOGS = 32  # A sampler keeps what it has read of this many studies, or brackets of a study.


class TopTwoSampler(BaseSampler):
    """Lets `Tuner` choose a study's parameters. `method` and `noisy` are as for `tune`.

    All that it knows comes from the study's trials, so a study can be resumed from storage or
    shared between processes. Failed, pruned and infeasible trials count as the worst result so
    far. It learns which choices leave a parameter unused, and follows ranges that depend on other
    parameters or that change. Studies must have a single objective.

    Without a seed, or after `reseed_rng`, every trial draws fresh entropy.

    >>> import optuna
    >>> study = optuna.create_study(sampler=TopTwoSampler(seed=0))
    >>> study.optimize(lambda trial: (trial.suggest_float("x", -5, 5) - 2) ** 2, n_trials=25)
    >>> round(study.best_params["x"], 1)
    2.0
    """

    _key: list[int] | None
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
        key = None if seed is None else seed_key(seed).tolist()
        self.__setstate__({"_key": key, "_options": options})

    def __getstate__(self) -> dict[str, Any]:
        return {k: v for k, v in vars(self).items() if k != "_cache"}

    def __setstate__(self, saved: dict[str, Any]) -> None:
        self.__dict__ = dict(saved)
        self._cache = _Cache()

    def reseed_rng(self) -> None:
        self._key = None

    def infer_relative_search_space(self, study: Study, trial: FrozenTrial) -> Distributions:
        self._raise_error_if_multi_objective(study)
        with self._locked():
            return self._read(study).ranges.space()

    def sample_relative(
        self, study: Study, trial: FrozenTrial, search_space: Distributions
    ) -> dict[str, Any]:
        if not search_space:
            return {}
        with self._locked():
            log = self._read(study)
            mirror = self._mirror(study, log, search_space, self._key)
            plan = log.plans[trial.number] = mirror.plan(log, trial.number, self._stream(trial, ""))
        # A range that depends on other parameters is not known until `sample_independent`.
        return {name: plan.value(name, axis) for name, axis in mirror.fixed.items()}

    def sample_independent(
        self,
        study: Study,
        trial: FrozenTrial,
        param_name: str,
        param_distribution: BaseDistribution,
    ) -> Any:
        self._raise_error_if_multi_objective(study)
        axis = axis_of(param_distribution)
        with self._locked():
            for (name, _), log in reversed(self._cache.logs.items()):
                plan = log.plans.get(trial.number) if name == study.study_name else None
                if plan and param_name in plan.places:
                    return plan.value(param_name, axis)
        space = Space({param_name: axis})
        return space.params(space.draw_new(self._stream(trial, param_name)))[param_name]

    def recommend(self, study: Study) -> FrozenTrial:
        """The trial whose parameters to use. Under noise, `study.best_trial` is the luckiest."""
        self._raise_error_if_multi_objective(study)
        log = _Log()
        log.read(study.get_trials(deepcopy=False))
        if not (space := log.covering_space()):
            return study.best_trial
        mirror = self._mirror(study, log, space, self._key or [0])  # Ties always break alike.
        return copy.deepcopy(mirror.trials[mirror.tuner._best()[0].number])

    def _locked(self) -> threading.Lock:
        if self._cache.pid != os.getpid():  # The fork may have come while a thread held the lock.
            self._cache = _Cache()
        return self._cache.lock

    def _stream(self, trial: FrozenTrial, name: str) -> np.random.Generator:
        """Workers with one seed still differ, as no two trials of a study share a number."""
        key = self._key
        return np.random.default_rng(key and [*key, trial.number, zlib.crc32(name.encode())])

    def _read(self, study: Study) -> _Log:
        """HyperbandPruner shows each of its brackets as a study, known here by its first trial."""
        trials, logs = study.get_trials(deepcopy=False), self._cache.logs
        key = study.study_name, trials[0].number if trials else 0
        log = logs.pop(key, None)  # It is taken out so that Ctrl-C leaves none half read.
        if log is None or not log.leads_to(trials):
            log = _Log()
        log.read(trials)
        logs[key] = log
        if len(logs) > MAX_LOGS:
            del logs[next(iter(logs))]
        return log

    def _mirror(
        self, study: Study, log: _Log, space: Distributions, key: list[int] | None
    ) -> _Mirror:
        fixed = {name: d for name, d in space.items() if not log.ranges.is_dependent(name)}
        direction = study.direction.name.lower()
        layout = direction, list(space), fixed, log.ranges.revision
        mirror, log.mirror = log.mirror, None  # Ctrl-C must leave none half built.
        if mirror is None or mirror.layout != layout:
            axes = {name: axis_of(distribution) for name, distribution in fixed.items()}
            every = {name: axes.get(name) or Interval(0, 1) for name in space}
            tuner = Tuner(every, direction, seed=np.random.SeedSequence(key), **self._options)
            mirror = _Mirror(layout, tuner, axes)
        mirror.catch_up(log)
        log.mirror = mirror
        return mirror


class _Cache:
    """What a sampler keeps in one process. All of it can be read again from the studies."""

    def __init__(self) -> None:
        self.pid, self.lock = os.getpid(), threading.Lock()
        self.logs: dict[tuple[str, int], _Log] = {}  # The most recently read comes last.


class _Plan(NamedTuple):
    """The point chosen for a trial, as each parameter's position in its range."""

    places: dict[str, float]
    repeated: dict[str, Any]  # These are the parameters of the trial that it repeats, if any.

    def value(self, name: str, axis: Axis) -> Any:
        """A repeat takes the very same value, which a trip through the unit cube would round."""
        if (
            name in self.repeated
            and abs(axis.place(self.repeated[name]) - self.places[name]) < 1e-9
        ):
            return self.repeated[name]
        return axis.value(self.places[name])


class _Log:
    """What has been read of a study. A finished trial never changes, so each is read once."""

    def __init__(self) -> None:
        self.ended: list[FrozenTrial] = []  # They are in the order in which they were seen to end.
        self.running: list[FrozenTrial] = []
        self.plans: dict[int, _Plan] = {}  # Each running trial that this sampler chose has one.
        self.ranges = Ranges()
        self.mirror: _Mirror | None = None
        self._length = 0
        self._unfinished: list[int] = []  # These are positions in the study's list of trials.
        self._last_ended = 0

    def leads_to(self, trials: list[FrozenTrial]) -> bool:
        # The time tells a trial from that of another study with the same name.
        return len(trials) >= self._length and all(
            t.datetime_complete == trials[self._last_ended].datetime_complete
            for t in self.ended[-1:]
        )

    def read(self, trials: list[FrozenTrial]) -> None:
        positions = [*self._unfinished, *range(self._length, len(trials))]
        self._unfinished, self._length = [], len(trials)
        for position in positions:
            trial = trials[position]
            if not trial.state.is_finished():
                self._unfinished.append(position)
            elif trial.params:
                self.ended.append(trial)
                self._last_ended = position
                self.ranges.observe(trial)
        unfinished = (trials[i] for i in self._unfinished)
        self.running = [trial for trial in unfinished if trial.state == TrialState.RUNNING]

    def covering_space(self) -> Distributions:
        """Return the space, widened to hold the trials that lie outside today's ranges."""
        space = self.ranges.space()
        for name, latest in self.ranges.latest.items():
            if isinstance(latest, CategoricalDistribution) or self.ranges.is_dependent(name):
                continue
            values = [trial.params[name] for trial in self.ended if name in trial.params]
            if any(map(math.isnan, map(axis_of(latest).place, values))):
                values += [latest.low, latest.high]
                space[name] = FloatDistribution(min(values), max(values), latest.log)
        return space


class _Mirror:
    """A tuner that has been told a study's finished trials.

    A parameter whose range depends on others is modelled by its position in that range, so every
    point of the unit cube is a legal trial. Trials outside today's ranges are left out.
    """

    def __init__(self, layout: object, tuner: Tuner, fixed: dict[str, Axis]) -> None:
        self.layout, self.tuner = layout, tuner
        self.fixed = fixed  # These are the axes of the parameters that have one range.
        self.trials: list[FrozenTrial] = []  # They are in the order of the tuner's history.
        self._n_read = 0
        self._points: list[Floats] = []  # Here unused parameters are not yet moved to the middle.
        self._used: list[Flags] = []
        self._is_fixed = np.array([name in fixed for name in tuner._space.axes])
        # This finds the trials with a discrete dependent range by their other coordinates.
        self._cells: dict[bytes, list[tuple[Floats, list[tuple[int, Axis, Any]]]]] = {}
        tuner._space.merge = self._merge

    def _axis(self, log: _Log, trial: FrozenTrial, name: str) -> Axis:
        return self.fixed.get(name) or axis_of(log.ranges.current(name, trial.distributions[name]))

    def _locate(self, log: _Log, trial: FrozenTrial) -> Floats | None:
        """Return the trial's point, or None if it lies outside today's ranges.

        A parameter that the trial lacks takes its planned position, or else a random one. Were it
        always the same, the model would stay uncertain of the others, and keep asking for them.
        """
        space, plan = self.tuner._space, log.plans.get(trial.number)
        places = {n: self._axis(log, trial, n).place(x) for n, x in trial.params.items()}
        if any(map(math.isnan, places.values())):
            return None
        places = (plan.places if plan else {}) | places
        point = np.array([places.get(name, math.nan) for name in space.axes])
        if (gaps := np.isnan(point)).any():
            point[gaps] = self.tuner._method.stream(trial.number).random(gaps.sum())
        return np.array(space.centres(point[None])[0])

    def catch_up(self, log: _Log) -> None:
        space, history = self.tuner._space, self.tuner._history
        for trial in log.ended[self._n_read :]:
            if (point := self._locate(log, trial)) is not None:
                self.trials.append(trial)
                self._points.append(point)
                self._used.append(np.array([name in trial.params for name in space.axes]))
            log.plans.pop(trial.number, None)
        self._n_read = len(log.ended)
        if len(history) == len(self.trials):
            return
        points, used = np.array(self._points[len(history) :]), np.array(self._used[len(history) :])
        if (conditions.unused(space.conditions, points) == used).any():
            sizes = [axis.size for axis in space.axes.values()]
            found = conditions.infer(np.array(self._points), np.array(self._used), sizes)
            if found != space.conditions:
                space.conditions, points = found, np.array(self._points)
                history.truncate(0)
                self._cells.clear()
        for trial, point in zip(self.trials[len(history) :], space.snap(points), strict=True):
            if point.tobytes() not in history.firsts:
                self._note_cell(log, trial, point)
            history.close(history.open(Proposal(point), trial.params).number, *_outcome(trial))

    def _note_cell(self, log: _Log, trial: FrozenTrial, point: Floats) -> None:
        values = [
            (j, self._axis(log, trial, name), trial.params[name])
            for j, name in enumerate(self.tuner._space.axes)
            if name not in self.fixed and name in trial.params
        ]
        if any(axis.size < math.inf for _, axis, _ in values):
            self._cells.setdefault(point[self._is_fixed].tobytes(), []).append((point, values))

    def _merge(self, points: Floats) -> Floats:
        """Many positions in a discrete range give one value, and must not pass for new trials."""
        for point in points if self._cells else ():
            for tried, values in self._cells.get(point[self._is_fixed].tobytes(), ()):
                if all(axis.value(point[j]) == value for j, axis, value in values):
                    point[:] = tried
                    break
        return points

    def plan(self, log: _Log, number: int, rng: np.random.Generator) -> _Plan:
        space, history = self.tuner._space, self.tuner._history
        try:
            for trial in log.running:
                if trial.number != number and (trial.params or trial.number in log.plans):
                    self._enter_running(log, trial)
            point = self.tuner._method.choose(rng)
        finally:
            # Running trials may end up with other parameters, so they are entered anew each time.
            history.truncate(len(self.trials))
        places = dict(zip(space.axes, point.tolist(), strict=True))
        return _Plan(places, history.first_params(point))

    def _enter_running(self, log: _Log, trial: FrozenTrial) -> None:
        """A trial whose worker died runs for ever. It must not hold up the test for noise."""
        if (point := self._locate(log, trial)) is None:
            return
        point, history = self.tuner._space.snap(point[None])[0], self.tuner._history
        is_repeat = point.tobytes() in history.firsts
        if not is_repeat or sum(t.number > trial.number for t in self.trials) < PROBE_PATIENCE:
            history.open(Proposal(point), {})


def _outcome(trial: FrozenTrial) -> tuple[float, str | None]:
    if trial.state != TrialState.COMPLETE:
        return math.nan, f"its state is {trial.state.name}"
    if hasattr(trial, "constraints"):
        excesses = list(trial.constraints.values())
    else:  # Optuna 4 keeps them only where the sampler that ran the trial put them.
        excesses = trial.system_attrs.get("constraints") or []
    if not all(excess <= 0 for excess in excesses):
        return math.nan, "it broke a constraint"
    return outcome(trial.value)
