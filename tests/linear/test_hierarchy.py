"""The default prior on rare clicks, new arms, offsets and wild values."""

import pickle
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import fastbandit as fb

PARTICLES = partial(fb.EnsemblePlusPlus, gain="particles")
EXPLORERS = [fb.LinearTS, fb.LinUCB, fb.EnsemblePlusPlus, PARTICLES]


def play(agent, contexts, rewards):
    """`rewards` has a row for each round and a column for each arm. Return the arms chosen."""
    arms = []
    for x, row in zip(contexts, rewards.tolist(), strict=True):
        arms.append(arm := agent.select(x))
        agent.update(arm, x, row[arm])
    return np.array(arms)


def with_constant(rng, n, dim):
    return np.c_[np.ones(n), rng.normal(size=(n, dim - 1))]


@pytest.mark.parametrize("cls", [fb.LinearTS, fb.EnsemblePlusPlus])
@pytest.mark.parametrize(("rate", "few"), [(0.01, 100), (0.002, 500), (0.05, 20)])
@pytest.mark.parametrize("stepped", [False, True])
def test_a_few_rows_without_a_click_leave_an_arm_in_play(cls, rate, few, stepped):
    n, rng = 20_000, np.random.default_rng(0)
    order = rng.permutation(n + few)
    arms, clicks = (order >= n) * 1, order < rate * n
    agent = fb.PerArm(cls(1, seed=0), 2)
    for rows in np.array_split(np.arange(n + few), 1000 if stepped else 1):
        agent.update_many(arms[rows], np.ones((len(rows), 1)), clicks[rows])
    by_beta = stats.beta(1, few + 1).sf(rate)
    assert by_beta / 2 < agent.probabilities([1])[1] < 1.5 * by_beta


