"""The neural agents, beside the same networks written in plain PyTorch."""

import functools

import numpy as np
import pytest
import torch

import fastbandit as fb
from bench.width import Fewer
from bench.width.by_hand import neural as by_hand
from bench.width.by_hand.neural import Ensemble
from fastbandit import neural

SIZES = {"8 features, 10 options": (8, 10), "100, 200": (100, 200), "1,000, 2,000": (1000, 2000)}
ROUNDS = 10


@pytest.fixture(autouse=True)
def one_thread():
    torch.set_num_threads(1)


@pytest.mark.parametrize("size", SIZES)
def test_bandit(audit, size, tmp_path):
    (dim, n), rng, path = SIZES[size], np.random.default_rng(0), tmp_path / "agent"
    X, y = rng.normal(size=(max(n, 600), dim)), rng.normal(size=max(n, 600))
    plain, rows, half = Ensemble(dim, X), X[:n], np.arange(0, n, 2)
    agent = neural.EnsemblePlusPlus(dim, warm_up=len(X), seed=0)
    agent.update_many(X, y)
    cell = functools.partial(audit, "Neural bandits")
    for row, (ours, theirs) in {
        "construct": (lambda: neural.EnsemblePlusPlus(dim), lambda: Ensemble(dim, X[:1])),
        "select": (lambda: agent.select(rows), lambda: plain.votes(rows, 1)),
        "select, available": (lambda: agent.select(rows, half), lambda: plain.votes(rows[half], 1)),
        "decide": (lambda: agent.decide(rows), lambda: plain.votes(rows, 256)),
        "probabilities": (lambda: agent.probabilities(rows), lambda: plain.votes(rows, 20_000)),
        "update": (lambda: agent.update(X[0], 1.0), lambda: plain.update(X[0], 1.0)),
        "predict": (lambda: agent.predict(rows), lambda: plain.predict(rows)),
        "save and load": (
            lambda: (fb.save(agent, path), fb.load(path)),
            lambda: plain.save_and_load(tmp_path / "plain"),
        ),
    }.items():
        cell(row, size, ours, {"PyTorch": theirs})
    peers = {"PyTorch": Fewer(lambda: plain.update(X[0], 1.0), 1)}
    cell(
        "a row of update_many",
        size,
        lambda: agent.update_many(X[:ROUNDS], y[:ROUNDS]),
        peers,
        ROUNDS,
    )
    env, rounds = fb.QuadraticBandit(dim, n, pool=max(n, 1000), seed=0), 50
    peers = {"PyTorch": lambda: plain.play(env, rounds)}
    cell(
        "a round of simulate", size, lambda: fb.simulate(agent, env, rounds, seed=0), peers, rounds
    )


@pytest.mark.parametrize("dim", [4, 100, 2500])
@pytest.mark.parametrize("cls", [neural.DQN, neural.HyperAgent, neural.HyperDQN])
def test_episodic(audit, cls, dim):
    agent, states = (
        cls((dim,), 2, warm_up=0, seed=0),
        np.random.default_rng(0).normal(size=(2, dim)),
    )

    def step():
        agent.update(states[0], agent.select(states[0]), 1.0, states[1], False)

    peers = {"PyTorch": getattr(by_hand, cls.__name__)(dim).step}
    audit("Neural episodes", f"{cls.__name__}: a step", f"{dim:,} inputs", step, peers)
