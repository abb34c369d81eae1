"""Calls from inside a PyTorch program: its tensors as input, and its mixed precision."""

import pickle

import numpy as np
import pytest
import torch
from numpy.testing import assert_array_equal

from fastbandit import neural
from fastbandit.neural.caller import inference
from tests.neural.test_bandit import X, Y, trained
from tests.neural.test_cuda import GPU, every_agent, future
from tests.neural.test_cuda import pytestmark as needs_gpu
from tests.neural.test_cuda import trained as trained_on

DEVICES = ["cpu", pytest.param(GPU, marks=needs_gpu)]
pytestmark = pytest.mark.parametrize("device", DEVICES)
sources = pytest.mark.parametrize("source", DEVICES)
kinds = pytest.mark.parametrize("kind", [torch.float64, torch.float32, torch.half, torch.bfloat16])
ROWS = np.round(8 * X) / 8  # exact in every kind


def as_tensors(source, kind):
    def wrap(values):
        tensor = torch.tensor(values, device=source)
        return tensor.to(kind).requires_grad_() if tensor.is_floating_point() else tensor

    return wrap


@kinds
@sources
def test_a_bandit_reads_tensors(device, source, kind):
    def play(wrap):
        agent, rows, offer = trained(device=device), wrap(ROWS), wrap([1, 5, 7])
        agent.update(rows[0], wrap(0.5), wrap(0.25))
        agent.update_many(rows, wrap(Y), wrap(Y / 4 + 0.5))
        choices = agent.select(rows, offer), agent.decide(rows, offer)
        read = agent.probabilities(rows, available=offer), agent.predict(rows), agent.embed(rows)
        return choices, [array.tolist() for array in read], pickle.dumps(agent)

    assert play(as_tensors(source, kind)) == play(lambda values: values)


@kinds
@sources
@pytest.mark.parametrize("states", [[3, 1], ROWS[:2]], ids=["numbered", "arrays"])
def test_an_episodic_agent_reads_tensors(device, source, kind, states):
    def play(wrap):
        space, (seen, then) = np.shape(states[0]) or 4, wrap(states)
        agent = neural.HyperAgent(space, 2, warm_up=0, device=device, seed=0)
        agent.update(seen, wrap(1), wrap(0.5), then, wrap(False), wrap(True))
        read = agent.values(seen).tolist(), agent.uncertainty(seen).tolist()
        return agent.select(seen), read, pickle.dumps(agent)

    assert play(as_tensors(source, kind)) == play(lambda values: values)


def test_a_bad_tensor_changes_nothing(device):
    agent, rows = trained(device=device), torch.tensor(X, device=device)
    before, rows[7, 1] = pickle.dumps(agent), torch.nan
    for call in agent.select, lambda rows: agent.update_many(rows, Y):
        with pytest.raises(ValueError, match="row 7, column 1"):
            call(rows)
    assert pickle.dumps(agent) == before


@every_agent
def test_autocast_does_not_reach_the_networks(device, cls):
    expected = future(trained_on(cls, device))
    with torch.autocast(device):
        assert_array_equal(future(trained_on(cls, device)), expected)
        assert torch.is_autocast_enabled(device)


def test_an_agent_on_any_device_scores_in_float32_on_the_cpu(device):
    rows = torch.ones(2, 2)
    with torch.autocast("cpu"), torch.autocast(device):
        for device_type in "cpu", "cuda", "meta":
            with inference(device_type):
                assert (rows @ rows).dtype == torch.float32
        assert (rows @ rows).dtype == torch.bfloat16
