"""Running a whole search: workers, failures, Ctrl-C and checkpoints."""

from __future__ import annotations

import math
import os
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from fastbandit.experiments.progress import Progress
from fastbandit.experiments.runner import MAX_JOBS
from fastbandit.table import Table
from fastbandit.tuning.checkpoint import Checkpoint, Path
from fastbandit.tuning.history import Trial
from fastbandit.tuning.tuner import Direction, MethodName, Tuner
from fastbandit.tuning.workers import Objective, Report, Workers
from fastbandit_core.base import checks

if TYPE_CHECKING:
    from fastbandit._typing import Seed

PATIENCE = 20  # A search with no success ends once faulty code has failed this many trials.


@dataclass(frozen=True, repr=False, eq=False)
class Search:
    """The result of `tune`."""

    best_params: dict[str, Any]
    best_value: float  # This is the mean result of best_params.
    trials: list[Trial]  # These are the trials that ended, in order of number.
    interrupted: bool  # True if Ctrl-C came before the budget was spent.
    tuner: Tuner  # It can be saved, or passed to `tune` in place of the space.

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

    `space` maps each name to a list or a SciPy distribution. Give a `Tuner` instead to
    carry its search on; the budget then includes the trials that it has already had.

    `direction` is "maximize" (the default) or "minimize". `method` is "model" (the default),
    "dttts", "random", "hyperband" or "halving". The last two need `max_resource`, call
    `objective(params, resource)` with whole numbers from `min_resource` (1) up, keep one in `eta`
    (3) at each rung, and count the budget in calls at full resource.

    `noisy` says whether a repeated call can give another value; None finds out by repeats.
    Trials run `n_jobs` at a time through joblib; a seed fixes the search for a given `n_jobs`.
    With `checkpoint`, the search is saved to that file after each trial, and resumed from it.

    A trial that raises or returns NaN is recorded and never wins. If the first 20 all fail as
    faulty code does, such as by a NameError, the search ends. Ctrl-C returns what finished.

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
        tuner._require(given, "the Tuner")
    else:
        tuner = Tuner(space, seed=seed, **given)
    keeper = None
    if checkpoint is not None:
        keeper = Checkpoint(checkpoint, tuner, seeded=isinstance(seed, int))
        tuner = keeper.tuner

    failures, interrupted = _Failures(tuner), False
    try:
        _run(tuner, objective, budget, n_jobs, keeper, progress, failures)
    except KeyboardInterrupt:
        if len(tuner._history.succeeded) == 0:
            raise
        interrupted = True
    finally:
        if keeper:
            keeper.close(take_back=failures.are_mistakes)
    try:
        best, value = tuner._best()
    except RuntimeError as error:
        if failures.reports:
            error.add_note(failures.reports[0].traceback)
        if keeper and not failures.are_mistakes:
            error.add_note(f"{keeper.name} keeps these failures: remove it to start afresh")
        raise
    ended = [trial for trial in tuner.trials if trial.value is not None]
    return Search(dict(best.params), value, ended, interrupted, tuner)


class _Failures:
    """What went wrong in this call while no trial had succeeded."""

    def __init__(self, tuner: Tuner) -> None:
        self.none_succeeded = len(tuner._history.succeeded) == 0
        self.reports: list[Report] = []
        self.all_mistakes = True

    def note(self, report: Report) -> None:
        self.none_succeeded &= report.error is not None
        if not self.none_succeeded:
            return
        if not self.reports:
            import logging  # A filter could turn a warning into the end of the search.

            message = "Trial %d failed, and none has succeeded yet: %s\n%s"
            logging.getLogger("fastbandit").warning(
                message, report.number, report.error, report.traceback
            )
        self.reports.append(report)
        self.all_mistakes &= report.mistake

    @property
    def are_mistakes(self) -> bool:
        """Whether they all point to the objective's code, and not to its parameters."""
        return self.none_succeeded and self.all_mistakes and bool(self.reports)


def _run(
    tuner: Tuner,
    objective: Objective,
    budget: int,
    n_jobs: int | None,
    keeper: Checkpoint | None,
    show: bool | None,
    failures: _Failures,
) -> None:
    cost = tuner._method.cost
    spent = math.fsum(cost(trial.resource) for trial in tuner.trials if trial.value is not None)
    if round(spent) > budget:
        warnings.warn(
            f"budget={budget} includes the earlier trials, which have already spent {spent:,.0f}: "
            f"for {budget} more, give budget={round(spent) + budget}",
            stacklevel=3,
        )
    batch, workers = [trial for trial in tuner.trials if trial.value is None], Workers(n_jobs)
    with Progress(budget, show, "tuning", "trials") as progress, workers:
        # With whole batches, what is asked next never depends on which worker finished first.
        while batch := batch or tuner._ask_batch(workers.count, budget):
            resources = {trial.number: trial.resource for trial in batch}
            for report in workers.run(objective, batch):
                tuner._tell(report.number, report.value, report.error)
                failures.note(report)
                if keeper:
                    keeper.keep()
                spent += cost(resources[report.number])
                progress.report(0, min(spent, budget))
            if failures.none_succeeded:
                if misuse := [r.error for r in failures.reports[-len(batch) :] if r.several]:
                    raise TypeError(
                        f"objective must return one number, such as a mean ({misuse[0]})"
                    )
                if len(failures.reports) >= PATIENCE and failures.are_mistakes:
                    return
            batch = []
