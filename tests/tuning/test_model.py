"""The compiled model against a Gaussian process in plain NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats

from fastbandit.tuning.scales import fit_scales, warp
from fastbandit_core.tuning.process import log_marginal_likelihood
from fastbandit_core.tuning.surrogate import Surrogate

pytestmark = pytest.mark.kernels
UNORDERED = np.array([False, False, True])
SCALES = np.log([0.2, 0.5, 1.5, 1.3, 0.05])


def covariance(first, second, scales=SCALES):
    gaps = first[:, None] - second
    r = np.sqrt(5 * ((np.where(UNORDERED, gaps != 0, gaps) / np.exp(scales[:3])) ** 2).sum(axis=2))
    return 1 + np.exp(scales[3]) * (1 + r + r**2 / 3) * np.exp(-r)


def data(n, seed=0):
    rng = np.random.default_rng(seed)
    return np.c_[rng.random((n, 2)), rng.choice([0.1, 0.5, 0.9], n)], rng.normal(size=n)


def posterior(points, scores, queries, anchors):
    """Snelson and Ghahramani's approximation, which is exact if every point is an anchor."""
    every, n = np.vstack([points, queries]), len(points)
    links = covariance(every, anchors)
    joint = links @ np.linalg.solve(covariance(anchors, anchors), links.T)
    np.fill_diagonal(joint, 1 + np.exp(SCALES[3]))
    gain = np.linalg.solve(joint[:n, :n] + np.exp(SCALES[4]) * np.eye(n), joint[:n, n:]).T
    return gain @ scores, joint[n:, n:] - gain @ joint[:n, n:]


@pytest.mark.parametrize("n", [1, 7, 8, 33, 70])
def test_the_marginal_likelihood_and_its_gradient(n):
    points, scores = data(n)

    def expected(scales):
        matrix = covariance(points, points, scales) + np.exp(scales[4]) * np.eye(n)
        return stats.multivariate_normal(cov=matrix).logpdf(scores) + n * np.log(2 * np.pi) / 2

    value, gradient = log_marginal_likelihood(UNORDERED, SCALES, points, scores)
    assert value == pytest.approx(expected(SCALES), rel=1e-6)
    assert_allclose(gradient, optimize.approx_fprime(SCALES, expected, 1e-6), 1e-3, 1e-4)


@pytest.mark.parametrize(("n", "most"), [(1, 5), (9, 50), (35, 50), (70, 13)])
def test_predictions(n, most):
    (points, scores), (queries, _) = data(n), data(45, 1)
    model = Surrogate(UNORDERED, SCALES, 50)
    model.add_inducing_points(np.repeat(points, 2, axis=0), most)
    model.observe(points, scores)
    mean, joint = posterior(points, scores, queries, points[:most])
    assert_allclose(model.predict(queries), [mean, joint.diagonal()], atol=1e-6)


def test_a_challengers_promise():
    (points, scores), (queries, _) = data(20), data(40, 1)
    model = Surrogate(UNORDERED, SCALES, 20)
    for part in (slice(13), slice(13, 20)):  # anchors may come after observations
        model.add_inducing_points(points[part], 20)
        model.observe(points[part], scores[part])
    mean, joint = posterior(points, scores, np.vstack([points[:1], queries]), points)
    variance, noise = joint.diagonal()[1:], np.exp(SCALES[4])
    deviation = 1.5 * np.sqrt(variance + joint[0, 0] - 2 * joint[0, 1:])
    z = (mean[1:] - mean[0]) / deviation
    margin = deviation * (stats.norm.pdf(z) + z * stats.norm.cdf(z))
    expected = np.log(margin * (1 - np.sqrt(noise / (noise + variance))))
    costs = np.array([0.3, 0.1, 0])
    expected -= (2 * queries - 1) ** 4 @ costs
    assert_allclose(model.acquisition(queries, points[0], 1.5, costs), expected, atol=1e-5)


def test_the_fit_finds_the_noise_and_what_matters():
    points, noise = data(120)
    scores = np.sin(8 * points[:, 0]) + 0.3 * noise
    scales = np.exp(fit_scales(UNORDERED, points, scores, True, None))
    assert scales[1] > 3 * scales[0]
    assert 0.06 < scales[4] < 0.13


def test_warping_keeps_the_order_and_ignores_the_unit():
    scores = np.array([3, 1, 2.5, np.nan, -40, 2.9])
    warped = warp(scores)
    assert np.argsort(-warped, kind="stable").tolist() == [0, 5, 2, 1, 3, 4]
    for changed in (scores * 1e-300, scores * 4e306, scores + 1e6):
        assert_allclose(warp(changed), warped, atol=1e-8)
    assert np.ptp(warp(np.array([3, 2, 1, 0, -1e300]))[:4]) > 0.1
