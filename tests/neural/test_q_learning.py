import copy
import pickle
from functools import partial

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from torch.testing import assert_close

import fastbandit as fb
from fastbandit import neural
from fastbandit.neural.optimiser import Adam
from fastbandit.reproduce.deep_sea import learn
from tests.stats import assert_frequencies, assert_mean

AGENTS = [neural.HyperAgent, neural.HyperDQN, neural.DQN]
SMALL = {"hidden": (8, 6), "batch_size": 8, "warm_up": 4, "target_period": 7}


def trained(cls, **options):
    agent = cls(17, 2, **SMALL | options, seed=0)
    fb.play_episodes(agent, fb.DeepSea(4, seed=0), 5)
    return agent


def values(agent, network, states, index):
    """The paper's formula, on one-hot input."""

    def part(trunk, weight):
        x = torch.eye(17)[states]
        for matrix, bias in trunk.layers:
            x = (x @ matrix + bias).relu()
        generated = weight.view(-1, 2, weight.shape[1])
        return torch.einsum("bd,bj,jad->ba", x, index, generated)

    result = part(network.trunk, network.head.weight)
    if network.head.bias is not None:
        result = result + index @ network.head.bias.view(-1, 2)
    if hasattr(agent, "_prior_trunk"):
        result = result + part(agent._prior_trunk, agent._head.prior)
    return result


@pytest.mark.parametrize(
    ("cls", "options"),
    [
        (neural.DQN, {}),
        (neural.HyperAgent, {"sigma": 0.3}),
        (neural.HyperAgent, {"sigma": 0.3, "index_samples": 5}),
        (neural.HyperDQN, {"sigma": 0.3, "index_samples": 5}),
    ],
)
def test_the_gradient_is_that_of_the_published_loss(cls, options):
    agent = trained(cls, **options)
    seen, action, reward, then, carry, z = batch = agent._batch(agent._replay.held())
    assert_allclose(carry, [0.99, 0.99, 0.99, 0] * 5)
    clone, rows = copy.deepcopy(agent), range(20)

    def draw(*shape):
        return torch.tensor(clone._indices(*shape)).float()

    if cls is neural.DQN:
        pairs = [(torch.ones(20, 1),) * 2]
    elif cls is neural.HyperDQN:
        pairs = [(index.expand(20, 5),) * 2 for index in draw(5)]
    else:
        target_index = draw(20, 1)[:, 0]
        axes = torch.cat([torch.ones(8, 1), torch.cat([torch.eye(4), -torch.eye(4)])], 1)
        indices = draw(20, 5) if "index_samples" in options else axes.expand(20, 8, 5)
        pairs = [(index, target_index) for index in indices.unbind(1)]
    loss = 0
    for index, target_index in pairs:
        best = values(agent, agent._online, then, target_index).argmax(1)
        goal = reward + carry * values(agent, agent._target, then, target_index)[rows, best]
        estimate = values(agent, agent._online, seen, index)[rows, action]
        loss += (estimate - goal - (z * index[:, 1:]).sum(1)).square().mean() / len(pairs)
    parameters = list(agent._online.parameters())
    expected = torch.autograd.grad(loss, parameters)
    with torch.no_grad():
        agent._differentiate(batch)
    assert_close([parameter.grad for parameter in parameters], list(expected), atol=1e-4, rtol=1e-4)


def test_the_optimiser_is_adam_with_clipping():
    ours, theirs = (
        [torch.ones(2, 3, requires_grad=True), torch.ones(4, requires_grad=True)] for _ in "ab"
    )
    adam, reference = (
        Adam(ours, 0.1, 1e-3, clip=2),
        torch.optim.Adam(theirs, 0.1, eps=1e-3, weight_decay=0.2),
    )

    def loss(parameters):
        return (parameters[0] - 3).square().sum() + (parameters[1] * torch.arange(4)).cos().sum()

    for step in range(40):
        adam.differentiate(partial(loss, ours))
        adam.step(step, 0.2)
        reference.zero_grad()
        loss(theirs).backward()
        torch.nn.utils.clip_grad_norm_(theirs, 2)
        reference.step()
    assert_close(ours, theirs, atol=1e-4, rtol=0)


def test_hyper_agent_learns_deep_sea_where_dqn_does_not():
    assert learn(neural.HyperAgent(197, 2, seed=0), 14, seed=0, limit=500).paper <= 500
    assert learn(neural.DQN(197, 2, seed=0), 14, seed=0, limit=300).treasures == 0


@pytest.mark.parametrize("make", [neural.HyperDQN, partial(neural.HyperAgent, optimism=4)])
def test_the_variants_learn_a_small_deep_sea(make):
    assert learn(make(65, 2, seed=0), 8, seed=0, limit=500).paper <= 500


def test_defaults_learn_cart_pole():
    env = pytest.importorskip("gymnasium").make("CartPole-v1")
    agent = neural.HyperAgent(env.observation_space, env.action_space, seed=0)
    # Random play lasts about 22 steps.
    played = fb.play_episodes(agent, env, 150, seed=0, until=lambda r: np.mean(r[-10:]) >= 195)
    assert played.returns[-10:].mean() >= 195


