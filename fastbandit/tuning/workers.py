"""Calling an objective on a batch of trials, here or in other processes."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

from fastbandit.tuning.history import Trial
from fastbandit.tuning.tuner import outcome

Objective = Callable[..., float]
MISTAKES = (AttributeError, ImportError, KeyError, NameError, TypeError)


class Report(NamedTuple):
    """Errors are text, since not every exception survives the trip from a process."""

    number: int
    value: float
    error: str | None
    traceback: str = ""
    mistake: bool = False  # the error is of a kind that faulty code gives
    several: bool = False  # the objective gave a collection


def _call(objective: Objective, trial: Trial) -> Report:
    resource = () if trial.resource is None else (trial.resource,)
    # An objective that changes a list among its parameters must not change the space.
    params = {k: copy.copy(v) if type(v) in (list, dict) else v for k, v in trial.params.items()}
    result: object = None
    try:
        result = objective(params, *resource)
        return Report(trial.number, *outcome(result))
    except Exception as error:
        import traceback

        several = isinstance(result, list | tuple | dict) or getattr(result, "ndim", 0) > 0
        mistake = several or isinstance(error, MISTAKES)
        return Report(trial.number, *outcome(error), traceback.format_exc(), mistake, several)


class Workers:
    def __init__(self, n_jobs: int | None) -> None:
        import joblib

        self.parallel = joblib.Parallel(n_jobs, return_as="generator_unordered", batch_size=1)
        self.count = joblib.effective_n_jobs(self.parallel.n_jobs)

    def run(self, objective: Objective, batch: list[Trial]) -> Iterator[Report]:
        """A report for each trial, as it ends."""
        if self.count == 1:  # joblib too would run them here, but takes longer than a proposal
            return (_call(objective, trial) for trial in batch)
        return self._share(objective, batch)

    def _share(self, objective: Objective, batch: list[Trial]) -> Iterator[Report]:
        """If a worker dies, the trials left are run singly, so that only the one at fault fails."""
        from joblib import delayed
        from joblib.externals.loky.process_executor import TerminatedWorkerError

        left = {trial.number: trial for trial in batch}
        try:
            for report in self.parallel([delayed(_call)(objective, trial) for trial in batch]):
                del left[report.number]
                yield report
        except TerminatedWorkerError as error:
            for trial in left.values():
                if len(batch) > 1:
                    yield from self._share(objective, [trial])
                else:
                    why = "its worker process died, as from a crash or a lack of memory"
                    yield Report(trial.number, math.nan, why, str(error))
