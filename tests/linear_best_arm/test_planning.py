"""Optimal allocations and designs, against closed forms and a general-purpose optimiser."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import optimize

import fastbandit as fb
from fastbandit.reproduce._linear_best_arm import hard, sphere
from tests.linear_best_arm.support import scattered


def variances(features, weights, directions):
    solved = np.linalg.solve(features.T * weights @ features, directions.T)
    return (directions * solved.T).sum(axis=1)


@pytest.mark.parametrize("angle", [0.1, 0.01, np.pi / 6, np.pi / 4])
@pytest.mark.parametrize("scale", [1, 2])
def test_the_hard_instance_in_the_plane_has_a_closed_form(angle, scale):
    plan = fb.optimal_linear_allocation(*hard(2, angle, scale), tolerance=1e-8)
    total = 1 + 1 / np.tan(angle / 2)
    low, high = plan.time_bounds
    assert low * (1 - 1e-10) <= 2 * (total / scale) ** 2 <= high * (1 + 1e-10)
    assert high - low <= 1e-8 * high
    assert_allclose(plan.weights, [1 / total, 1 - 1 / total, 0], atol=2e-5)


@pytest.mark.parametrize(
    ("instance", "time", "weights"),
    [
        (hard(3, 0.1, 2), 220.6751, [0.0476, 0.95002, 0.00238, 0]),
        (hard(6, 0.1, 2), 222.2499, [0.04743, 0.94312, *[0.00236] * 4, 0]),
        (hard(5, 0.01, 1), 80806.69, [0.004975, 0.99495, *[0.000025] * 3, 0]),
        ((np.eye(3), [0.9, 0.5, 0.5]), 72.85534, [0.414214, 0.292893, 0.292893]),
    ],
)
def test_known_times(instance, time, weights):
    plan = fb.optimal_linear_allocation(*instance, tolerance=1e-8)
    assert plan.time == pytest.approx(time, rel=3e-7)
    assert_allclose(plan.weights, weights, atol=3e-5)


@pytest.mark.parametrize("options", [{}, {"epsilon": 0.1}, {"direction": "minimize"}])
def test_orthogonal_arms_are_independent_arms(options):
    means = [1, 0.8, 0.75, 0.7]
    plain = fb.optimal_allocation(means, fb.Gaussian(2.0), **options)
    plan = fb.optimal_linear_allocation(
        np.diag([1, 2, 4, 8]), np.divide(means, [1, 2, 4, 8]), 2, **options
    )
    assert plan.lower_bound(0.01) == pytest.approx(plain.lower_bound(0.01), rel=1e-5)
    assert_allclose(plan.weights, plain.weights, atol=1e-3)


@given(st.integers(0, 1000), st.lists(st.floats(0.01, 1), min_size=6, max_size=6))
def test_the_certificate_holds_however_early_the_search_ends(seed, rival):
    features, theta = scattered(6, 3, seed)
    plan = fb.optimal_linear_allocation(features, theta, tolerance=0.05)
    best = np.argmax(features @ theta)
    steps = features[best] - np.delete(features, best, axis=0)
    directions = np.sqrt(2) * steps / (steps @ theta)[:, None]
    assert variances(features, plan.weights, directions).max() == pytest.approx(plan.time)
    assert (
        variances(features, np.divide(rival, sum(rival)), directions).max() >= plan.time_bounds[0]
    )


@pytest.mark.parametrize("seed", range(3))
def test_the_xy_design_matches_a_general_optimiser(seed):
    features, _ = scattered(9, 3, seed)
    directions = (features[:, None] - features)[np.triu_indices(9, 1)]
    found = optimize.minimize(
        lambda z: z[0],
        np.r_[50, np.full(9, 1 / 9)],
        bounds=[(1e-9, None)] * 10,
        constraints=[
            {"type": "eq", "fun": lambda z: z[1:].sum() - 1},
            {"type": "ineq", "fun": lambda z: z[0] - variances(features, z[1:], directions)},
        ],
    )
    design = fb.optimal_design(features, "xy")
    assert design.bound * (1 - 1e-6) <= found.fun <= design.value * (1 + 1e-6)
    assert design.value <= design.bound * 1.0011
    assert variances(features, design.weights, directions).max() == pytest.approx(design.value)


@pytest.mark.parametrize(("n_arms", "dim"), [(30, 2), (40, 39), (400, 9)])
def test_the_bounds_meet_among_many_arms(n_arms, dim):
    features, theta = scattered(n_arms, dim)
    low, high = fb.optimal_linear_allocation(features, theta).time_bounds
    assert high * (1 - 1e-6) <= low <= high
    design = fb.optimal_design(features, "g", tolerance=1e-7)
    assert variances(features, design.weights, features).max() == pytest.approx(dim, rel=1e-7)


def test_the_g_design_has_the_rank_as_its_value():
    features, _ = sphere(8, 0)
    assert fb.optimal_design(features, "g").value == pytest.approx(8, rel=1e-3)
    padded = np.c_[features, features[:, 0] - features[:, 1]] * np.logspace(-20, 20, 9)
    assert fb.optimal_design(padded, "g").value == pytest.approx(8, rel=1e-3)


def test_copies_share_their_weight():
    features, theta = hard(2, 0.1, 2)
    plan = fb.optimal_linear_allocation(features[[0, 1, 2, 0, 1]], theta)
    assert plan.time == pytest.approx(220.1501, rel=1e-5)
    assert fb.optimal_linear_allocation([[1, 2], [1, 2]], [1, 1]).expected_samples() == 0
    assert fb.optimal_design([[1, 2], [1, 2]]).value == 0


def test_the_expected_samples_are_about_right():
    features, theta = hard(2, 0.1, 2)
    found = fb.identify(fb.LinearT3C(features, 0.01), fb.LinearBandit(features, theta), 200, seed=0)
    expected = fb.optimal_linear_allocation(features, theta).expected_samples(0.01)
    assert found.samples.mean() == pytest.approx(expected, rel=0.15)


@pytest.mark.parametrize(
    ("arguments", "match"),
    [
        ((np.eye(2), [1, 1]), "give epsilon"),
        ((np.eye(2), [1, 2, 3]), "2 features, but theta has 3"),
        ((np.eye(2), [1, np.nan]), "row 1 of theta"),
        ((np.eye(2), [1, 0], 0), "sigma"),
    ],
)
def test_bad_plans_are_refused(arguments, match):
    with pytest.raises(ValueError, match=match):
        fb.optimal_linear_allocation(*arguments)
