"""Sharing a study's runs among workers."""

from __future__ import annotations

import copy
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from fastbandit import on_dask
from fastbandit.experiments.progress import Progress
from fastbandit_core.agent import Agent
from fastbandit_core.base import checks, labels
from fastbandit_core.environment import Environment
from fastbandit_core.runners import loop
from fastbandit_core.runners.adapters import AgentAdapter, EnvironmentAdapter, pass_raw_contexts

if TYPE_CHECKING:
    from collections.abc import Iterator

    from numpy.typing import NDArray

    from fastbandit._typing import Integers

CHUNKS_PER_WORKER = 4  # evens out runs of unequal length
CHUNK_ROUNDS = 10**6  # some tens of milliseconds, against a few to send a chunk to a cluster
MAX_JOBS = 4096


@dataclass(frozen=True)
class Plan:
    """What all the runs of a study have in common."""

    key: NDArray[np.uint64]
    times: Integers  # the rounds at which to record regret; the last is the horizon
    identify: bool = False
    batch: int = 1
    delay: int = 0
    trace: bool = False


def compiled_agent(agent: Any) -> Agent:
    """A private copy of the agent, in a form that the loop can drive."""
    is_raw = getattr(agent, "_takes_raw_contexts", False)
    if isinstance(agent, Agent) and not agent._overridden and not is_raw:
        twin: Agent = copy.copy(agent)
        return twin
    return AgentAdapter(0, agent=copy.deepcopy(agent))


def compiled_environment(env: Any) -> Environment:
    if isinstance(env, Environment) and not env._overridden:
        twin: Environment = copy.copy(env)
        return twin
    return EnvironmentAdapter(0, env=copy.deepcopy(env))


def _chunks(runs: int, horizon: int, workers: int) -> list[range]:
    """One share for each worker, or a few where each is still worth sending."""
    each = min(CHUNKS_PER_WORKER, max(1, runs * horizon // (max(workers, 1) * CHUNK_ROUNDS)))
    n = 1 if workers <= 1 else min(runs, workers * each)
    return [range(runs * i // n, runs * (i + 1) // n) for i in range(n)]


def _run_chunk(
    agent: Agent, env: Environment, plan: Plan, runs: range, progress: Progress
) -> dict[str, NDArray[Any]]:
    report = partial(progress.report, runs.start)
    agent, env = copy.copy(agent), copy.copy(env)
    pass_raw_contexts(agent, env)
    return loop.run(agent, env, plan, runs, report)


def run_all(
    agent: Agent,
    env: Environment,
    plan: Plan,
    runs: int,
    n_jobs: int | None,
    show: bool | None,
    title: str = "",
) -> dict[str, NDArray[Any]]:
    """Play the runs on private copies, and return each result with one row per run."""
    import joblib

    labels.require_same_order(agent, env)
    runs = checks.count("runs", runs)
    per_run = max(env.n_arms, len(plan.times), int(plan.times[-1]) if plan.trace else 0)
    checks.cells("a result of this study", runs * per_run)
    if n_jobs is not None and not (n_jobs := checks.count("n_jobs", n_jobs, -MAX_JOBS, MAX_JOBS)):
        raise ValueError("n_jobs must not be 0: give a number of workers, or -1 for all cores")
    if show is not None:
        show = checks.flag("progress", show)

    backend, configured = joblib.parallel.get_active_backend(prefer="threads")
    n_jobs = n_jobs or configured or backend.default_n_jobs
    chunks = _chunks(runs, int(plan.times[-1]), backend.effective_n_jobs(n_jobs))
    parts: dict[int, dict[str, NDArray[Any]]] = {}
    with Progress(runs, show, title) as progress:
        calls = [partial(_run_chunk, agent, env, plan, chunk, progress) for chunk in chunks]
        for position, part in _results_of(backend, n_jobs, calls):
            parts[position] = part
            progress.report(chunks[position].start, len(chunks[position]))
    if len(parts) == 1:
        return parts[0]
    return {name: np.concatenate([parts[i][name] for i in sorted(parts)]) for name in parts[0]}


def _results_of(
    backend: Any, n_jobs: int, calls: list[partial[Any]]
) -> Iterator[tuple[int, dict[str, NDArray[Any]]]]:
    import joblib

    if on_dask.is_dask(backend):
        return on_dask.results_of(backend, calls, "runs")
    streams = "generator" if backend.supports_return_generator else "list"
    parallel = joblib.Parallel(n_jobs, prefer="threads", return_as=streams, batch_size=1)
    return enumerate(parallel(joblib.delayed(call)() for call in calls))
