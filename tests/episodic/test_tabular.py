import copy
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import fastbandit as fb
from tests.stats import assert_frequencies, assert_mean
from tests.support import edited, without_caches

STATES, ACTIONS = st.integers(0, 3), st.integers(0, 1)


@given(st.lists(st.tuples(STATES, ACTIONS, st.floats(-2, 2), STATES, st.booleans()), max_size=40))
def test_values_solve_the_estimated_task(steps):
    agent = fb.TabularHyperAgent(4, 2, sigma=1, prior_std=2, prior_mean=0.5, discount=0.9, seed=0)
    counts, sums, moves = np.zeros((4, 2)), np.zeros((4, 2)), np.zeros((4, 2, 4))
    for state, action, reward, then, terminated in steps:
        agent.update(state, action, reward, then, terminated)
        counts[state, action] += 1
        sums[state, action] += reward
        moves[state, action, then] += not terminated
    values = np.zeros((4, 2))
    for _ in range(200):
        values = (0.25 * 0.5 + sums + 0.9 * moves @ values.max(1)) / (counts + 0.25)
    assert_allclose(agent.values(), values, atol=1e-5)
    assert_array_equal(agent.counts, counts)


@pytest.mark.parametrize("visits", [0, 1, 7])
def test_the_spread_has_the_posterior_variance(visits):
    agent = fb.TabularHyperAgent(3000, 1, sigma=0.5, prior_std=2, seed=0)
    for state in list(range(3000)) * visits:
        agent.update(state, 0, 1.0, 0, True)
    squares = (agent.spread**2).sum(2).ravel()
    if visits:
        assert_mean(squares, 1 / (1 / 2**2 + visits / 0.5**2))
    else:
        assert_allclose(squares, 2**2)


def test_an_episode_keeps_its_index_and_choices_follow_the_normal_law():
    agent = fb.TabularHyperAgent(1, 2, sigma=1, seed=0)
    agent.update(0, 0, 1.0, 0, True)
    (values,), (spread,) = agent.values(), agent.spread
    first = stats.norm.cdf((values[0] - values[1]) / np.linalg.norm(spread[0] - spread[1]))
    choices = []
    for _ in range(5000):
        agent.new_episode()
        choices.append(agent.select(0))
        assert agent.select(0) == choices[-1]
    assert_frequencies(np.bincount(choices), [first, 1 - first])


@pytest.mark.parametrize("end", [(True, False), (False, True), (False, False)])
def test_the_end_of_an_episode_brings_a_new_index(end):
    agent, choices = fb.TabularHyperAgent(2, 2, seed=0), set()
    for _ in range(40):
        choices.add(agent.select(0))
        agent.update(1, 0, 0.0, 1, *end)
    assert len(choices) == 1 + any(end)


@pytest.mark.parametrize(("size", "limit", "seeds"), [(20, 250, 10), (100, 2500, 1)])
def test_it_solves_deep_sea(size, limit, seeds):
    for seed in range(seeds):
        env = fb.DeepSea(size, seed=seed)
        agent = fb.TabularHyperAgent(env.n_states, env.n_actions, seed=seed)
        fb.play_episodes(agent, env, limit)
        assert env.bad_episodes < 0.9 * limit
        assert_allclose(fb.play_episodes(agent, env, 20, learn=False).returns, 0.99)


def test_it_learns_a_slippery_lake():
    gymnasium = pytest.importorskip("gymnasium")
    env = gymnasium.make("FrozenLake-v1")
    agent = fb.TabularHyperAgent(env.observation_space, env.action_space, sigma=0.1, seed=0)
    # Random play wins once in 70 episodes, and the best policy 74 times in 100.
    assert fb.play_episodes(agent, env, 1500, seed=0).returns[-300:].mean() > 0.4


def test_copies_continue_alike_and_reset_forgets(tmp_path):
    def future(agent):
        return fb.play_episodes(agent, fb.DeepSea(8, seed=0), 40).returns.tolist()

    agent = fb.TabularHyperAgent(65, 2, seed=1)
    first = future(agent)
    agent.select(0)
    before = pickle.dumps(agent)
    agent.values()
    fb.save(agent, tmp_path / "agent")
    assert pickle.dumps(agent) == before
    clones = [copy.deepcopy(agent), pickle.loads(before), fb.load(tmp_path / "agent")]
    assert [future(clone) for clone in clones] == [future(agent)] * 3
    agent.reset(1)
    assert future(agent) == first


@pytest.mark.parametrize(
    ("step", "match"),
    [
        ((3, 0, 0, 0, False), "state"),
        ((0, -1, 0, 0, False), "action"),
        ((0, 0, np.nan, 0, False), "reward"),
        ((0, 0, "1", 0, False), "reward"),
        ((0, 0, 0, 1.5, False), "next_state"),
        ((0, 0, 0, 0, None), "terminated"),
        ((0, 0, 0, 0, False, {}), "truncated"),
        ((0, 0, 0, 2, False), "max_transitions"),
    ],
)
def test_a_bad_step_changes_nothing(step, match):
    agent = fb.TabularHyperAgent(3, 2, max_transitions=1, seed=0)
    agent.update(0, 0, 0, 1, False)
    before = pickle.dumps(agent)
    with pytest.raises((TypeError, ValueError), match=match):
        agent.update(*step)
    assert pickle.dumps(agent) == before


def test_the_saved_transitions_are_those_seen():
    agent, rng = fb.TabularHyperAgent(20, 3, seed=0), np.random.default_rng(0)
    steps = rng.integers([20, 3, 20], size=(900, 3))
    for state, action, reached in steps:
        agent.update(state, action, state / 20, reached, False)
    data = agent.__getstate__()["data"]
    expected = np.column_stack(np.unique(steps, axis=0, return_counts=True))
    assert sorted(data["transitions"].tolist()) == expected.tolist()
    assert {name: array.shape for name, array in data.items()} == {
        "rng": (4, 8),
        "seeded": (),
        "spread": agent.spread.shape,
        **dict.fromkeys(["counts", "reward_sums", "plan"], (20, 3)),
        "planned": (),
        "transitions": expected.shape,
    }
    for clone in without_caches(agent), copy.copy(agent):
        assert clone.values().tolist() == agent.values().tolist()


@pytest.mark.parametrize("column", range(3))
@pytest.mark.parametrize("value", [-1, 10**9, 3])
def test_damaged_transitions_are_refused(column, value):
    agent = fb.TabularHyperAgent(3, 2)
    for state, reached in [(0, 1), (1, 2), (2, 0), (2, 1)]:
        agent.update(state, 0, 0, reached, False)
    with pytest.raises(ValueError, match="damaged"):
        edited(agent, "transitions", (1, column), value)


def test_planning_ends_on_an_undiscounted_cycle():
    agent = fb.TabularHyperAgent(1, 1, sigma=1e-30, discount=1)
    agent.update(0, 0, 1.0, 0, False)
    assert_allclose(agent.values(), 10_000)
