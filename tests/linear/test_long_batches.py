"""Long batches, which go into the QR factor and reach the posterior only at their end."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import fastbandit as fb
from tests.linear.oracle import loop_then_refit, regression


@pytest.mark.kernels
@pytest.mark.parametrize("dim", [2, 7, 8, 33])
@pytest.mark.parametrize("gap", [1, 0.1, 0.05, 0.02, 1e-3, 1e-6])
@pytest.mark.parametrize("calm", [0, 600])
def test_nearly_equal_columns_keep_their_digits(dim, gap, calm):
    """The first `calm` rows are well conditioned, and too small to help the rest."""
    X, y = regression(3000, dim)
    X[calm:, 0] = X[calm:, -1] + gap * X[calm:, 0]
    X[:calm] *= gap
    agent = fb.LinearTS(dim, 1, 1e14)
    agent.update_many(X, y)
    triangle = np.linalg.qr(np.block([[X, y[:, None]], [1e-7 * np.eye(dim, dim + 1)]]), mode="r")
    root = np.linalg.inv(triangle[:dim, :dim])
    errors, tolerance = np.linalg.norm(root, axis=1), 1e-12 + 1e-14 / gap
    assert (abs(agent.covariance() - root @ root.T) < tolerance * np.outer(errors, errors)).all()
    gaps = agent.mean - root @ triangle[:dim, dim]
    assert (abs(gaps) < tolerance * np.linalg.norm(y) * errors).all()


def test_repeated_values_keep_their_digits_over_millions_of_rows():
    """Their rounding errors all go one way."""
    kinds, repeats = np.array([[0.1, 0.55], [0.1, 0.65]]), 1_000_000
    agent = fb.LinearTS(2, 1, 1e30)
    agent.update_many(np.tile(kinds, (2 * repeats, 1)), np.tile([0, 0, 0.3, 0.3], repeats))
    root = np.linalg.inv(kinds)
    assert_allclose(agent.covariance(), root @ root.T / (2 * repeats), rtol=1e-11)


@pytest.mark.parametrize("sigma", [1, 1e-2, 1e-7])
def test_faint_noise_is_learned_as_row_by_row(sigma):
    X, y = regression(2000, 5, sigma)
    looped, batched = fb.LinearTS(5, prior_variance=1), fb.LinearTS(5, prior_variance=1)
    looped = loop_then_refit(looped, X, y)
    batched.update_many(X, y)
    assert_allclose(batched.sigma, looped.sigma, rtol=1e-10)


SURPRISES = {
    "none": lambda X, y, at: None,
    "a far feature": lambda X, y, at: X[at].__setitem__(-1, 1e5),
    "a new feature": lambda X, y, at: X[:at, 0].fill(0),
    "an absent feature": lambda X, y, at: X[:, 0].fill(0),
    "empty rows": lambda X, y, at: X[at::3].fill(0),
    "a far reward": lambda X, y, at: y.__setitem__(at, 60 * y.std()),
    "a new level": lambda X, y, at: y[at:].fill(10 * y.std()),
    "equal rewards": lambda X, y, at: y[:at].fill(0.1),
}


@pytest.mark.kernels
@pytest.mark.parametrize("surprise", SURPRISES)
@given(st.integers(1, 20), st.integers(0, 899), st.integers(0, 500))
def test_a_batch_is_a_loop_and_then_a_refit(surprise, dim, at, cut):
    X, y = regression(900, dim, seed=at)
    SURPRISES[surprise](X, y, at)
    looped, batched = fb.LinearTS(dim), fb.LinearTS(dim)
    looped = loop_then_refit(looped, X, y)
    batched.update_many(X[:cut], y[:cut])
    batched.update_many(X[cut:], y[cut:])
    states = [agent.__getstate__()["data"] for agent in (batched, looped)]
    for name in states[0]:
        if name.startswith(("posterior.scales", "posterior.refit", "posterior.rewards")):
            assert_allclose(states[0][name], states[1][name], rtol=1e-7, atol=1e-12, err_msg=name)
    assert_allclose(batched.mean, looped.mean, rtol=1e-7, atol=1e-10)
    assert_allclose(batched.covariance(), looped.covariance(), rtol=1e-7, atol=1e-10)
