"""Ensemble++ with no covariance."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import fastbandit as fb
from tests.linear.oracle import regression


def cloud(dim, particles=None, **options):
    return fb.EnsemblePlusPlus(dim, particles, "particles", seed=0, **options)


@pytest.mark.kernels
@pytest.mark.parametrize(("dim", "size"), [(3, 5), (19, 32)])
def test_a_step_follows_the_documented_formula(dim, size):
    agent, (X, y) = cloud(dim, size, sigma=0.4, prior_variance=2), regression(40, dim)
    X[:, 1:] *= np.abs(X[:, 1:]) > 0.4
    for x, reward in zip(X, y, strict=True):
        mean, A = agent.mean, agent.factor
        agent.update(x, reward)
        variance, alone = np.sum((x @ A) ** 2), np.sum(A**2, axis=1) * x
        blend = size / (size + 4 * np.count_nonzero(x))
        u = blend * A @ (x @ A) * (x != 0) + (1 - blend) * alone * variance / (alone @ x)
        gain = u / (0.16 + variance)
        assert_allclose(agent.mean, mean + gain * (reward - x @ mean), atol=1e-12)
        assert_allclose(
            agent.factor,
            A + np.outer(gain, 0.4 * agent._posterior.last_draws()[1] - x @ A),
            atol=1e-12,
        )


@pytest.mark.kernels
@pytest.mark.parametrize("options", [{}, {"sigma": 1, "prior_variance": 1}])
@pytest.mark.parametrize("form", [sparse.csr_array, sparse.csc_matrix, sparse.coo_array])
def test_sparse_rows_teach_and_choose_as_dense_ones(form, options):
    rng, dense, thin = np.random.default_rng(0), cloud(40, **options), cloud(40, **options)
    for _ in range(60):
        rows = rng.normal(size=(6, 40)) * (rng.random((6, 40)) < 0.05)
        assert thin.select(form(rows)) == dense.select(rows)
        y = rng.normal(size=6)
        for agent, convert in [(dense, np.array), (thin, form)]:
            agent.update(convert(rows[:1]), y[0])
            agent.update_many(convert(rows[1:3]), y[1:3])
    assert_allclose(thin.mean, dense.mean, atol=1e-9)
    assert_allclose(thin.factor, dense.factor, atol=1e-9)


def test_repeated_entries_add_up_and_bad_ones_are_named():
    agent, twin = cloud(4), cloud(4)
    agent.update(sparse.csr_array(([1, 5, 2], [3, 0, 3], [0, 3]), (1, 4)), 1)
    twin.update([5, 0, 0, 3], 1)
    assert_allclose(agent.mean, twin.mean)
    before = pickle.dumps(agent)
    with pytest.raises(ValueError, match="row 1, column 2"):
        agent.update_many(sparse.csr_array([[1, 0, 0, 0], [0, 0, np.nan, 0]]), [1, 1])
    with pytest.raises(ValueError, match="4 features"):
        agent.select(sparse.csr_array((2, 5)))
    assert pickle.dumps(agent) == before


def test_it_learns_among_a_million_hashed_features():
    rng, agent = np.random.default_rng(0), cloud(10**6, 8)
    slots, values = rng.choice(10**6, 60, replace=False), rng.normal(size=60)
    regrets = []
    for _ in range(1000):
        tokens = rng.integers(60, size=(8, 4))
        offer = sparse.csr_array((np.ones(32), slots[tokens.ravel()], range(0, 33, 4)), (8, 10**6))
        means = values[tokens].sum(axis=1)
        arm = agent.select(offer)
        agent.update(offer[[arm]], rng.normal(means[arm], 0.5))
        regrets.append([means.max() - means[arm], means.max() - means.mean()])
    ours, blind = np.mean(regrets[500:], axis=0)
    assert ours < blind / 10


def test_its_state_is_the_particles_and_a_few_vectors():
    assert len(pickle.dumps(cloud(20_000, 16))) < 20_000 * 8 * (16 + 7)


@pytest.mark.parametrize("dim", [10, 50])
def test_its_regret_is_near_exact_thompson_sampling(dim):
    known = {"sigma": 1, "prior_variance": 1}
    agents = {"exact": fb.LinearTS(dim, **known), "cloud": cloud(dim, **known)}
    exact, ours = fb.compare(agents, fb.LinearBandit.random(dim, 100), 2000, 150, 0)["regret"]
    assert ours < 1.5 * exact
