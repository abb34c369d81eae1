"""With the noise and the prior learned, no units, start or data set should need tuning."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import datasets

import fastbandit as fb
from tests.linear.oracle import loop_then_refit, regression

EXACT = [fb.LinearTS, fb.LinUCB, fb.EnsemblePlusPlus]
ALL = [*EXACT, partial(fb.EnsemblePlusPlus, gain="particles")]


def play(agent, features, rewards):
    arms = []
    for row in rewards:
        arms.append(agent.select(features))
        agent.update(features[arms[-1]], row[arms[-1]])
    return np.array(arms)


@pytest.mark.parametrize("cls", [*ALL, fb.LogisticTS])
def test_choices_do_not_depend_on_units(cls):
    rng = np.random.default_rng(0)
    features = rng.random((12, 5)) * (rng.random((12, 5)) < 0.6)
    rewards = rng.random((400, 12)) < features.mean(axis=1) / 2
    expected = play(cls(5, seed=1), features, rewards)
    for unit in (1,) if cls is fb.LogisticTS else (3e-9, 7e11):
        units = [1e-7, 0.3, 1, 50, 1e9]
        assert (play(cls(5, seed=1), features * units, rewards * unit) == expected).all()


@pytest.mark.parametrize("cls", ALL)
def test_arms_choices_do_not_depend_on_units(cls):
    X, y = datasets.load_iris(return_X_y=True)
    found = []
    for unit, units in [(1, 1), (3e-7, [1e-5, 1, 30, 1e7])]:
        agent, env = fb.PerArm(cls(4, seed=0), 3), fb.ClassificationBandit(X * units, y, seed=0)
        for _ in range(300):
            context = env.features
            found.append(agent.select(context))
            agent.update(found[-1], context, unit * env.pull(found[-1]))
    assert found[:300] == found[300:]


@pytest.mark.kernels
@pytest.mark.parametrize("options", [{}, {"sigma": 2}, {"prior_variance": 1}, {"discount": 0.99}])
@pytest.mark.parametrize(("dim", "n"), [(4, 500), (30, 130)])
def test_a_batch_is_a_loop_with_late_repeated_and_empty_columns(options, dim, n):
    X, y = regression(n, dim)
    X[: n // 2, 0], X[:, 1], X[:, 2], X[0], y[:9] = 0, X[:, 3], 0, 0, 0
    X[-20, 0] = 1e5
    looped, batched = fb.LinearTS(dim, **options), fb.LinearTS(dim, **options)
    if "discount" in options:
        for x, reward in zip(X, y, strict=True):
            looped.update(x, reward)
    else:
        looped = loop_then_refit(looped, X, y)
    batched.update_many(X, y)
    assert_allclose(batched.mean, looped.mean, rtol=1e-7, atol=1e-10)
    assert_allclose(batched.covariance(), looped.covariance(), rtol=1e-7, atol=1e-10)


@pytest.mark.parametrize("offset", [0, 1e9])
@pytest.mark.parametrize("sigma", [1e-2, 1, 30])
def test_the_fit_approaches_least_squares_and_its_errors(offset, sigma):
    X, y = regression(20_000, 4, sigma)
    X, y = np.c_[np.ones(len(X)), X], y + offset
    agent = fb.LinearTS(5)
    agent.update_many(X, y)
    errors = np.sqrt(np.linalg.inv(X.T @ X).diagonal())
    expected = np.linalg.lstsq(X, y - offset)[0] + [offset, 0, 0, 0, 0]
    assert (np.abs(agent.mean - expected) < 0.1 * sigma * errors).all()
    assert sigma * 0.97 < agent.sigma < np.hypot(sigma * 1.03, 0.03)
    assert_allclose(np.sqrt(agent.covariance().diagonal()), agent.sigma * errors, rtol=1e-2)


def test_a_given_prior_keeps_its_size_while_the_noise_is_learned():
    X, y = regression(2000, 3, sigma=20)
    agent = fb.LinearTS(4, prior_variance=7)
    agent.update_many(np.c_[X, np.zeros(len(X))], y)
    assert_allclose([agent.covariance()[3, 3], agent.sigma], [7, 20], rtol=0.05)


@pytest.mark.parametrize("cls", ALL)
@pytest.mark.parametrize(
    ("row", "first", "offset"),
    [([1, 0, 0, 0], 0, 0), ([1, 0, 0, 0], 0.2, 0), ([0, 0, 0, 0], 0, 0), ([1, 0, 0, 0], 1e6, 1e6)],
)
def test_an_unlucky_start_does_not_freeze_exploration(cls, row, first, offset):
    agent = cls(4)
    agent.update_many([row] * 30, [first] * 30)
    env = fb.LinearBandit(np.eye(4), offset + np.array([0.2, 0, -1, 1]), 0.3)
    counts = fb.simulate(agent, env, 2000, runs=30, seed=0).counts
    assert np.mean(counts[:, 3] > 1000) > 0.9


def accuracy(agent, X, y, rounds, runs=10):
    per_arm, env = fb.PerArm(agent, len(set(y))), fb.ClassificationBandit(X, y)
    return fb.simulate(per_arm, env, rounds, runs, seed=0).reward.mean() / rounds


@pytest.mark.parametrize("divisor", [16, 1])
def test_digits_in_one_pass(divisor):
    X, y = datasets.load_digits(return_X_y=True)
    assert accuracy(fb.LinearTS(64), X / divisor, y, len(X), 20) > 0.8


def test_a_wide_logistic_model_does_not_explore_for_too_long():
    X, y = datasets.load_digits(return_X_y=True)
    assert accuracy(fb.LogisticTS(64), X, y, len(X)) > 0.74


@pytest.mark.parametrize("cls", [*EXACT, fb.LogisticTS])
@pytest.mark.parametrize("load", [datasets.load_wine, datasets.load_breast_cancer])
def test_raw_tables_need_no_scaling(cls, load):
    X, y = load(return_X_y=True)
    assert accuracy(cls(X.shape[1]), X, y, 569) > 0.8


def test_a_discount_brings_back_an_arm_that_was_written_off():
    shares = []
    for discount in (None, 0.99):
        agent, rng = (
            fb.PerArm(fb.LinearTS(1, discount=discount, seed=0), 2),
            np.random.default_rng(0),
        )
        for means in ([1, 0], [1, 2]):
            before = agent.counts
            for _ in range(3000):
                arm = agent.select([1])
                agent.update(arm, [1], rng.normal(means[arm], 0.1))
        shares.append((agent.counts - before)[1] / 3000)
    assert shares[0] < 0.1 < 0.7 < shares[1]
