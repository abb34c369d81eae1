"""On a CUDA GPU, with the CPU as the reference. Without one, all are skipped."""

import copy
import os
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from torch.testing import assert_close

import fastbandit as fb
from fastbandit import neural
from fastbandit.reproduce.deep_sea import learn
from tests.neural import test_bandit, test_q_learning
from tests.neural.test_bandit import X, Y
from tests.stats import assert_frequencies

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")

GPU = "cuda"
BANDITS, EPISODIC = test_bandit.AGENTS, test_q_learning.AGENTS
every_agent = pytest.mark.parametrize("cls", BANDITS + EPISODIC)
ROUNDING = {"rtol": 1e-4, "atol": 1e-4}  # of float32, over some tens of steps


def trained(cls, device=GPU, **options):
    make = test_bandit.trained if cls in BANDITS else test_q_learning.trained
    return make(cls, device=device, **options)


def beliefs(agent):
    return agent.predict(X) if type(agent) in BANDITS else [agent.values(s) for s in range(17)]


def future(agent):
    if type(agent) in BANDITS:
        for x, y in zip(X[:10], Y, strict=False):
            agent.update(x, y + agent.select(X))
    else:
        fb.play_episodes(agent, fb.DeepSea(4, seed=0), 3)
    return beliefs(agent)


def places(agent):
    tensors = [x for x in agent._arrays().values() if isinstance(x, torch.Tensor)]
    return {tensor.device.type for tensor in tensors}


@pytest.mark.parametrize("binary", [False, True])
@pytest.mark.parametrize("cls", BANDITS)
def test_a_bandit_learns_a_bump(cls, binary):
    agent = cls(1, binary=binary, weight_decay=0, device=GPU, seed=0)
    rows = np.linspace(-1, 1, 5)[:, None]
    means = 0.9 - 0.8 * rows[:, 0] ** 2
    agent.update_many(np.tile(rows, (80, 1)), np.tile(means, 80))
    assert places(agent) == {GPU}
    assert_allclose(agent.predict(rows), means, atol=0.1)
    assert agent.probabilities(rows).argmax() == 2


@pytest.mark.parametrize(("cls", "size"), [*zip(EPISODIC, [8, 8, 3], strict=True)])
def test_an_episodic_agent_learns_deep_sea(cls, size):
    assert learn(cls(size**2 + 1, 2, device=GPU, seed=0), size, seed=0, limit=500).paper <= 500


@pytest.mark.parametrize(
    "options", [{}, {"binary": True}, {"prior_trunk": True, "scale": 0.4}, {"hidden": ()}]
)
@pytest.mark.parametrize("cls", BANDITS)
def test_a_bandit_agrees_with_the_cpu(cls, options):
    gpu, cpu = (trained(cls, device, **options) for device in (GPU, "cpu"))
    assert_allclose(gpu.predict(X), cpu.predict(X), **ROUNDING)
    for available in None, [1, 5, 7, 30]:
        # The indices are the same, so only a near tie can move a vote.
        probabilities = [agent.probabilities(X, available=available) for agent in (gpu, cpu)]
        assert_allclose(*probabilities, atol=1e-3)
        assert gpu.select(X, available) == cpu.select(X, available)
        assert_allclose(gpu.decide(X, available), cpu.decide(X, available), atol=1 / 256)
    if cls is neural.EnsemblePlusPlus:
        found = [(a.embed(X), a.mean, a.factor, a.covariance(), a.sample(3)) for a in (gpu, cpu)]
        assert_close(*found, **ROUNDING)


@pytest.mark.parametrize(
    ("cls", "options"),
    [(cls, options) for cls in EPISODIC for options in ({}, {"hidden": ()})]
    + [(neural.HyperAgent, {"sigma": 0.3, "optimism": 3, "index_samples": 5})],
)
def test_an_episodic_agent_agrees_with_the_cpu(cls, options):
    gpu, cpu = (trained(cls, device, **options) for device in (GPU, "cpu"))
    assert_allclose(beliefs(gpu), beliefs(cpu), **ROUNDING)
    assert [gpu.select(s) for s in range(17)] == [cpu.select(s) for s in range(17)]
    if cls is not neural.DQN:
        assert_allclose(gpu.uncertainty(3), cpu.uncertainty(3), **ROUNDING)


@pytest.mark.parametrize("cls", BANDITS)
def test_equal_rows_tie(cls):
    agent, rows = trained(cls, hidden=(64,)), np.tile(X[0], (21, 1))
    assert_frequencies(np.bincount([agent.select(rows) for _ in range(500)]), np.ones(21))
    assert_allclose(agent.probabilities(rows, 100), 1 / 21)


@every_agent
def test_a_seed_repeats_to_the_bit(cls):
    """A large batch has many rows for each weight, which a GPU could add up in any order."""
    first, second = (trained(cls, batch_size=2048, hidden=(64, 64)) for _ in range(2))
    assert pickle.dumps(first) == pickle.dumps(second)
    first.reset(1)
    assert places(first) == {GPU}
    second.reset(1)
    assert_array_equal(future(first), future(second))


