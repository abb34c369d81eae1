"""The exact posterior, and the rules that read it."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import special, stats

import fastbandit as fb
from tests.linear.oracle import dense_prior, posterior, regression
from tests.stats import LEVEL, assert_frequencies


@pytest.mark.kernels
@given(st.integers(1, 70), st.integers(0, 300), st.floats(0, 1), st.booleans())
def test_steps_and_batches_give_the_closed_form(dim, n, share, dense):
    X, y = regression(n, dim, seed=n)
    mean, prior = dense_prior(dim) if dense else (np.zeros(dim), 2 * np.eye(dim))
    options = {"prior_variance": prior, "prior_mean": mean} if dense else {"prior_variance": 2}
    agent, cut = fb.LinearTS(dim, 0.3, **options), int(share * n)
    for x, reward in zip(X[:cut], y, strict=False):
        agent.update(x, reward)
    agent.update_many(X[cut:], y[cut:])
    expected, covariance = posterior(X, y, 0.3, prior, mean)
    assert_allclose(agent.mean, expected, atol=1e-9)
    assert_allclose(agent.covariance(), covariance, atol=1e-10)
    assert_allclose(agent.predict(X), X @ expected, atol=1e-8)


@pytest.mark.kernels
@pytest.mark.parametrize("dim", [1, 5, 12, 19])
def test_samples_have_the_posterior_law(dim):
    agent = fb.LinearTS(dim, seed=dim)
    agent.update_many(*regression(8, dim))
    white = np.linalg.solve(
        np.linalg.cholesky(agent.covariance()), (agent.sample(20_000) - agent.mean).T
    )
    assert stats.kstest(white.ravel(), "norm").pvalue > LEVEL
    assert_allclose(white @ white.T / 20_000, np.eye(dim), atol=5 * np.sqrt(2 / 20_000))


@pytest.mark.kernels
@pytest.mark.parametrize("dim", [8, 17, 40, 53])
def test_two_options_have_exact_chances_in_any_dimension(dim):
    agent, features = fb.LinearTS(dim), regression(2, dim, seed=1)[0]
    agent.update_many(*regression(dim // 2, dim))
    gap = features[0] - features[1]
    first = stats.norm.cdf(gap @ agent.mean / np.sqrt(gap @ agent.covariance() @ gap))
    assert_allclose(agent.probabilities(features), [first, 1 - first], rtol=1e-9)


def test_sampling_changes_no_decision():
    first, second = fb.LinearTS(3, seed=0), fb.LinearTS(3, seed=0)
    assert (first.sample() != first.sample()).all()
    first.probabilities(np.eye(3))
    assert all(first.select(np.eye(3)) == second.select(np.eye(3)) for _ in range(50))


def test_two_options_are_chosen_with_the_normal_probability():
    agent, features = fb.LinearTS(3, 2, 1, seed=0), np.array([[1, 0.5, 0], [0.2, 1, 0.3]])
    agent.update_many(*regression(5, 3))
    gap = features[0] - features[1]
    first = stats.norm.cdf(gap @ agent.mean / np.sqrt(gap @ agent.covariance() @ gap))
    assert_frequencies(
        np.bincount([agent.select(features) for _ in range(20_000)]), [first, 1 - first]
    )
    assert_frequencies(agent.probabilities(features) * 20_000, [first, 1 - first])


@pytest.mark.kernels
@given(
    st.integers(1, 40),
    st.integers(1, 150),
    st.sampled_from([{}, {"sigma": 1, "prior_variance": 3}]),
)
def test_linucb_takes_the_highest_bound(dim, n_options, options):
    agent, features = fb.LinUCB(dim, alpha=1.5, **options), regression(n_options, dim, seed=1)[0]
    agent.update_many(*regression(15, dim))
    widths = np.sqrt(np.einsum("ij,jk,ik->i", features, agent.covariance(), features))
    assert agent.select(features) == np.argmax(features @ agent.mean + 1.5 * widths)


@pytest.mark.parametrize(("epsilon", "temperature"), [(0, 0), (0.3, 0), (0, 0.7), (0.2, 2)])
def test_greedy_rules_have_their_probabilities(epsilon, temperature):
    agent, features = fb.LinearGreedy(3, epsilon, temperature, seed=0), regression(6, 3, seed=1)[0]
    agent.update_many(*regression(30, 3))
    expected = special.softmax(features @ agent.mean / (temperature or 1e-9))
    expected = epsilon / 6 + (1 - epsilon) * expected
    assert_allclose(agent.probabilities(features), expected)
    choices = [agent.select(features) for _ in range(10_000)]
    assert_frequencies(np.bincount(choices, minlength=6), expected)


@pytest.mark.kernels
@pytest.mark.parametrize("cls", [fb.LinearTS, fb.LinUCB, fb.LinearGreedy, fb.EnsemblePlusPlus])
@pytest.mark.parametrize("dim", [3, 21])
@pytest.mark.parametrize(("dtype", "order"), [("f8", "C"), ("f8", "F"), ("f4", "C"), ("f4", "F")])
def test_equal_rows_tie_at_random(cls, dim, dtype, order):
    agent = cls(dim, seed=0)
    agent.update_many(*regression(30, dim))
    features = np.tile(regression(1, dim, seed=1)[0], (67, 1))[: 65 if dim == 3 else 11]
    features = features.astype(dtype, order)
    choices = [agent.select(features) for _ in range(4000)]
    assert_frequencies(np.bincount(choices, minlength=len(features)), np.ones(len(features)))


@pytest.mark.kernels
@pytest.mark.parametrize("stepped", [True, False])
def test_a_million_ill_conditioned_rows_match_a_direct_fit(stepped):
    rng, n = np.random.default_rng(0), 10**6
    scales = 10.0 ** np.array([-4, -2, 0, 2, 4, 8])
    X = (rng.normal(size=(n, 1)) + 1e-5 * rng.normal(size=(n, 6))) * scales
    y = X @ (rng.normal(size=6) / scales) + rng.normal(size=n)
    agent = fb.LinearTS(6, 1, 1)
    size = 50 if stepped else n  # short batches go row by row
    for start in range(0, n, size):
        agent.update_many(X[start : start + size], y[start : start + size])
    triangle = np.linalg.qr(np.block([[X, y[:, None]], [np.eye(6, 7)]]), mode="r")
    root = np.linalg.inv(triangle[:6, :6])
    errors = np.linalg.norm(root, axis=1)
    assert (np.abs(agent.mean - root @ triangle[:6, 6]) < 1e-5 * errors).all()
    assert (np.abs(agent.covariance() - root @ root.T) < 1e-6 * np.outer(errors, errors)).all()


@pytest.mark.parametrize("options", [{}, {"prior_variance": 1}, {"sigma": 1, "prior_variance": 1}])
@pytest.mark.parametrize("cls", [fb.LinearTS, fb.EnsemblePlusPlus])
def test_huge_equal_features_leave_the_variances_positive(cls, options):
    agent, y = cls(2, **options, seed=0), 5 + np.random.default_rng(0).normal(size=2000)
    for reward in y:
        agent.update([1e8, 1e8], reward)
    assert (agent.covariance().diagonal() > 0).all()
    assert_allclose(agent.predict([1e8, 1e8]), y.mean(), rtol=1e-3)
    assert_allclose(np.std(agent.sample(4000) @ [1e8, 1e8]), 2000**-0.5, rtol=0.6)


@pytest.mark.parametrize("discount", [0.9, 0.995])
def test_a_discount_gives_the_weighted_fit_under_a_prior_that_lasts(discount):
    X, y = regression(3000, 4)
    X[:, 3] = 0
    agent = fb.LinearTS(4, 0.5, 2, discount=discount)
    agent.update_many(X, y)
    widened = agent.covariance()[3, 3]
    assert 2 <= widened <= 2 / 0.78
    weights = discount ** np.arange(3000)[::-1]
    mean, covariance = posterior(X, y, 0.5, widened * np.eye(4), weights=weights)
    assert_allclose(agent.mean, mean, atol=1e-10)
    assert_allclose(agent.covariance(), covariance, atol=1e-10)


def test_logistic_weights_reach_the_maximum_likelihood_fit():
    rng = np.random.default_rng(0)
    X = np.c_[np.ones(30_000), rng.normal(size=(30_000, 3)) * [1, 100, 0.01]]
    y = rng.random(30_000) < special.expit(X @ [-3, 1, 0.005, -80])
    agent = fb.LogisticTS(4)
    agent.update_many(X, y)
    fit = np.zeros(4)
    for _ in range(15):  # Newton's method
        chances = special.expit(X @ fit)
        covariance = np.linalg.inv(X.T * chances * (1 - chances) @ X)
        fit += covariance @ X.T @ (y - chances)
    errors = np.sqrt(covariance.diagonal())
    assert (np.abs(agent.mean - fit) < errors).all()
    assert_allclose(np.sqrt(agent.covariance().diagonal()), errors, rtol=0.1)
    assert_allclose(agent.predict(X), special.expit(X @ agent.mean))


@pytest.mark.parametrize(
    ("mean", "variance", "reward"), [(0, 1, 1), (-3, 4, 1), (2, 9, 0), (1, 2, 0.3)]
)
def test_one_click_moves_the_posterior_as_bayes_rule_does(mean, variance, reward):
    agent = fb.LogisticTS(1, variance, prior_mean=[mean])
    agent.update([1], reward)
    odds = np.linspace(-40, 40, 20_001)
    mass = stats.norm.pdf(odds, mean, variance**0.5) * np.exp(reward * odds - np.logaddexp(0, odds))
    exact = np.average(odds, weights=mass)
    spread = np.average((odds - exact) ** 2, weights=mass) ** 0.5
    assert abs(agent.mean[0] - exact) < 0.03 * spread
    assert_allclose(agent.covariance() ** 0.5, spread, rtol=0.08)
