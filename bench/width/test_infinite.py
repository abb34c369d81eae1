"""Reservoir agents and the tabular episodic agent, beside plain NumPy. No library has them."""

import copy
import functools
import math
import pickle

import numpy as np
import pytest

import fastbandit as fb
from bench.width import Fewer
from bench.width.by_hand.infinite import Halving, SiRI, Tabular, TopTwo, arms_of, brackets

BUDGETS = {"400 pulls": 400, "10,000": 10_000, "100,000": 100_000}
SEAS = {"DeepSea(10)": 10, "DeepSea(50)": 50, "DeepSea(160)": 160}
RESOURCES = {400: 27, 10_000: 243, 100_000: 2187}
MAKERS = {  # ours for a budget; the one by hand for so many arms; and its arms at the start
    "DTTTS": (lambda n: fb.DTTTS(seed=0), TopTwo, lambda n: 16),
    "DTTTS, best_mean": (
        lambda n: fb.DTTTS(best_mean=0.9, seed=0),
        lambda k: TopTwo(k, 0.9),
        lambda n: 16,
    ),
    "HTTTS": (lambda n: fb.HTTTS(n, seed=0), TopTwo, lambda n: arms_of(brackets(RESOURCES[n]))),
    "Hyperband": (
        lambda n: fb.Hyperband(RESOURCES[n], seed=0),
        lambda k: Halving(k, 3),
        lambda n: arms_of(brackets(RESOURCES[n])),
    ),
    "ISHA": (
        lambda n: fb.ISHA(n, seed=0),
        Halving,
        lambda n: max(min(2**r, n // r) for r in range(1, n.bit_length())),
    ),
    "SiRI": (lambda n: fb.SiRI(n, seed=0), SiRI, lambda n: math.ceil(0.3 * n**0.5)),
}
STEPS = 40


def step(agent, env, n):
    for _ in range(n):
        arm = agent.select()
        agent.update(arm, env.pull(arm))


@pytest.mark.parametrize("size", BUDGETS)
@pytest.mark.parametrize("name", MAKERS)
def test_reservoir_agent(audit, name, size, tmp_path):
    budget, rng, path = BUDGETS[size], np.random.default_rng(0), tmp_path / "agent"
    cap, (make, blank, first_arms) = 0.9 if "best_mean" in name else 1, MAKERS[name]
    agent, env = make(budget), fb.ReservoirBandit(1, 1, cap, seed=0)
    if slow := cap < 1 and budget > 10_000:  # each pull draws every arm, so a run takes a minute
        step(guide := fb.DTTTS(seed=0), env, budget // 2)
        pulled = np.repeat(np.arange(len(guide.counts)), guide.counts)
        agent.update_many(pulled, guide.means[pulled])
    else:
        step(agent, env, budget // 2)
    n_arms = len(agent.counts)
    arms, rewards = rng.integers(n_arms, size=budget), rng.random(budget).round()
    plain, n = blank(n_arms), 40 if "TTTS" in name else 5000
    plain.pulls += agent.counts
    plain.totals += np.nan_to_num(agent.means) * agent.counts
    pulls = Fewer(functools.partial(copy.deepcopy(plain).play, n), n)

    def cell(row, ours, theirs, steps=1):
        audit("Reservoirs", f"{name}: {row}", size, ours, {"NumPy": theirs}, steps)

    def learn(fresh):
        fresh.update_many(arms, rewards)

    cell("step", (step, lambda: (copy.copy(agent), env, STEPS)), pulls, STEPS)
    runs = -(-10_000 // budget)
    run = functools.partial(fb.identify, make(budget), env, runs, 0, max_steps=budget)
    if slow:  # some pulls from halfway through
        coins = fb.BernoulliBandit(rng.uniform(0, cap, n_arms + 500))
        run = functools.partial(fb.identify, agent, coins, 1, 0, max_steps=500)
    cell("a pull in identify", run, pulls, run().samples.sum())
    ours, theirs = (learn, lambda: (make(budget),)), (learn, lambda: (blank(n_arms),))
    cell("a row of update_many", ours, theirs, budget)
    cell("construct", lambda: make(budget), lambda: blank(first_arms(budget)))
    cell("recommend", agent.recommend, plain.recommend)
    ours = lambda: (fb.save(agent, path), fb.load(path))  # noqa: E731
    cell("save and load", ours, lambda: plain.save_and_load(tmp_path / "plain"))


@pytest.mark.parametrize("size", SEAS)
def test_tabular(audit, size):
    env, plain = fb.DeepSea(SEAS[size], seed=0), Tabular(SEAS[size])
    agent = fb.TabularHyperAgent(env.n_states, 2, seed=0)
    fb.play_episodes(agent, env, 100)
    plain.visits = agent.counts
    plain.successors = plain.rng.integers(env.n_states, size=plain.visits.shape)
    ours, peers = lambda: fb.play_episodes(agent, env, 5), {"NumPy": Fewer(plain.play, 1)}
    audit("Tabular episodes", "an episode", size, ours, peers, 5)
    for row, (ours, theirs) in {
        "construct": (
            lambda: fb.TabularHyperAgent(env.n_states, 2, seed=0),
            lambda: Tabular(SEAS[size]),
        ),
        "values": (agent.values, plain.values),
        "counts": (lambda: agent.counts, lambda: plain.visits.copy()),
        "pickle and unpickle": (
            lambda: pickle.loads(pickle.dumps(agent)),
            lambda: pickle.loads(pickle.dumps(plain)),
        ),
    }.items():
        audit("Tabular episodes", row, size, ours, {"NumPy": theirs})
