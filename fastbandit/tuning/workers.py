"""Calling an objective on a batch of trials, here or in other processes."""

from __future__ import annotations

import copy
import importlib
import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

from fastbandit import on_dask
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
    mistake: bool = False  # True if the error is of a kind that faulty code gives.
    several: bool = False  # True if the objective returned a collection.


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


class _WorkerDiedError(Exception):
    """A worker process ended while it had a trial."""


class Workers:
    """Runs trials on joblib's active back end. `count` is the number of trials in a batch."""

    def __init__(self, n_jobs: int | None) -> None:
        import joblib

        backend, configured = joblib.parallel.get_active_backend()
        if n_jobs is None:
            n_jobs = backend.default_n_jobs if configured is None else configured
        if isinstance(backend, joblib.parallel.MultiprocessingBackend):
            # Its pool cannot send a lambda or stream results, and hangs if a worker dies.
            backend = joblib.parallel.LokyBackend(nesting_level=backend.nesting_level)
        available = backend.effective_n_jobs(n_jobs)
        # The batches decide the search, so their size must not depend on the back end.
        self.count = n_jobs if n_jobs > 0 else available
        self._backend, self._in_process = backend, available == 1
        streams = "generator_unordered" if backend.supports_return_generator else "list"
        self._parallel = joblib.Parallel(n_jobs, backend, return_as=streams, batch_size=1)

    def __enter__(self) -> Workers:
        self._parallel.__enter__()
        return self

    def __exit__(self, *error: object) -> None:
        self._parallel.__exit__(*error)

    def run(self, objective: Objective, batch: list[Trial]) -> Iterator[Report]:
        """Yield a report for each trial, as it ends."""
        if on_dask.is_dask(self._backend):
            return self._isolating_deaths(self._on_dask, objective, batch)
        if self._in_process:  # joblib would run them here too, but takes longer than a proposal.
            return (_call(objective, trial) for trial in batch)
        return self._isolating_deaths(self._on_joblib, objective, batch)

    def _isolating_deaths(
        self, run: Callable[..., Iterator[Report]], objective: Objective, batch: list[Trial]
    ) -> Iterator[Report]:
        """If a worker dies, the trials left are run singly, so that only the one at fault fails."""
        left = {trial.number: trial for trial in batch}
        try:
            for report in run(objective, batch):
                del left[report.number]
                yield report
        except _WorkerDiedError as error:
            for trial in left.values():
                if len(batch) > 1:
                    yield from self._isolating_deaths(run, objective, [trial])
                else:
                    why = "its worker process died, as from a crash or a lack of memory"
                    yield Report(trial.number, math.nan, why, str(error))

    def _on_joblib(self, objective: Objective, batch: list[Trial]) -> Iterator[Report]:
        from joblib import delayed
        from joblib.externals.loky.process_executor import TerminatedWorkerError

        try:
            yield from self._parallel([delayed(_call)(objective, trial) for trial in batch])
        except TerminatedWorkerError as error:
            raise _WorkerDiedError(error) from None

    def _on_dask(self, objective: Objective, batch: list[Trial]) -> Iterator[Report]:
        distributed: Any = importlib.import_module("distributed")
        calls = [partial(_call, objective, trial) for trial in batch]
        try:
            for _, report in on_dask.results_of(self._backend, calls, "trial", keep_going=True):
                yield report
        except distributed.KilledWorker as error:
            raise _WorkerDiedError(error) from None
