"""Absolute times of each family's public calls, on a small and a large problem.

`python -m pytest bench/test_sweep.py` prints them, and fails where one is over its budget. The
budgets are loose on purpose: they flag only what a user would feel.
"""

import copy
import itertools
import os
import pickle
import time
from functools import partial

import numpy as np
import pytest
from scipy import stats

import fastbandit as fb
from bench.report import duration

ONCE, PER_NUMBER = 1e-3, 50e-9  # A call made once gets ONCE, plus PER_NUMBER a stored number.
# The other budgets are in seconds on the small problem. The large one gets ten times as long.
DECISION, ROW, REPORT = 1e-3, 10e-6, 10e-3
BUDGETS = {"step": DECISION, "decide": DECISION, "report": REPORT}
BUDGETS |= {"batch row": ROW, "simulated round": ROW, "evaluated row": ROW}
COLUMNS = ["construct", "copy", "pickle", "save", "load", *BUDGETS]
ROWS, OPTIONS = 1000, 20
LEAST_SECONDS = 0.005  # A quick call is repeated for this long.


def seconds(call):
    """The mean of a few calls, so that occasional refits count, at the best of three tries."""
    means = []
    for _ in range(3):
        calls, elapsed, start = 0, 0.0, time.perf_counter()
        while elapsed < LEAST_SECONDS:
            call()
            calls, elapsed = calls + 1, time.perf_counter() - start
        means.append(elapsed / calls)
    return min(means)


def agent_times(agent, shown, columns):
    """`select` takes `shown`, `update_many` takes `columns`, and `update` takes a row of them."""
    agent.update_many(*columns)
    learner, rows = copy.copy(agent), itertools.cycle(list(zip(*columns, strict=True)))
    return {
        "step": seconds(lambda: (learner.select(*shown), learner.update(*next(rows)))),
        "decide": seconds(partial(agent.decide, *shown)),
        "report": seconds(getattr(agent, "summary", None) or partial(agent.probabilities, *shown)),
        "batch row": seconds(partial(learner.update_many, *columns)) / len(columns[0]),
    }


def round_time(agent, env):
    return {"simulated round": seconds(partial(fb.simulate, agent, env, ROWS, 1, 0)) / ROWS}


def row_time(agent, arms, rewards, n_arms, **contexts):
    log = {"arm": arms, "reward": rewards, "probability": np.full(len(arms), 1 / n_arms)}
    return {"evaluated row": seconds(partial(fb.evaluate, agent, log, **contexts)) / len(arms)}


# Each family returns its constructor, an object that has learned, and the times of its own calls.


def finite(rule, n_arms, rng, make=None):
    make, arms = make or partial(rule, n_arms, seed=0), rng.integers(n_arms, size=20 * ROWS)
    agent, rewards = make(), rng.random(len(arms)).round()
    times = agent_times(agent, (), [arms, rewards]) | row_time(agent, arms, rewards, n_arms)
    return make, agent, times | round_time(make(), fb.BernoulliBandit(np.full(n_arms, 0.5)))


def linear_search(rule, n_arms, rng):
    features = np.c_[np.ones(n_arms), rng.normal(size=(n_arms, 4))]
    return finite(rule, n_arms, rng, partial(rule, features, seed=0))


def linear(rule, dim, rng):
    make, env = partial(rule, dim, seed=0), fb.LinearBandit.random(dim, OPTIONS, seed=0)
    agent, columns = make(), [rng.normal(size=(ROWS, dim)), rng.random(ROWS).round()]
    times = agent_times(agent, [env.features], columns)
    return make, agent, times | ({} if rule is fb.LogisticTS else round_time(agent, env))


def per_arm(rule, n_arms, rng):
    make, contexts = partial(fb.PerArm, rule(10, seed=0), n_arms), rng.normal(size=(ROWS, 10))
    agent, arms, rewards = make(), np.arange(ROWS) % n_arms, rng.normal(size=ROWS)
    times = agent_times(agent, [contexts[0]], [arms, contexts, rewards])
    return make, agent, times | row_time(agent, arms, rewards, n_arms, contexts=contexts)


def network(_, dim, rng):
    make = partial(pytest.importorskip("fastbandit.neural").EnsemblePlusPlus, dim, seed=0)
    agent, features = make(), rng.normal(size=(OPTIONS, dim))
    times = agent_times(agent, [features], [features, rng.normal(size=OPTIONS)])
    del times["batch row"]  # Each row takes a gradient step, which "step" already times.
    return make, agent, times