@pytest.mark.parametrize("cls", [*EXPLORERS, fb.LogisticTS])
@pytest.mark.parametrize("rate", [0.002, 0.02])
def test_an_unlucky_arm_comes_back_under_rare_clicks(cls, rate):
    """The better arm starts with no click in rows that should have brought three."""
    for seed in range(3):
        rng, agent = np.random.default_rng(seed), fb.PerArm(cls(1, seed=seed), 2)
        unlucky, n = round(1.5 / rate), round(80 / rate)
        agent.update_many([1] * unlucky, np.ones((unlucky, 1)), np.zeros(unlucky))
        agent.update_many([0] * n, np.ones((n, 1)), rng.random(n) < rate)
        for _ in range(100):
            arms = agent.select_many(np.ones((n // 20, 1)))
            agent.update_many(
                arms, np.ones((len(arms), 1)), rng.random(len(arms)) < rate * (1 + arms)
            )
        assert arms.mean() > 0.5


def test_a_useless_context_costs_few_clicks():
    rates, rounds, runs = np.array([0.02] * 4 + [0.04]), 10_000, 30
    lost = []
    for seed in range(runs):
        rng = np.random.default_rng(seed)
        clicks = rng.random((rounds, 1)) < rates
        arms = play(fb.PerArm(fb.LinearTS(6, seed=seed), 5), with_constant(rng, rounds, 6), clicks)
        lost.append((0.04 - rates[arms]).sum())
    beta = fb.compare({"": fb.ThompsonSampling(5)}, fb.BernoulliBandit(rates), rounds, 300, 0)
    assert np.mean(lost) < 1.5 * beta["regret"][0]


@pytest.mark.parametrize("cls", EXPLORERS)
@pytest.mark.parametrize("dim", [1, 3])
@pytest.mark.parametrize(
    "means", [[0.3, 0.9, 1], [-7, -1, 0], [1000.3, 1000.9, 1001], [0.1] * 30 + [0.9, 1]]
)
def test_a_better_arm_that_comes_after_a_log_is_found(cls, dim, means):
    rng, n_old, means = np.random.default_rng(0), len(means) - 1, np.array(means)
    agent, arms = fb.PerArm(cls(dim, seed=0), n_old), np.arange(6000) % n_old
    agent.update_many(arms, with_constant(rng, 6000, dim), rng.normal(means[arms], 0.03))
    agent.add_arm(n_old)
    arms = play(agent, with_constant(rng, 600, dim), rng.normal(means, 0.03, (600, len(means))))
    assert np.mean(arms[300:] == n_old) > 0.9


def test_a_new_arm_starts_at_the_average_one():
    rng, arms = np.random.default_rng(0), np.arange(2000) % 2
    agent = fb.PerArm(fb.LinearTS(2, seed=0), 2)
    agent.update_many(arms, with_constant(rng, 2000, 2), rng.normal(50 + 2 * arms, 0.1))
    agent.add_arm(2)
    assert_allclose(agent.predict([1, 0])[0], [50, 52, 51], atol=0.02)
    assert agent.agent(2).covariance()[0, 0] == pytest.approx(1, rel=0.3)


def test_an_arm_has_its_own_noise_once_it_has_the_evidence():
    rng, arms = np.random.default_rng(0), np.arange(40_000) % 2
    agent = fb.PerArm(fb.LinearTS(1), 2)
    agent.update_many(arms, np.ones((40_000, 1)), rng.normal(0, 1 + 2 * arms))
    assert_allclose([agent.agent(arm).sigma for arm in (0, 1)], [1, 3], rtol=0.03)


@pytest.mark.parametrize("cls", EXPLORERS)
@pytest.mark.parametrize("means", [[100, 110], [-110, -100], [1e6, 1e6 + 10]])
def test_the_better_of_two_distant_arms_is_found_from_cold(cls, means):
    for seed in range(60):
        rewards = np.random.default_rng(seed).normal(means, 1, (150, 2))
        assert play(fb.PerArm(cls(1, seed=seed), 2), [[1]] * 150, rewards)[100:].mean() > 0.5
    lone = fb.simulate(cls(2), fb.LinearBandit(np.eye(2), means), 300, 200, seed=0)
    assert lone.counts[:, 1].min() > 0


OFFSETS = [(2020, 3), (59.9, 0.05), (1.7e9, 1e5), (-1.7e12, 1e4)]


@pytest.mark.parametrize("cls", [fb.LinearTS, fb.LinUCB, fb.EnsemblePlusPlus, fb.LogisticTS])
@pytest.mark.parametrize(("offset", "unit"), OFFSETS)
@pytest.mark.parametrize("order", [[0, 1], [1, 0]])
def test_a_feature_far_from_zero_works_as_if_centred(cls, offset, unit, order):
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, 3000)
    rates = 0.3 + 0.2 * np.c_[x, -x]
    clicks, contexts = rng.random(rates.shape) < rates, np.c_[np.full(3000, 5), offset + unit * x]
    agent = fb.PerArm(cls(2, seed=0), 2)
    arms = play(agent, contexts[:, order], clicks)
    assert (rates.max(axis=1) - rates[np.arange(3000), arms]).sum() < 50  # Ignoring x loses 300.

    fits = []
    for rows in (contexts[:, order], np.c_[np.ones(3000), x]):
        agent = fb.PerArm(cls(2, seed=0), 2)
        agent.update_many(arms, rows, clicks[np.arange(3000), arms])
        fits.append(agent.predict(rows))
    assert_allclose(*fits, atol=0.03 if cls is fb.LogisticTS else 1e-3)


@pytest.mark.parametrize(("offset", "unit"), OFFSETS)
@pytest.mark.parametrize("n_unused", [0, 60])  # With these, the rows take the sparse path.
def test_the_particle_gain_centres_a_feature_far_from_zero(offset, unit, n_unused):
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, 3000)
    rates = 0.3 + 0.2 * np.c_[x, -x]
    contexts = np.c_[offset + unit * x, np.zeros((3000, n_unused)), np.ones(3000)]
    agent = fb.PerArm(PARTICLES(2 + n_unused, seed=0), 2)
    arms = play(agent, contexts, rng.random(rates.shape) < rates)
    assert (rates.max(axis=1) - rates[np.arange(3000), arms]).sum() < 50  # Ignoring x loses 300.
    # A later row may lack the feature, and a loaded agent must take it as the original does.
    contexts[0, 0], loaded = 0, pickle.loads(pickle.dumps(agent))
    for each in (agent, loaded):
        each.update(0, contexts[0], 1)
    assert_allclose(loaded.predict(contexts), agent.predict(contexts), equal_nan=False)


@pytest.mark.parametrize(("offset", "unit"), OFFSETS[:3])
def test_dummies_stand_in_for_the_constant(offset, unit):
    rng = np.random.default_rng(0)
    x, groups = rng.normal(size=2000), rng.integers(3, size=2000)
    rows, means = np.c_[np.eye(3)[groups], offset + unit * x], groups + 2 * x
    agent = fb.LinearTS(4)
    agent.update_many(rows, rng.normal(means))
    assert_allclose(agent.predict(rows), means, atol=0.3)


@pytest.mark.parametrize("wrap", [False, True])
@pytest.mark.parametrize("fault", ["a wild feature", "a wild constant", "a wild reward", "units"])
def test_scales_are_forgotten_with_their_rows(fault, wrap):
    rng = np.random.default_rng(0)
    X = with_constant(rng, 8000, 2)
    y = X @ [1, 2] + rng.normal(0, 0.1, 8000)
    if fault == "units":
        X[:500, 1] *= 1e6
    elif fault == "a wild reward":
        y[500] = 1e9
    else:
        X[500, int(fault == "a wild feature")] = 999_999
    agent = fb.LinearTS(2, discount=0.99)
    agent = fb.PerArm(agent, 2) if wrap else agent
    agent.update_many(*[np.arange(8000) % 2] * wrap, X, y)
    assert_allclose(agent.mean, np.broadcast_to([1, 2], agent.mean.shape), atol=0.05)


@pytest.mark.parametrize("first", [1, 0, 0.3])
@pytest.mark.parametrize("options", [{}, {"prior_variance": 1}])
@pytest.mark.parametrize("rows", [np.eye(2), np.array([[1.0, 1, 0], [1, 0, 1]])])
def test_equal_rewards_do_not_freeze_the_particle_gain(first, options, rows):
    rng, agent = np.random.default_rng(0), PARTICLES(rows.shape[1], **options, seed=0)
    arms = np.arange(100_000) % 2
    agent.update_many(rows[arms[:200]], np.full(200, first))
    agent.update_many(rows[arms], rng.random(100_000) < 0.05 + 0.05 * arms)
    assert_allclose(agent.predict(rows), [0.05, 0.1], atol=0.01)
