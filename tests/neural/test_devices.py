"""Off the CPU. PyTorch's meta device holds no numbers, but shows where each tensor is made."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_array_equal
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

import fastbandit as fb
from fastbandit import neural
from tests.neural.test_bandit import AGENTS, X, trained

CROSSINGS = (torch.Tensor.to, torch.Tensor.copy_)


class LikeAnAccelerator(TorchFunctionMode):
    """Refuses to mix devices or to use float64 on one, and reads a meta tensor as zeros."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        tensors = [x for x in tree_leaves((args, kwargs)) if isinstance(x, torch.Tensor)]
        if function is torch.Tensor.cpu:
            return torch.zeros_like(args[0], device="cpu")
        if any(x.is_meta for x in tensors):
            assert function in CROSSINGS or all(x.is_meta for x in tensors), function
            assert all(x.dtype != torch.float64 for x in tensors), function
        return function(*args, **kwargs or {})


@pytest.mark.parametrize("binary", [False, True])
@pytest.mark.parametrize("cls", AGENTS)
def test_a_bandit_keeps_to_its_device(cls, binary):
    with LikeAnAccelerator():
        agent = trained(cls, X[:2], [0, 1], binary=binary, device="meta")
        assert agent._optimiser.gradient.is_meta
        assert agent.predict(X).shape == agent.probabilities(X, 5).shape == (len(X),)
        assert agent.decide(X, [1], 2) == (agent.select(X, [1]), 1)
        if cls is neural.EnsemblePlusPlus:
            assert (agent.embed(X) @ agent.sample(2).T).shape == (len(X), 2)
        assert agent.to("cpu").count == 2


@pytest.mark.parametrize("one_hot", [False, True])
@pytest.mark.parametrize("cls", [neural.HyperAgent, neural.HyperDQN, neural.DQN])
def test_an_episodic_agent_keeps_to_its_device(cls, one_hot):
    env = fb.DeepSea(2, one_hot=one_hot, seed=0)
    agent = cls((2, 2) if one_hot else 5, 2, hidden=(4,), warm_up=0, target_period=2, seed=0)
    with LikeAnAccelerator():
        fb.play_episodes(agent.to("meta"), env, 1)
        assert agent._target_weights.is_meta
        assert_array_equal(agent.values(env.reset()[0]), np.zeros(2))


def test_an_agent_loads_where_its_device_is_missing():
    agent, loaded = trained(), neural.EnsemblePlusPlus.__new__(neural.EnsemblePlusPlus)
    saved = agent.__getstate__()
    saved["settings"]["device"] = "cuda:99"
    with pytest.warns(UserWarning, match="on the CPU instead"):
        loaded.__setstate__(saved)
    assert_array_equal(loaded.predict(X), agent.predict(X))