@every_agent
def test_the_global_generators_are_left_alone(cls):
    before = torch.get_rng_state(), torch.cuda.get_rng_state()
    future(copy.copy(trained(cls)))
    assert_close((torch.get_rng_state(), torch.cuda.get_rng_state()), before)


@pytest.mark.parametrize("device", [GPU, "cpu"])
@every_agent
def test_the_default_device_and_stream_do_not_matter(cls, device):
    expected = future(trained(cls, device))
    with torch.device(GPU), torch.cuda.stream(torch.cuda.Stream()):
        agent = trained(cls, device)
        assert_array_equal(future(agent), expected)
    assert places(agent) == {device}


@every_agent
def test_copies_stay_on_the_gpu_and_resume(cls, tmp_path):
    agent = trained(cls)
    fb.save(agent, tmp_path / "agent")
    clones = [
        copy.copy(agent),
        copy.deepcopy(agent),
        pickle.loads(pickle.dumps(agent)),
        fb.load(tmp_path / "agent"),
        copy.copy(agent).to("cpu").to(torch.device(GPU, 0)),
    ]
    expected = future(agent)
    for clone in clones:
        assert places(clone) == {GPU}
        assert_array_equal(future(clone), expected)


ELSEWHERE = """
import pathlib, pickle, sys
import numpy as np, pytest, torch
import fastbandit as fb
from tests.neural.test_cuda import future, places

assert not torch.cuda.is_available()
torch.set_num_threads(1)
for path in pathlib.Path(sys.argv[1]).glob("*.*"):
    with pytest.warns(UserWarning, match="on the CPU instead"):
        agent = fb.load(path) if path.suffix == ".fb" else pickle.loads(path.read_bytes())
    assert places(agent) == {"cpu"}
    np.testing.assert_allclose(future(agent), agent.expected, rtol=1e-4, atol=1e-4)
    print(path.name)
"""


def test_files_and_pickles_open_with_no_gpu(tmp_path):
    for cls in BANDITS + EPISODIC:
        agent = trained(cls)
        agent.expected = future(copy.copy(agent))
        fb.save(agent, tmp_path / f"{cls.__name__}.fb")
        (tmp_path / f"{cls.__name__}.pickle").write_bytes(pickle.dumps(agent))
    hidden = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    opened = subprocess.check_output([sys.executable, "-c", ELSEWHERE, tmp_path], env=hidden)
    assert len(opened.split()) == 14


def test_a_gpu_that_is_not_there_is_refused():
    agent = trained(neural.Greedy)
    expected = future(copy.copy(agent))
    with pytest.raises(ValueError, match="cuda:99"):
        agent.to("cuda:99")
    assert_array_equal(future(agent), expected)


@pytest.mark.parametrize(("backend", "n_jobs"), [("threading", 1), ("threading", 3), ("loky", 2)])
def test_studies_agree_with_the_cpu(backend, n_jobs):
    env, small = fb.QuadraticBandit(3, 5, seed=0), test_bandit.SMALL
    gpu, cpu = ({c.__name__: c(3, **small, device=d) for c in BANDITS} for d in (GPU, "cpu"))
    expected = fb.compare(cpu, env, 20, runs=3, seed=0).results
    with joblib.parallel_config(backend):
        found = fb.compare(gpu, env, 20, runs=3, seed=0, n_jobs=n_jobs).results
        alone = fb.simulate(gpu["Greedy"], env, 20, 3, seed=0, n_jobs=n_jobs)
    for name, result in found.items():
        assert_array_equal(result.regret, expected[name].regret)
    assert_array_equal(alone.regret, found["Greedy"].regret)


def test_threads_lose_nothing():
    agent = trained(neural.EpiNet)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(future, [agent] * 4))
    assert agent.count == agent._steps == 80


@pytest.mark.parametrize("moved", [False, True])
def test_the_head_agrees_with_the_cpu(moved):
    def results(head):
        device = head.weight.device
        features = torch.tensor(X, dtype=torch.float32, device=device, requires_grad=True)
        targets = features.new_tensor(Y)
        chosen, z = targets.long(), head.perturbations(len(X), seed=1)
        loss = head.loss(head.terms(features), targets, z, chosen)
        loss.backward()
        return loss, features.grad, head.weight.grad, head(features, head.indices(1, seed=2))

    cpu = neural.IndexHead(3, 2, scale=0.5, bias=True, seed=0)
    gpu = neural.IndexHead(3, 2, scale=0.5, bias=True, device=None if moved else GPU, seed=0)
    found = results(gpu.to(GPU))
    assert {tensor.device.type for tensor in found} == {GPU}
    assert_close(found, results(cpu), check_device=False)
