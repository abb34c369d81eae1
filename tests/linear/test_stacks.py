"""Many arms in one stack: sparse contexts, skipped variances, and refits that take turns."""

import copy
import pickle
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import fastbandit as fb
from tests.linear.oracle import KINDS, regression
from tests.stats import assert_frequencies


@pytest.mark.parametrize("kind", KINDS)
def test_sparse_contexts_teach_and_choose_as_dense_ones(kind):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(200, 40)) * (rng.random((200, 40)) < 0.05), rng.random(200)
    arms, found = np.arange(200) % 3, []
    for form in (np.array, sparse.csr_array):
        agent = fb.PerArm(KINDS[kind](40, seed=0), 3)
        agent.update_many(arms[:150], form(X[:150]), y[:150])
        choices = []
        for i in range(150, 200):
            choices.append(agent.select(form(X[[i]])))
            agent.update(choices[-1], form(X[[i]]), y[i])
        choices += [*agent.select_many(form(X)), *agent.select_top(form(X[[0]]), 2)]
        predictions = [agent.predict(form(X)), agent.agent(1).predict(form(X))[:, None]]
        found.append((choices, np.hstack(predictions), agent.probabilities(form(X[[1]]))))
    for dense, thin in zip(*found, strict=True):
        assert_allclose(thin, dense, atol=1e-9)


def words(n, dim):
    """Each text has two of its label's five words, and four of 200 that say nothing."""
    rng = np.random.default_rng(0)
    labels, slots = rng.integers(4, size=n), rng.choice(dim, 220, replace=False)
    tokens = np.c_[
        5 * labels[:, None] + rng.integers(5, size=(n, 2)), rng.integers(20, 220, (n, 4))
    ]
    starts = np.arange(0, 6 * n + 1, 6)
    return sparse.csr_array((np.ones(6 * n), slots[tokens.ravel()], starts), (n, dim)), labels


def test_wide_sparse_contexts_are_learned_and_never_made_dense():
    X, labels = words(2000, 30_000)
    agent = fb.PerArm(fb.EnsemblePlusPlus(30_000, 8, "particles", seed=0), 4)
    tracemalloc.start()
    played = fb.simulate(agent, fb.ClassificationBandit(X, labels), 2000, 1, seed=0, n_jobs=1)
    arms = agent.select_many(X)
    agent.update_many(arms, X, arms == labels)
    predictions = agent.predict(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2000 * 30_000 * 8 / 4
    assert played.reward.mean() > 0.85 * 2000
    assert np.mean(predictions.argmax(axis=1) == labels) > 0.9


def test_a_sparse_data_set_shows_the_rows_of_a_dense_one(tmp_path):
    X, labels = words(7, 300)
    dense, thin = (fb.ClassificationBandit(rows, labels, seed=0) for rows in (X.toarray(), X))
    for step in range(30):
        assert_array_equal(thin.features, dense.features)
        assert thin.pull(0) == dense.pull(0)
        if step == 9:
            fb.save(thin, tmp_path / "env")
            thin = fb.load(tmp_path / "env")


@pytest.mark.kernels
@pytest.mark.parametrize(
    "options", [{}, {"sigma": 1, "prior_variance": 2}, {"discount": 0.999}, {"prior_variance": 2}]
)
@pytest.mark.parametrize("n", [0, 60, 700, 3000])
@pytest.mark.parametrize("constant", [False, True])
def test_bounds_on_the_variances_change_no_choice(options, n, constant):
    """`probabilities` works out every arm's variance, and `select` as few as it can."""
    X, y = regression(n + 200, 6, 3)
    X[:, 1] += 2020
    X[:, 3] = 7 if constant else X[:, 3]
    X[: n + 150, 2] = 0
    agent = fb.PerArm(fb.LinUCB(6, alpha=3, **options, seed=0), 40)
    agent.update_many(np.arange(n) % 40, X[:n], y[:n])
    for step, (x, reward) in enumerate(zip(X[n:], y[n:], strict=True)):
        arm = agent.select(x)
        assert agent.probabilities(x)[arm] > 0
        agent.update(arm, x, reward)
        if step == 50:
            agent = pickle.loads(pickle.dumps(agent))
        if step == 100:
            agent.add_arm(40)


def test_many_arms_are_drawn_with_their_probabilities():
    X, y = regression(2000, 5, 3)
    agent = fb.PerArm(fb.LinearTS(5, seed=0), 50)
    agent.update_many(np.arange(2000) % 50, X, y)
    choices = [agent.select(X[0]) for _ in range(20_000)]
    assert_frequencies(np.bincount(choices, minlength=50), agent.probabilities(X[0]) + 1e-9)


def test_wide_arms_take_turns_to_refit_and_all_get_one():
    X, y = regression(2400, 400)
    agent = fb.PerArm(fb.LinearTS(400, seed=0), 30)
    agent.update_many(np.arange(2400) % 30, X, y)
    before = agent.mean
    agent.update(0, X[0], 1e6)
    first = (agent.mean != before).any(axis=1)
    for _ in range(30):
        agent.update(0, X[0], 0)
    assert 1 < first.sum() < 30
    assert (agent.mean != before).any(axis=1).all()


def test_many_particles_are_drawn_afresh_over_several_updates():
    X, y = regression(1210, 300)
    agent = fb.EnsemblePlusPlus(300, 9000, seed=0)
    agent.update_many(X[:1200], y[:1200])
    early = copy.copy(agent)
    for x, reward in zip(X[1200:], y[1200:], strict=True):
        agent.update(x, reward)
    assert len(np.unique(early.factor[0])) < 3000
    assert len(np.unique(agent.factor[0])) == 9000
    assert early.tracking().mean() == pytest.approx(1, abs=0.02)
    # These are the Marchenko-Pastur edges for 300 of 9,000 independent columns.
    assert_allclose(agent.tracking()[[0, -1]], (1 + np.array([-1, 1]) / 30**0.5) ** 2, atol=0.05)
