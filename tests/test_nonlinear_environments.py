import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special

import fastbandit as fb
from tests.stats import assert_frequencies, assert_mean
from tests.support import edited


def test_quadratic_means_and_noise():
    env, errors = fb.QuadraticBandit(7, 5, sigma=0.3, seed=0), []
    for _ in range(2000):
        x, means = env.features, env.means
        errors.append(env.pull(1) - means[1])
    assert_allclose(means, np.einsum("ki,ij,kj->k", x, env.matrix, x))
    assert_allclose(np.linalg.norm(x, axis=1), 1)
    assert_mean(errors, 0)
    assert_mean(np.square(errors), 0.3**2)
    traces = [
        np.trace(fb.QuadraticBandit(5, 1, scale=0.01, pool=1, seed=s).matrix) for s in range(300)
    ]
    assert_mean(traces, 0.01 * 5**2)


@pytest.mark.parametrize("sigma", [None, 0.0])
def test_network_means_and_rewards(sigma):
    env = fb.NetworkBandit(30, 6, sigma, seed=0)
    x = env.features
    for depth, (matrix, biases) in enumerate(env.layers):
        x = (np.maximum(x, 0) if depth else x) @ matrix.T + biases
        assert_mean(matrix.ravel() ** 2, 2 / sum(matrix.shape))
        assert np.abs(biases).max() <= matrix.shape[1] ** -0.5
    assert_allclose(env.means, special.softmax(x / 0.1, 1)[:, 1] if sigma is None else x[:, 0])
    means, rewards = np.array([(env.means[0], env.pull(0)) for _ in range(3000)]).T
    assert_mean(rewards - means, 0)
    assert set(rewards) == {0, 1} if sigma is None else len(set(rewards)) > 500


def test_offers_are_uniform_draws_without_replacement():
    env, offers = fb.QuadraticBandit(2, 2, pool=4, seed=0), []
    for _ in range(3000):
        offers.append(env.features[:, 0])
        env.pull(0)
    pairs, counts = np.unique(offers, axis=0, return_counts=True)
    assert len(pairs) == 4 * 3
    assert_frequencies(counts, np.ones(12))


@pytest.mark.parametrize("cls", [fb.QuadraticBandit, fb.NetworkBandit])
def test_runs_draw_their_own_problems_and_copies_continue_alike(cls):
    env = cls(4, 3, 0.0, pool=3, seed=0)
    result = fb.simulate(fb.Uniform(3, fb.Gaussian()), env, 50, runs=2, seed=0, trace=True)
    assert len(set(result.rewards.ravel())) == 6
    clone = pickle.loads(pickle.dumps(env))
    assert_array_equal([clone.pull(0) for _ in range(9)], [env.pull(0) for _ in range(9)])
    with pytest.raises(ValueError, match="damaged: order"):
        edited(env, "order", 0, 3)
    with pytest.raises(ValueError, match="pool"):
        cls(4, 11, pool=10)
