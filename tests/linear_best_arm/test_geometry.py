"""The arms' coordinates, against SciPy's QR, and their rank across machines."""

import copy
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import linalg

import fastbandit as fb
from fastbandit_core.linear_best_arm.geometry import geometry
from tests.linear_best_arm.support import EVERY, feed, scattered


@pytest.mark.kernels
@pytest.mark.parametrize("shape", [(2, 1), (9, 4), (50, 13), (301, 40)])
@pytest.mark.parametrize("ridge", [0, 0.3])
def test_rows_give_the_hat_matrix(shape, ridge):
    rng = np.random.default_rng(0)
    features = rng.normal(size=shape)[[*range(shape[0]), 0, 1, 0]]
    rows, root, n_distinct = geometry(features, ridge)
    gram = features.T @ features + ridge * np.eye(shape[1])
    assert_allclose(rows @ rows.T, features @ np.linalg.solve(gram, features.T), atol=1e-13)
    assert_allclose(rows.T @ rows + root.T @ root, np.eye(shape[1]), atol=1e-13)
    assert_array_equal(rows[-3:], rows[[0, 1, 0]])
    assert n_distinct == shape[0]


@pytest.mark.parametrize("short", [1e-9, 1e-40, 1e-200])
def test_short_rows_keep_their_digits_beside_long_ones(short):
    """Only the short rows reach the last three directions."""
    features = np.random.default_rng(0).normal(size=(12, 5))
    features[2:] *= short
    basis = linalg.qr(features, mode="economic", pivoting=True)[0]
    rows = geometry(features[::-1].copy()).rows[::-1]
    assert_allclose(rows @ rows.T, basis @ basis.T, atol=1e-13)


@pytest.mark.kernels
@pytest.mark.parametrize("seed", range(4))
def test_rounding_over_many_arms_is_not_a_column(seed):
    """The intercept is the sum of each category's columns."""
    rng, n = np.random.default_rng(seed), 30_000
    categories = [np.eye(k)[rng.integers(k, size=n)] for k in (2, 5, 9)]
    features = np.column_stack([np.ones(n), *categories, rng.normal(size=n)])
    assert geometry(features).rows.shape[1] == 1 + (1 + 4 + 8) + 1


def reopened(agent, features):
    """As by a machine whose rounding makes these of its features."""
    saved, opened = agent.__getstate__(), type(agent).__new__(type(agent))
    saved["settings"]["features"] = features
    opened.__setstate__(saved)
    return opened


@pytest.mark.parametrize("make", EVERY)
@pytest.mark.parametrize("errors", [(0, 1e-13), (1e-13, 0)])
def test_a_search_opens_where_rounding_gives_another_rank(make, errors):
    features, theta = scattered(12, 3)
    there, here = (np.c_[features, features[:, 0] + e * np.cos(np.arange(12))] for e in errors)
    assert geometry(there).rows.shape != geometry(here).rows.shape
    means = features @ theta
    agent = feed(make(there, sigma=0.5, seed=0), [2] * 12, means)
    opened = reopened(agent, here)
    for same in (opened, copy.copy(opened), pickle.loads(pickle.dumps(opened))):
        assert_array_equal(same.estimates, agent.estimates)
        assert same._progress() == agent._progress()
    assert not opened.done
    feed(opened, [9999] * 12, means)  # enough even for independent arms
    assert_allclose(opened.estimates, means, atol=1e-9)
    assert opened.done
    assert opened.recommend() == means.argmax()


def test_a_saved_rank_cannot_drop_a_real_column():
    features = scattered(12, 3)[0]
    agent = fb.LinGapE(features[:, [0, 1, 0, 0]])
    assert reopened(agent, features[:, [0, 1, 2, 0]])._fitted()[3] == 3
