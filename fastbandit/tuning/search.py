"""Running a whole search: workers, failures, Ctrl-C and checkpoints."""

from __future__ import annotations

import copy
import math
import os
import warnings
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from fastbandit.experiments.progress import Progress
from fastbandit.experiments.runner import MAX_JOBS
from fastbandit.saving import load, save
from fastbandit.table import Table
from fastbandit.tuning.history import Trial
from fastbandit.tuning.tuner import Direction, MethodName, Tuner, outcome
from fastbandit_core import checks

if TYPE_CHECKING:
    from fastbandit._typing import Seed

Objective = Callable[..., float]
Path = str | os.PathLike[str]


@dataclass(frozen=True, repr=False, eq=False)
class Search:
    """The result of `tune`."""

    best_params: dict[str, Any]
    best_value: float  # the mean result of best_params
    trials: list[Trial]  # those that ended, in order of number
    interrupted: bool  # Ctrl-C came before the budget was spent
    tuner: Tuner  # to save, or to pass to `tune` in place of the space

    def summary(self) -> Table:
        """A table of the trials, from the recommended one down."""
        table = self.tuner.summary()
        table.notes += ["The search was interrupted."] * self.interrupted
        return table

    def plot(self, ax: Any = None) -> Any:
        """Draw each result and the best so far against the budget spent. Return the axes."""
        return self.tuner.plot(ax)

    def __repr__(self) -> str:
        return repr(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()


def tune(
    objective: Objective,
    space: Mapping[str, Any] | Tuner,
    budget: int,
    direction: Direction | None = None,
    method: MethodName | None = None,
    seed: Seed = None,
    n_jobs: int | None = 1,
    *,
    noisy: bool | None = None,
    max_resource: int | None = None,
    min_resource: int | None = None,
    eta: int | None = None,
    checkpoint: Path | None = None,
    progress: bool | None = None,
) -> Search:
    """Search for the parameters with the best `objective(params)`, in at most `budget` calls.

    `space` maps each name to a list or a frozen SciPy distribution. Give a `Tuner` instead to
    carry its search on; the budget then includes the trials that it has already had.

    `direction` is "maximize" (the default) or "minimize". `method` is "model" (the default),
    "dttts", "random", "hyperband" or "halving". The last two need `max_resource`, call
    `objective(params, resource)` with whole numbers from `min_resource` (1) up, keep one in `eta`
    (3) at each rung, and count the budget in calls at full resource.

    `noisy` says whether a repeated call can give another value; None finds out by one repeat.
    Trials run `n_jobs` at a time through joblib; a seed fixes the search for a given `n_jobs`.
    With `checkpoint`, the search is saved to that file after each trial, and resumed from it.

    A trial that raises or returns NaN is recorded and never wins. Ctrl-C returns what finished.

    >>> from scipy import stats
    >>> space = {"depth": stats.randint(1, 12), "kind": ["gini", "entropy"]}
    >>> tune(lambda p: (p["kind"] == "gini") - abs(p["depth"] - 7), space, 20, seed=0).best_params
    {'depth': 7, 'kind': 'gini'}
    """
    if not callable(objective):
        raise TypeError(f"objective must be a function, got {checks.show(objective)}")
    budget = checks.count("budget", budget)
    n_jobs = None if n_jobs is None else checks.count("n_jobs", n_jobs, -MAX_JOBS, MAX_JOBS)
    progress = None if progress is None else checks.flag("progress", progress)
    options = {"direction": direction, "method": method, "noisy": noisy}
    limits = {"max_resource": max_resource, "min_resource": min_resource, "eta": eta}
    given: dict[str, Any] = {k: v for k, v in (options | limits).items() if v is not None}
    if isinstance(space, str | os.PathLike):
        raise TypeError(f"space is a path: to resume, give load({os.fspath(space)!r}) instead")
    if isinstance(space, Tuner):
        tuner = space
        if seed is not None:
            raise ValueError("seed cannot be given with a Tuner, which has its own")
        _require_settings(tuner, given, "the Tuner")
    else:
        tuner = Tuner(space, seed=seed, **given)
    if checkpoint is not None:
        if os.path.exists(checkpoint):
            tuner = _resume(checkpoint, tuner)
        save(tuner, checkpoint)  # a bad path or space should fail before any trial is paid for

    tracebacks: dict[int, str] = {}
    interrupted = False
    try:
        _run(tuner, objective, budget, n_jobs, checkpoint, progress, tracebacks)
    except KeyboardInterrupt:
        if len(tuner._history.succeeded) == 0:
            raise
        interrupted = True
    try:
        best, value = tuner._best()
    except RuntimeError as error:
        if tracebacks:
            error.add_note(tracebacks[min(tracebacks)])
        raise
    ended = [trial for trial in tuner.trials if trial.value is not None]
    return Search(dict(best.params), value, ended, interrupted, tuner)


def _require_settings(tuner: Tuner, settings: dict[str, Any], owner: str) -> None:
    for name, value in settings.items():
        if (own := tuner._settings.get(name)) != value:
            raise ValueError(f"{owner} has {name}={own!r}, not {value!r}")


def _resume(path: Path, fresh: Tuner) -> Tuner:
    saved, name = load(path), f"the checkpoint {os.fspath(path)}"
    if not isinstance(saved, Tuner):
        raise ValueError(f"{name} holds a {type(saved).__name__}, not a Tuner")
    _require_settings(saved, fresh._settings, name)
    if _outline(saved) != _outline(fresh):
        raise ValueError(f"{name} is of a search over another space")
    if len(fresh.trials) > len(saved.trials):
        raise ValueError(f"{name} has fewer trials than the Tuner given: remove one of the two")
    return saved


def _outline(tuner: Tuner) -> dict[str, str]:
    """Each parameter's options, or some quantiles: distributions cannot be compared themselves."""
    return {
        name: repr(law if isinstance(law, list) else law.ppf(np.linspace(0, 1, 9)).tolist())
        for name, law in tuner._space.given.items()
    }


class _Report(NamedTuple):
    number: int
    value: float
    error: str | None
    traceback: str | None = None
    several: bool = False  # the objective gave a collection, which is no fault of the params


def _call(objective: Objective, trial: Trial) -> _Report:
    """Errors come back as text, since not every exception survives the trip from a process."""
    import traceback

    resource = () if trial.resource is None else (trial.resource,)
    # An objective that changes a list among its parameters must not change the space.
    params = {k: copy.copy(v) if type(v) in (list, dict) else v for k, v in trial.params.items()}
    result: object = None
    try:
        result = objective(params, *resource)
        return _Report(trial.number, *outcome(result))
    except Exception as error:
        several = isinstance(result, list | tuple | dict) or getattr(result, "ndim", 0) > 0
        return _Report(trial.number, *outcome(error), traceback.format_exc(), several)


def _reports(parallel: Any, objective: Objective, batch: list[Trial]) -> Iterator[_Report]:
    """If a worker dies, the trials left are run singly, so that only the one at fault fails."""
    import joblib
    from joblib.externals.loky.process_executor import TerminatedWorkerError

    left = {trial.number: trial for trial in batch}
    try:
        for report in parallel([joblib.delayed(_call)(objective, trial) for trial in batch]):
            del left[report.number]
            yield report
    except TerminatedWorkerError as error:
        for trial in left.values():
            if len(batch) > 1:
                yield from _reports(parallel, objective, [trial])
            else:
                why = "its worker process died, as from a crash or a lack of memory"
                yield _Report(trial.number, math.nan, why, str(error))


def _run(
    tuner: Tuner,
    objective: Objective,
    budget: int,
    n_jobs: int | None,
    checkpoint: Path | None,
    show: bool | None,
    tracebacks: dict[int, str],
) -> None:
    import joblib

    parallel = joblib.Parallel(n_jobs, return_as="generator_unordered", batch_size=1)
    workers, cost = joblib.effective_n_jobs(parallel.n_jobs), tuner._method.cost
    spent = math.fsum(cost(trial.resource) for trial in tuner.trials if trial.value is not None)
    if round(spent) > budget:
        warnings.warn(
            f"budget={budget} includes the earlier trials, which have already spent {spent:,.0f}: "
            f"for {budget} more, give budget={round(spent) + budget}",
            stacklevel=3,
        )
    batch = [trial for trial in tuner.trials if trial.value is None]
    with Progress(budget, show, "tuning", "trials") as progress, parallel:
        # Whole batches: what is asked next never depends on which worker finished first.
        while batch := batch or tuner._ask_batch(workers, budget):
            resources = {trial.number: trial.resource for trial in batch}
            misuse = None
            for number, value, error, traceback, several in _reports(parallel, objective, batch):
                misuse = error if several else misuse
                tuner._tell(number, value, error)
                if traceback is not None:
                    tracebacks[number] = traceback
                if checkpoint is not None:
                    save(tuner, checkpoint)
                spent += cost(resources[number])
                progress.report(0, min(spent, budget))
            if misuse and len(tuner._history.succeeded) == 0:
                raise TypeError(f"objective must return one number, such as a mean ({misuse})")
            batch = []
