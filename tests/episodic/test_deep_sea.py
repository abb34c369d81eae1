import itertools
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastbandit as fb
from tests.stats import assert_frequencies, assert_mean


def dive(env, moves):
    """Play one episode of moves, True for right. Return the observations and the rewards."""
    mapping, size = env.mapping, len(moves)
    seen, rewards = [env.reset()[0]], []
    for depth, right in enumerate(moves):
        bit = mapping.flat[seen[-1]]
        then, reward, terminated, truncated, _ = env.step(bit if right else 1 - bit)
        assert (terminated, truncated) == (depth == size - 1, False)
        seen.append(then)
        rewards.append(reward)
    return seen, rewards


@pytest.mark.parametrize("size", [1, 2, 6])
def test_every_path(size):
    env = fb.DeepSea(size, seed=0)
    for moves in itertools.product([False, True], repeat=size):
        seen, rewards = dive(env, moves)
        columns = itertools.accumulate(moves, lambda c, r: c + 1 if r else max(c - 1, 0), initial=0)
        assert seen[:-1] == [row * size + c for row, c in enumerate(columns)][:-1]
        assert seen[-1] == env.n_states - 1
        assert_allclose(sum(rewards), all(moves) - 0.01 * sum(moves) / size)
    assert (env.episodes, env.bad_episodes, env.treasures) == (2**size, 2**size - 1, 1)


def test_the_mapping_is_drawn_for_each_cell_and_kept():
    env = fb.DeepSea(60, seed=1)
    mapping = env.mapping
    assert_frequencies(np.bincount((2 * mapping[:, ::2] + mapping[:, 1::2]).ravel()), np.ones(4))
    env.reset(seed=5)
    assert_array_equal(env.mapping, mapping)
    assert (fb.DeepSea(60, seed=2).mapping != mapping).any()
    legacy = np.random.RandomState(42).binomial(1, 0.5, (9, 9))
    assert_array_equal(fb.DeepSea(9, mapping_seed=42).mapping, legacy)


def test_one_hot_observations():
    plain, grid = (fb.DeepSea(3, one_hot=flag, seed=0) for flag in (False, True))
    pairs = [(plain.reset()[0], grid.reset()[0])]
    pairs += [(plain.step(1)[0], grid.step(1)[0]) for _ in range(3)]
    for cell, array in pairs:
        assert array.dtype == np.float32
        assert_array_equal(array, np.eye(10)[cell, :9].reshape(3, 3))


def test_the_stochastic_form():
    env, size = fb.DeepSea(4, stochastic=True, seed=0), 4
    rights = [dive(env, [True] * size) for _ in range(4000)]
    arrived = np.array([seen[-2] == size * size - 1 for seen, _ in rights])
    assert_mean(arrived, (1 - 1 / size) ** (size - 1))
    last = np.array([rewards[-1] for _, rewards in rights])
    assert_mean(last[arrived], 1 - 0.01 / size)
    assert_mean((last[arrived] - 1) ** 2, 1)
    assert_mean([dive(env, [False] * size)[1][-1] ** 2 for _ in range(2000)], 1)
    middle = np.array([seen[-2] % size in (1, 2) for seen, _ in rights])
    assert_allclose(last[middle], -0.01 / size)


def test_a_seed_given_to_reset_fixes_the_noise_and_a_copy_continues_alike():
    env = fb.DeepSea(3, stochastic=True)
    runs = []
    for _ in range(2):
        env.reset(seed=3)
        runs.append([dive(env, [True] * 3) for _ in range(5)])
    assert runs[0] == runs[1]
    env.reset()
    env.step(0)
    clone = pickle.loads(pickle.dumps(env))
    assert [clone.step(1) for _ in range(2)] == [env.step(1) for _ in range(2)]


def test_misuse():
    env = fb.DeepSea(1)
    with pytest.raises(RuntimeError, match="reset"):
        env.step(0)
    env.reset()
    for action in (2, -1, 0.5, None):
        with pytest.raises((TypeError, ValueError), match="action"):
            env.step(action)
    env.step(np.int64(1))
    with pytest.raises(RuntimeError, match="reset"):
        env.step(0)
    for size in (0, 10**6):
        with pytest.raises(ValueError, match="size"):
            fb.DeepSea(size)


def test_its_stream_is_not_that_of_an_agent_with_the_same_seed():
    env, agent = fb.DeepSea(2, mapping_seed=0, seed=0), fb.UCB(2, seed=0)
    streams = [
        item.__getstate__()["data"]["rng"] for item in (env, agent, fb.BernoulliBandit([1], seed=0))
    ]
    assert (streams[0] == streams[2]).all() and (streams[0] != streams[1]).all()
    assert vars(env) == {}
