"""simulate, identify and compare.

Each run starts from a copy of the agent as given, on random streams that depend only on `seed`
and the run's number. The agent and the environment passed in are not changed, and results do not
depend on `n_jobs` or on joblib's back end. Run 0 is what stepping by hand gives, with an agent
and an environment that were both made with that seed.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from fastbandit.experiments.results import Comparison, Identification, Simulation
from fastbandit.experiments.runner import Plan, compiled_agent, compiled_environment, run_all
from fastbandit_core.base import checks
from fastbandit_core.rng import seed_key

if TYPE_CHECKING:
    from fastbandit._typing import Seed
    from fastbandit.experiments.protocols import AnyAgent, Environment

CURVE_POINTS = 200
MAX_STEPS = 10**7


def _plan(horizon: int, seed: Seed, batch: int, delay: int, trace: bool) -> Plan:
    horizon = checks.count("horizon", horizon)
    points = min(horizon, CURVE_POINTS)
    return Plan(
        times=np.arange(1, points + 1) * horizon // points,
        batch=checks.count("batch", batch),
        delay=checks.count("delay", delay, 0),
        trace=checks.flag("trace", trace),
        key=seed_key(seed),
    )


def _simulation(plan: Plan, found: dict[str, Any]) -> Simulation:
    return Simulation(
        regret=found["curve"][:, -1].copy(),
        reward=found["reward"],
        counts=found["counts"],
        times=plan.times.copy(),
        curve=found["curve"],
        arms=found.get("arms"),
        rewards=found.get("rewards"),
    )


def simulate(
    agent: AnyAgent,
    env: Environment,
    horizon: int,
    runs: int = 1,
    seed: Seed = None,
    n_jobs: int | None = 1,
    batch: int = 1,
    delay: int = 0,
    trace: bool = False,
    *,
    progress: bool | None = None,
) -> Simulation:
    """Play `horizon` rounds, `runs` times over, and measure regret.

    The agent gets its rewards after every `batch` rounds, all but those of the last `delay`
    rounds. `trace=True` keeps every arm and reward. A study that lasts over a second shows a
    progress bar in a terminal or notebook; `progress` forces it on or off.

    >>> import fastbandit as fb
    >>> result = simulate(fb.ThompsonSampling(2), fb.BernoulliBandit([0.2, 0.8]), 1000, runs=50)
    >>> result.regret.shape, result.counts.shape, bool(result.regret.mean() < 10)
    ((50,), (50, 2), True)
    """
    plan = _plan(horizon, seed, batch, delay, trace)
    found = run_all(compiled_agent(agent), compiled_environment(env), plan, runs, n_jobs, progress)
    return _simulation(plan, found)


def compare(
    agents: Mapping[str, AnyAgent],
    env: Environment,
    horizon: int,
    runs: int = 100,
    seed: Seed = None,
    n_jobs: int | None = 1,
    batch: int = 1,
    delay: int = 0,
    *,
    progress: bool | None = None,
) -> Comparison:
    """Simulate each named agent on the same environments, and tabulate their regret."""
    if not isinstance(agents, Mapping):
        raise TypeError(f"agents must be a dict from names to agents, got {checks.show(agents)}")
    if not agents:
        raise ValueError("agents is empty")
    plan, world = _plan(horizon, seed, batch, delay, False), compiled_environment(env)
    players = {name: compiled_agent(agent) for name, agent in agents.items()}
    return Comparison(
        {
            name: _simulation(plan, run_all(agent, world, plan, runs, n_jobs, progress, repr(name)))
            for name, agent in players.items()
        }
    )


def identify(
    agent: AnyAgent,
    env: Environment,
    runs: int = 1,
    seed: Seed = None,
    n_jobs: int | None = 1,
    max_steps: int | None = None,
    *,
    batch: int = 1,
    delay: int = 0,
    progress: bool | None = None,
) -> Identification:
    """Play until the agent is done or `max_steps` have passed, and judge the arm that it names.

    `max_steps` is 10**7 unless given, and must be given for an agent that never stops.
    """
    player = compiled_agent(agent)
    if max_steps is None and not player._can_stop:
        raise ValueError(f"this {type(agent).__name__} never stops by itself: give max_steps")
    plan = Plan(
        times=np.array([checks.count("max_steps", MAX_STEPS if max_steps is None else max_steps)]),
        identify=True,
        batch=checks.count("batch", batch),
        delay=checks.count("delay", delay, 0),
        key=seed_key(seed),
    )
    found = run_all(player, compiled_environment(env), plan, runs, n_jobs, progress)
    del found["curve"], found["reward"]
    return Identification(_correct=found.pop("correct"), **found)
