"""The episodic agents learn in any units, and leave numbers near 1 as they are."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_equal

import fastbandit as fb
from fastbandit import neural
from tests.saved import kept_files, load

AGENTS = [neural.HyperAgent, neural.HyperDQN, neural.DQN]
SMALL = {"hidden": (32,), "batch_size": 32, "learning_rate": 0.01, "seed": 0}


def play(agent, steps, scale=1, offset=0, prize=1):
    """One action wins the prize if the first entry is positive, and the other if it is not."""
    for x in np.random.default_rng(0).uniform(-1, 1, (steps, 2)):
        seen = x * scale + offset
        action = agent.select(seen)
        agent.update(seen, action, prize * (action == (x[0] > 0)), seen, True)
    return agent


@pytest.mark.parametrize("cls", AGENTS)
@pytest.mark.parametrize(
    ("scale", "offset", "prize"),
    [(1000, 0, 100), (1, 1000, 1), (1, -8, 1), (1e-3, 0, 1e-3), ([1, 1e5], 0, 1e5)],
)
def test_a_task_is_learned_in_any_units(cls, scale, offset, prize):
    agent = play(cls((2,), 2, **SMALL), 500, scale, offset, prize)
    points = np.random.default_rng(1).uniform(-1, 1, (200, 2))
    values = np.array([agent.values(x * scale + offset) for x in points])
    # Guessing is right half of the time, with a standard error of 0.035.
    assert np.mean(values.argmax(1) == (points[:, 0] > 0)) > 0.85
    assert_allclose(values.max(1).mean(), prize, rtol=0.25)


@pytest.mark.parametrize("cls", AGENTS[:2])
@pytest.mark.parametrize("unit", [128, -128, 2**-10])
def test_sigma_values_and_uncertainty_are_in_the_units_of_the_rewards(cls, unit):
    def trained(size):
        agent = cls(3, 2, **SMALL, sigma=size / 2, target_period=4)
        for step in range(160):
            state, action = step % 3, step % 2
            reward = np.sign(unit) * size * action * (state == 2)
            agent.update(state, action, reward, (state + 1) % 3, state == 2)
        return np.array([agent.values(0), agent.uncertainty(0)])

    assert_allclose(trained(abs(unit)), abs(unit) * trained(1))


def test_observations_that_grow_late_are_scaled():
    agent = neural.DQN((1,), 1, **SMALL)
    for step in range(700):
        far = step > 200 and step % 2
        agent.update([1e5 * far], 0, 1.0 * far, [0], True)
    assert_allclose([agent.values([0])[0], agent.values([1e5])[0]], [0, 1], atol=0.02)
    assert agent.__getstate__()["data"]["observations_scaled"].all()


def test_a_late_large_reward_is_valued_beside_the_earlier_ones():
    agent = neural.DQN(2, 1, **SMALL)
    for step in range(600):
        state = step % 2 if step > 200 else 0
        agent.update(state, 0, (5, 100)[state], 0, True)
    assert_allclose([agent.values(0)[0], agent.values(1)[0]], [5, 100], atol=1)


@pytest.mark.parametrize("cls", AGENTS)
@pytest.mark.parametrize("task", [{}, {"stochastic": True}, {"one_hot": True}, "CartPole-v1"])
def test_tasks_near_one_are_not_scaled(cls, task):
    def weights(standardise):
        if isinstance(task, str):
            env = pytest.importorskip("gymnasium").make(task)
            space = (4,)
        else:
            env = fb.DeepSea(12, **task, seed=0)
            space = np.shape(env.reset()[0]) or env.n_states
        agent = cls(space, 2, **SMALL, standardise=standardise)
        fb.play_episodes(agent, env, 16, seed=0)
        assert agent.count > 150
        return agent.__getstate__()["data"]["weights"]

    assert_equal(weights(True), weights(False))


@pytest.mark.parametrize("steps", [60, 140])
def test_the_scales_are_saved_and_reset(steps):
    units = [1e3, 1e-3], 0, 1e-3
    agent = play(neural.HyperAgent((2,), 2, **SMALL), steps, *units)
    clone = pickle.loads(pickle.dumps(agent))
    assert_equal(play(clone, 80, *units).__getstate__(), play(agent, 80, *units).__getstate__())
    agent.reset(0)
    assert_equal(agent.__getstate__(), neural.HyperAgent((2,), 2, **SMALL).__getstate__())


def test_the_names_and_shapes_of_the_scales():
    scaled, plain = (neural.DQN((3,), 2, standardise=x).__getstate__() for x in (True, False))
    assert {name: x.shape for name, x in scaled["data"].items() if name not in plain["data"]} == {
        "largest_reward": (),
        "positive_rewards": (),
        "rewards_scaled": (),
        "observation_scaler": (5, 3),
        "observations_scaled": (3,),
    }


def test_values_stay_finite_far_from_a_constant_entry():
    agent = play(neural.HyperAgent((2,), 2, **SMALL), 140, 0, 1000, 1e-40)
    assert np.isfinite(agent.values([-1e6, 1e6])).all()


@pytest.mark.parametrize("file", [file for file in kept_files() if "neural.DQN" in file.name])
def test_old_agents_stay_unscaled(file):
    agent = load(file)
    before = agent.values(0)
    agent.update(1, 0, 1e4, 0, True)
    assert_allclose(agent.values(0), before, atol=0.1)
