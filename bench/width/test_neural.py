"""The neural agents, beside the same networks written in plain PyTorch."""

import copy
import functools

import numpy as np
import pytest
import torch
from torch import nn

import fastbandit as fb
from bench.width import Fewer
from fastbandit import neural

SIZES = {"8 features, 10 options": (8, 10), "100, 200": (100, 200), "1,000, 2,000": (1000, 2000)}
ROUNDS = 10


def trunk(dim):
    return nn.Sequential(nn.Linear(dim, 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU())


class PlainEnsemble:
    """Ensemble++ with autograd and the library's default sizes. It standardises the options."""

    def __init__(self, dim, X):
        self.trunk, self.mean, self.spread = trunk(dim), nn.Linear(64, 1), nn.Linear(64, 16)
        self.prior, parts = torch.randn(64, 16), nn.ModuleList([self.trunk, self.mean, self.spread])
        self.optimiser = torch.optim.Adam(parts.parameters(), 3e-3, fused=True)
        self.centre, self.scale = torch.zeros(dim), torch.ones(dim)
        self.x, self.y, self.z = torch.tensor(X).float(), *torch.randn(2, len(X), 16)

    def terms(self, x):
        h = self.trunk(x)
        return self.mean(h), self.spread(h.detach()) + h.detach() @ self.prior

    @torch.no_grad()
    def votes(self, features, draws):
        x = torch.from_numpy(np.asarray_chkfinite(features, np.float32))
        mean, spread = self.terms(x.sub_(self.centre).div_(self.scale))
        return (mean + spread @ torch.randn(16, draws)).argmax(0).bincount()

    def update(self, x, reward):
        self.x[0], self.y[0, 0], self.z[0] = torch.as_tensor(x), reward, torch.randn(16)
        rows = torch.randint(len(self.x), (512,))
        mean, spread = self.terms(self.x[rows])
        loss = (mean - self.y[rows, :1]).square() + (spread - self.z[rows]).square().sum(1, True)
        self.optimiser.zero_grad()
        loss.mean().backward()
        self.optimiser.step()


@pytest.fixture(autouse=True)
def one_thread():
    torch.set_num_threads(1)


@pytest.mark.parametrize("size", SIZES)
def test_bandit(audit, size, tmp_path):
    (dim, n), rng, path = SIZES[size], np.random.default_rng(0), tmp_path / "agent"
    X, y = rng.normal(size=(max(n, 600), dim)), rng.normal(size=max(n, 600))
    plain, rows, half = PlainEnsemble(dim, X), X[:n], np.arange(0, n, 2)
    agent = neural.EnsemblePlusPlus(dim, warm_up=len(X), seed=0)
    agent.update_many(X, y)
    cell = functools.partial(audit, "Neural bandits")
    for row, (ours, theirs) in {
        "construct": (lambda: neural.EnsemblePlusPlus(dim), lambda: PlainEnsemble(dim, X[:1])),
        "select": (lambda: agent.select(rows), lambda: plain.votes(rows, 1)),
        "select, available": (lambda: agent.select(rows, half), lambda: plain.votes(rows[half], 1)),
        "decide": (lambda: agent.decide(rows), lambda: plain.votes(rows, 256)),
        "probabilities": (lambda: agent.probabilities(rows), lambda: plain.votes(rows, 20_000)),
        "update": (lambda: agent.update(X[0], 1.0), lambda: plain.update(X[0], 1.0)),
        "predict": (lambda: agent.predict(rows), None),
        "save and load": (lambda: (fb.save(agent, path), fb.load(path)), None),
    }.items():
        cell(row, size, ours, theirs and {"PyTorch": theirs})
    peers = {"PyTorch": Fewer(lambda: plain.update(X[0], 1.0), 1)}
    cell(
        "a row of update_many",
        size,
        lambda: agent.update_many(X[:ROUNDS], y[:ROUNDS]),
        peers,
        ROUNDS,
    )
    if dim < 1000:
        env = fb.QuadraticBandit(dim, n, seed=0)
        cell("a round of simulate", size, lambda: fb.simulate(agent, env, 50, seed=0), steps=50)


def plain_dqn(dim):
    """One step of double DQN, with the library's default sizes."""
    online = nn.Sequential(trunk(dim), nn.Linear(64, 2))
    target, optimiser = copy.deepcopy(online), torch.optim.Adam(online.parameters(), fused=True)
    states, actions = torch.randn(1001, dim), torch.randint(2, (1000, 1))

    def step():
        rows = torch.randint(1000, (128,))
        with torch.no_grad():
            online(states[:1]).argmax().item()
            then = states[rows + 1]
            goals = 1 + 0.99 * target(then).gather(1, online(then).argmax(1, keepdim=True))
        optimiser.zero_grad()
        nn.functional.mse_loss(online(states[rows]).gather(1, actions[rows]), goals).backward()
        nn.utils.clip_grad_norm_(online.parameters(), 10)
        optimiser.step()

    return step


@pytest.mark.parametrize("dim", [4, 100, 2500])
@pytest.mark.parametrize("cls", [neural.DQN, neural.HyperAgent, neural.HyperDQN])
def test_episodic(audit, cls, dim):
    agent, states = (
        cls((dim,), 2, warm_up=0, seed=0),
        np.random.default_rng(0).normal(size=(2, dim)),
    )

    def step():
        agent.update(states[0], agent.select(states[0]), 1.0, states[1], False)

    peers = {"PyTorch": plain_dqn(dim)} if cls is neural.DQN else None
    audit("Neural episodes", f"{cls.__name__}: a step", f"{dim:,} inputs", step, peers)