def reservoir(rule, pulls, rng):
    make, env = partial(rule, seed=0), fb.ReservoirBandit(1, 1, seed=0)
    agent = make()

    def step(agent):
        arm = agent.select()
        agent.update(arm, env.pull(arm))

    for _ in range(pulls):
        step(agent)
    times = {"step": seconds(partial(step, copy.copy(agent))), "report": seconds(agent.recommend)}
    run = partial(fb.identify, make(), env, 1, 0, max_steps=pulls)
    return make, agent, times | {"simulated round": seconds(run) / pulls}


def episodic(rule, depth, rng):
    env = fb.DeepSea(depth, seed=0)
    make = partial(rule, env.n_states, env.n_actions, seed=0)
    episodes = partial(fb.play_episodes, agent := make(), env, 10)
    times = {"simulated round": seconds(episodes) / (10 * depth), "report": seconds(agent.values)}
    return make, agent, times


def tuning(rule, trials, rng):
    make = partial(rule, {name: stats.uniform() for name in "abcde"}, "minimize", seed=0)
    tuner = make()
    for values in rng.random((trials, 5)).tolist():
        tuner.add(dict(zip("abcde", values, strict=True)), sum(values))

    def step(tuner):
        trial = tuner.ask()
        tuner.tell(trial, sum(trial.params.values()))

    times = {"step": seconds(partial(step, copy.copy(tuner))), "report": seconds(tuner.summary)}
    return make, tuner, times


# The family, the class, what the size counts, and the small and the large size.
CASES = {
    "ThompsonSampling": (finite, fb.ThompsonSampling, "arms", 10, 1000),
    "UCB": (finite, fb.UCB, "arms", 10, 1000),
    "T3C": (finite, fb.T3C, "arms", 10, 1000),
    "LinearT3C": (linear_search, fb.LinearT3C, "arms", 10, 200),
    "LinearTS": (linear, fb.LinearTS, "features", 10, 200),
    "EnsemblePlusPlus": (linear, fb.EnsemblePlusPlus, "features", 10, 200),
    "LogisticTS": (linear, fb.LogisticTS, "features", 10, 200),
    "PerArm": (per_arm, fb.LinearTS, "arms", 4, 200),
    "neural.EnsemblePlusPlus": (network, None, "features", 10, 200),
    "DTTTS": (reservoir, fb.DTTTS, "pulls", 400, 10_000),
    "TabularHyperAgent": (episodic, fb.TabularHyperAgent, "levels", 10, 50),
    "Tuner": (tuning, fb.Tuner, "trials", 50, 1000),
}


# Learning one batch over and over makes its noise look like a fault of the model.
@pytest.mark.filterwarnings("ignore:The model does not fit")
@pytest.mark.parametrize("large", [False, True], ids=["small", "large"])
@pytest.mark.parametrize("case", CASES)
def test_within_budget(case, large, tmp_path, monkeypatch, sweep_table):
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)
    (family, rule, unit, *sizes), path = CASES[case], tmp_path / "saved"
    make, item, times = family(rule, sizes[large], np.random.default_rng(0))
    budgets = {call: BUDGETS[call] * (10 if large else 1) for call in times}
    once = {
        "construct": make,
        "copy": partial(copy.copy, item),
        "pickle": lambda: pickle.loads(pickle.dumps(item)),
        "save": partial(fb.save, item, path),
        "load": partial(fb.load, path),
    }
    times |= {name: seconds(call) for name, call in once.items()}
    numbers = path.stat().st_size // 8
    budgets |= dict.fromkeys(once, ONCE + PER_NUMBER * numbers)
    over = [call for call in times if times[call] > budgets[call]]
    cells = {call: duration(times[call]) + " OVER" * (call in over) for call in times}
    row = {"Problem": f"{case}, {sizes[large]:,} {unit}", "Numbers": f"{numbers:,}"}
    sweep_table.append(row | {call.capitalize(): cells.get(call, "") for call in COLUMNS})
    if over:
        limits = (f"{call} is over its {duration(budgets[call])}" for call in over)
        pytest.fail("; ".join(limits), pytrace=False)
