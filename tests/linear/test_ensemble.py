"""Ensemble++ with the exact gain: its algebra, its laws, and how well it tracks."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import fastbandit as fb
from tests.linear.oracle import dense_prior, posterior, regression
from tests.stats import LEVEL, assert_frequencies, assert_mean

LAWS = ["gaussian", "sphere", "cube", "coordinate", "sparse"]


def feed(agent, X, y):
    """Return the perturbation that each row met."""
    perturbations = []
    for x, reward in zip(X, y, strict=True):
        agent.update(x, reward)
        perturbations.append(agent._posterior.last_draws()[1])
    return np.array(perturbations)


@pytest.mark.kernels
@pytest.mark.parametrize(("dim", "particles"), [(1, 1), (6, 3), (13, 20), (35, 8)])
@pytest.mark.parametrize("law", LAWS)
def test_the_rank_one_update_is_the_precision_form(dim, particles, law):
    (X, y), (mean, prior), sigma = regression(1000, dim), dense_prior(dim), 0.3
    agent = fb.EnsemblePlusPlus(
        dim, particles, "exact", sigma, prior, prior_mean=mean, perturbation=law, seed=0
    )
    start = agent.factor
    Z = feed(agent, X, y)
    expected, covariance = posterior(X, y, sigma, prior, mean)
    assert_allclose(agent.mean, expected, rtol=0, atol=1e-10)
    assert_allclose(agent.covariance(), covariance, rtol=0, atol=1e-10)
    factor = covariance @ (np.linalg.solve(prior, start) + X.T @ Z / sigma)
    assert_allclose(agent.factor, factor, rtol=0, atol=1e-10)


@pytest.mark.parametrize("size", [1, 2, 5, 70])
@pytest.mark.parametrize("law", LAWS)
def test_the_laws_have_their_moments(law, size):
    agent = fb.EnsemblePlusPlus(1, size, "exact", 1, 1, index=law, perturbation=law, seed=size)
    draws, n = [], 4000
    for _ in range(n):
        agent.select([[1.0]])
        agent.update([0.0], 0)
        draws.append(agent._posterior.last_draws() * [[1], [np.sqrt(size)]])
    for values in np.transpose(draws, (1, 0, 2)):
        errors = stats.norm.isf(LEVEL / 100 / size**2)
        assert np.abs(values.mean(axis=0)).max() < errors / np.sqrt(n)
        fourth = max(3, size if law in ("coordinate", "sparse") else 0)
        assert np.abs(values.T @ values / n - np.eye(size)).max() < errors * np.sqrt(fourth / n)
        if law == "gaussian":
            assert stats.kstest(values.ravel(), "norm").pvalue > LEVEL
        else:
            assert_allclose((values**2).sum(axis=1), size)
        nonzero = {"coordinate": 1, "sparse": min(2, size)}.get(law, size)
        assert ((values != 0).sum(axis=1) == nonzero).all()
        if law in ("cube", "coordinate", "sparse"):
            assert_allclose(np.abs(values[values != 0]), np.sqrt(size / nonzero))


def test_a_choice_follows_the_mean_plus_the_indexed_particles():
    agent, features = fb.EnsemblePlusPlus(7, 5, seed=0), regression(40, 7, seed=1)[0]
    agent.update_many(*regression(10, 7))
    for _ in range(50):
        choice = agent.select(features)
        assert choice == np.argmax(
            features @ (agent.mean + agent.factor @ agent._posterior.last_draws()[0])
        )


def test_ensemble_sampling_is_separate_perturbed_regressions():
    (X, y), (mean, prior), sigma, size = regression(200, 4), dense_prior(4), 0.7, 6
    agent = fb.EnsemblePlusPlus.ensemble_sampling(
        4, size, sigma=sigma, prior_variance=prior, prior_mean=mean, seed=0
    )
    starts = agent.members
    noise = sigma * np.sqrt(size) * feed(agent, X, y)
    assert stats.kstest(noise.ravel() / sigma, "norm").pvalue > LEVEL
    fits = [posterior(X, y + w, sigma, prior, s)[0] for s, w in zip(starts, noise.T, strict=True)]
    assert_allclose(agent.members, fits, atol=1e-10)
    distances = np.linalg.norm(agent.sample(3000)[:, None] - agent.members, axis=2)
    assert distances.min(axis=1).max() < 1e-12
    assert_frequencies(np.bincount(distances.argmin(axis=1)), np.ones(size))


def test_the_start_has_the_prior_covariance():
    diagonal = fb.EnsemblePlusPlus(3, 4, prior_variance=[1, 2, 3], seed=0).factor
    assert_allclose((diagonal**2).sum(axis=1), [1, 2, 3])
    for start in ("rows", "gaussian"):
        agent = fb.EnsemblePlusPlus(
            5, 40_000, prior_variance=dense_prior(5)[1], start=start, seed=0
        )
        assert_allclose(agent.tracking(dense_prior(5)[1]), 1, atol=4 * np.sqrt(5 / 40_000))


def eigenvalues(precision, factor):
    return np.linalg.svd(np.linalg.cholesky(precision).T @ factor, compute_uv=False) ** 2


@pytest.mark.parametrize("sigma", [1, 0.1])
def test_512_particles_stay_in_the_tracking_band(sigma):
    finals = []
    for run in range(20):
        env = fb.LinearBandit.random(10, 100, sigma, theta_variance=10, box=5**-0.5, seed=run)
        agent = fb.EnsemblePlusPlus(10, 512, sigma=sigma, prior_variance=10, seed=run)
        features, precision = env.features, np.eye(10) / 10
        for t in range(1, 1001):
            x = features[arm := agent.select(features)]
            agent.update(x, env.pull(arm))
            precision += np.outer(x, x) / sigma**2
            if t % 10 == 0:
                values = eigenvalues(precision, agent.factor)
                assert 0.5 <= values.min() <= values.max() <= 1.5
        assert_allclose(agent.tracking(), np.sort(values), rtol=1e-6)
        finals.append(values.mean())
    assert abs(np.mean(finals) - 1) < 0.02


@pytest.mark.parametrize("options", [{}, {"discount": 0.98}, {"prior_variance": dense_prior(4)[1]}])
def test_particles_track_through_refits(options):
    means = []
    for seed in range(40):
        agent = fb.EnsemblePlusPlus(4, 64, **options, seed=seed)
        agent.update_many(*regression(300, 4, seed=seed))
        means.append(agent.tracking().mean())
    assert_mean(means, 1)


def test_too_few_particles_show_as_zero_eigenvalues():
    assert (fb.EnsemblePlusPlus(5, 2, seed=0).tracking() > 0).tolist() == [0, 0, 0, 1, 1]