def test_stored_noise_leaves_the_posterior_spread():
    states, visits, sigma = 60, 4, 2.0
    agent = neural.HyperAgent(
        states, 1, sigma=sigma, prior_scale=1, hidden=(), learning_rate=0.01, batch_size=512,
        warm_up=states * visits, seed=0,
    )  # fmt: skip
    for state in list(range(states)) * visits:
        agent.update(state, 0, 1.0, 0, terminated=True)
    for _ in range(1000):
        agent._train()
    # The index is a unit vector, so each of its four entries has variance 1 / 4.
    variances = [4 * agent.uncertainty(state)[0] ** 2 for state in range(states)]
    assert_mean(variances, sigma**2 / visits)
    assert_allclose(agent.values(0), 1, atol=0.02)


@pytest.mark.parametrize("end", [(True, False), (False, True), (False, False)])
def test_only_the_end_of_an_episode_brings_a_new_index(end):
    agent, choices = neural.HyperAgent(2, 5, warm_up=0, learning_rate=1e-9, seed=0), set()
    for _ in range(30):
        choices.add(agent.select(0))
        agent.update(1, 0, 0.0, 1, *end)
    assert (len(choices) > 1) == any(end)


def test_dqn_dithers_and_warm_up_is_uniform():
    agent = neural.DQN(1, 3, epsilon=0.3, warm_up=0, seed=0)
    probabilities = 0.1 + 0.7 * np.eye(3)[agent.values(0).argmax()]
    assert_frequencies(np.bincount([agent.select(0) for _ in range(1000)]), probabilities)
    agent = neural.HyperAgent(1, 3, seed=0)
    assert_frequencies(np.bincount([agent.select(0) for _ in range(1000)]), [1, 1, 1])


def test_a_lookup_is_a_one_hot_input():
    lookup, dense = (neural.HyperAgent(space, 2, **SMALL, seed=0) for space in (17, (17,)))
    for state in range(16):
        lookup.update(state, state % 2, 1, state + 1, False)
        dense.update(np.eye(17)[state], state % 2, 1, np.eye(17)[state + 1].tolist(), False)
    assert_allclose(dense.values(np.eye(17)[3]), lookup.values(3), atol=1e-5)


@pytest.mark.parametrize("cls", AGENTS)
def test_copies_resume_in_mid_episode_and_reset_forgets(cls, tmp_path):
    def future(agent):
        first = agent.select(0)
        fb.play_episodes(agent, fb.DeepSea(4, seed=0), 5)
        return first, agent.values(0).tolist()

    state = torch.get_rng_state()
    agent = trained(cls, capacity=13)
    agent.select(0)
    before = pickle.dumps(agent)
    agent.values(0)
    fb.save(agent, tmp_path / "agent")
    assert pickle.dumps(agent) == before
    clones = [copy.copy(agent), pickle.loads(before), fb.load(tmp_path / "agent")]
    assert [future(clone) for clone in clones] == [future(agent)] * 3
    agent.reset(3)
    with torch.inference_mode():
        fresh = future(cls(17, 2, **SMALL, capacity=13, seed=3))
    assert future(agent) == fresh
    assert_close(torch.get_rng_state(), state)


@pytest.mark.parametrize(
    ("space", "step", "match"),
    [
        (4, (4, 0, 0, 0, False), "observation"),
        (4, (np.zeros(4), 0, 0, 0, False), r"observations=\(4,\)"),
        (4, (0, 2, 0, 0, False), "action"),
        (4, (0, 0, np.inf, 0, False), "reward"),
        (4, (0, 0, 0, 0, 1), "terminated"),
        ((2,), ([0, 0], 0, 0, [0, np.nan], False), "next_observation"),
        ((2,), ([0, 0, 0], 0, 0, [0, 0], False), r"shape \(2,\)"),
    ],
)
def test_a_bad_step_changes_nothing(space, step, match):
    agent = neural.HyperAgent(space, 2, **SMALL, sigma=1, seed=0)
    before = pickle.dumps(agent)
    with pytest.raises((TypeError, ValueError), match=match):
        agent.update(*step)
    assert pickle.dumps(agent) == before


def test_gymnasium_spaces():
    spaces = pytest.importorskip("gymnasium").spaces
    for space in (spaces.Discrete(3), spaces.Box(0, 1, (2, 2, 3)), spaces.MultiBinary(3)):
        agent = neural.HyperAgent(space, spaces.Discrete(2), warm_up=0)
        agent.update(space.sample(), agent.select(space.sample()), 1, space.sample(), np.False_)
        assert agent.values(space.sample()).shape == (2,)
    for actions in (spaces.Box(0, 1), spaces.Discrete(2, start=1)):
        with pytest.raises(ValueError, match="Discrete space from 0"):
            neural.DQN(3, actions)
    with pytest.raises(ValueError, match="FlattenObservation"):
        neural.DQN(spaces.Tuple([spaces.Discrete(2)]), 2)
