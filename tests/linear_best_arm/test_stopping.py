"""The thresholds, the error rates that they promise, and the samples that they take."""

import numpy as np
import pytest
from scipy import integrate, stats

import fastbandit as fb
from fastbandit.reproduce._linear_best_arm import PAPER, RULES, hard, sphere
from fastbandit_core.linear_best_arm.stopping import mixture_constant
from tests.linear_best_arm.support import ADAPTIVE, EVERY, feed, scattered
from tests.stats import LEVEL, assert_mean


def run(agent, theta, runs, **options):
    return fb.identify(agent, fb.LinearBandit(agent.features, theta), runs, seed=0, **options)


def assert_keeps(result, delta):
    wrong = (result.stopped & ~result.correct).sum()
    assert wrong <= stats.binom.isf(LEVEL, len(result.correct), delta)


@pytest.mark.parametrize(
    ("dim", "gaussian", "other"),
    [(2, 6.6384, 7.6384), (6, 10.0451, 11.684), (12, 14.5706, 16.7734)],
)
def test_the_constants(dim, gaussian, other):
    level = mixture_constant(0.01, dim)
    assert (level, mixture_constant(0.01, dim, True)) == pytest.approx((gaussian, other), abs=1e-4)
    start = stats.gamma(dim / 2)
    crossing = integrate.quad(lambda q: np.exp(q - level) * start.pdf(q), 0, level)[0]
    assert crossing + start.sf(level) == pytest.approx(0.01)


def test_the_thresholds_whatever_the_order_of_the_rewards():
    features, _ = scattered(7, 2)
    arms = np.r_[[3] * 40, np.random.default_rng(0).integers(7, size=200)]
    agents = [
        fb.LinGapE(features, 0.01, 2),
        fb.LinGapE(features, 0.01, 2, stopping="theorem", theta_bound=6, ridge=4),
        fb.LinGapE(features, 0.01, 2, stopping="heuristic"),
    ]
    for agent in agents:
        for arm in arms:
            agent.update(arm, 0)
    growth = np.linalg.det(features[arms].T @ features[arms]) / np.linalg.det(features.T @ features)
    longest = np.square(features).sum(axis=1).max()
    assert [agent._progress()[3] for agent in agents] == pytest.approx(
        [
            stats.gamma.isf(0.9 * 0.01, 2) + np.log(growth) / 2,
            (np.sqrt(np.log(100) + np.log(1 + 240 * longest / 8)) + 3 * np.sqrt(2)) ** 2,
            np.log((1 + np.log(240)) / 0.01),
        ]
    )


def test_the_martingale_of_the_proof_under_a_user_who_chases_the_error():
    """Each pull is the one that most inflates the error, and one arm's first pull comes late."""
    features, runs, delta = scattered(3, 2)[0], 4000, 0.3
    rng, each = np.random.default_rng(0), np.arange(runs)
    counts, sums = np.zeros((2, runs, 3))
    crossed, arms = np.zeros(runs, bool), np.zeros(runs, int)
    for step in range(300):
        counts[each, arms] += 1
        sums[each, arms] += rng.normal(size=runs)
        design = np.einsum("ra,ai,aj->rij", counts, features, features) + 1e-12 * np.eye(2)
        errors = np.linalg.solve(design, (sums @ features)[..., None])[..., 0] @ features.T
        growth = np.linalg.det(design) / np.linalg.det(features.T @ features)
        level = mixture_constant(delta, 2) + np.log(np.maximum(growth, 1)) / 2
        crossed |= counts.all(axis=1) & ((errors * sums).sum(axis=1) / 2 > level)
        due = (np.abs(errors).max(axis=1) > 1) | (step > 20)
        arms = np.where(
            due, (counts + 1e3 * np.abs(errors) * (counts > 0)).argmin(axis=1), step % 2
        )
    assert 0.25 * delta < crossed.mean() <= delta


@pytest.mark.parametrize("cls", EVERY)
def test_an_offset_does_not_fool_the_default(cls):
    result = run(cls(np.eye(2), 0.01), [19.8, 20], 150)
    assert result.stopped.all()
    assert_keeps(result, 0.01)


def test_that_offset_does_fool_a_ridge_with_the_heuristic():
    result = run(fb.LinGapE(np.eye(2), 0.01, **PAPER), [19.8, 20], 200)
    assert result.correct.mean() < 0.8


@pytest.mark.parametrize("feedback", [{}, {"batch": 25, "delay": 10}])
@pytest.mark.parametrize(
    ("features", "theta"),
    [
        (np.eye(2), [1, 1 + 1e-9]),
        ([[1, 0], [0, 1], [0.4, 0.4]], [1, 1 + 1e-9]),
        ([[1], [2], [3]], [1e-9]),
        (np.r_[np.eye(4), [[0.2] * 4]], [2, 2 + 1e-9, 0, 0]),
    ],
)
def test_near_ties_keep_delta(features, theta, feedback):
    result, loose = (
        run(fb.LinearT3C(features, 0.2, stopping=rule), theta, 500, max_steps=1500, **feedback)
        for rule in ("mixture", "heuristic")
    )
    assert (loose.stopped & ~loose.correct).sum() > 5  # the instance does tempt a rule to err
    assert_keeps(result, 0.2)


def test_clicks_keep_delta_as_sub_gaussian_noise():
    agent = fb.LinearT3C([[1, 0], [1, 1], [1, 2]], 0.2, sigma=0.5, sub_gaussian=True)
    world = fb.BernoulliBandit(0.5 + 1e-9 * np.arange(3))
    assert_keeps(fb.identify(agent, world, 500, seed=0, max_steps=1000), 0.2)


@pytest.mark.parametrize("cls", ADAPTIVE)
@pytest.mark.parametrize("direction", ["maximize", "minimize"])
def test_epsilon_ends_a_tie(cls, direction):
    features, theta = [[1, 0], [0, 1], [0.4, 0.4]], np.array([1, 1])
    theta = theta if direction == "maximize" else -theta
    result = run(cls(features, epsilon=0.15, direction=direction), theta, 30, max_steps=50_000)
    assert result.stopped.all()
    assert_keeps(result, 0.05)


def test_there_is_no_verdict_until_every_arm_has_a_reward_and_then_it_stands():
    agent = feed(fb.LinearT3C([[1, 0], [0, 1], [0.5, 0.5]]), [999, 999, 0], [5, 0, 2.5])
    assert (agent.done, agent.select(), agent.recommend()) == (False, 2, 0)
    agent.update(2, 2.5)
    feed(agent, [0, 9999, 0], [0, 50, 0])
    assert (agent.done, agent.recommend()) == (True, 0)


def test_a_batch_is_judged_at_its_end():
    agent = fb.LinearT3C(np.eye(2), sigma=0.5)
    agent.update_many([0] * 1000 + [1] * 1000, [1] * 500 + [0] * 990 + [1] * 510)
    assert (agent.done, agent.recommend()) == (False, 1)


@pytest.mark.parametrize(
    ("name", "angle", "delta", "mean", "error"),
    [
        ("LinGame", 0.1, 0.01, 7121, 192),
        ("LinGameC", 0.1, 0.01, 7227, 203),
        ("LinGapE", 0.1, 0.01, 5510, 157),
        ("LinearT3C", 0.1, 0.01, 5564, 151),
        ("LinearT3C", 0.1, 0.1, 3063, 112),
        ("LinearT3C", np.pi / 4, 0.1, 96, 2),
        ("LinGapE", np.pi / 4, 0.1, 91, 2),
        ("plain LinearT3C", np.pi / 4, 0.1, 352, 8),
        ("LinGame", np.pi / 6, 1e-4, 515, 10),
        ("LinGameC", np.pi / 6, 1e-4, 512, 10),
        ("LinGapE", np.pi / 6, 1e-4, 494, 10),
        ("XYStatic", np.pi / 6, 1e-4, 644, 13),
        ("GOptimal", np.pi / 6, 1e-4, 638, 13),
        ("uniform", np.pi / 6, 1e-4, 945, 19),
    ],
)
def test_samples_match_an_independent_implementation(name, angle, delta, mean, error):
    features, theta = hard(2, angle, 1)
    result = run(RULES[name](features, delta, **PAPER), theta, 150 if angle < 0.2 else 800)
    assert_mean(result.samples, mean, error)


@pytest.mark.parametrize(
    ("name", "mean"),
    [
        *[("LinearT3C", 2608), ("LinGapE", 2614), ("LinGame", 3363), ("LinGameC", 3356)],
        *[("XYStatic", 5379), ("uniform", 8669)],
    ],
)
def test_so_do_those_of_the_default_threshold(name, mean):
    features, theta = hard(2, 0.1, 2)
    assert_mean(run(RULES[name](features, 0.01), theta, 150).samples, mean, 0.02 * mean)


def test_the_default_takes_about_half_the_theorems_samples():
    features, theta = hard(2, 0.1, 2)
    theorem = fb.LinearT3C(features, 0.01, stopping="theorem", theta_bound=2)
    default, published = (run(a, theta, 600) for a in (fb.LinearT3C(features, 0.01), theorem))
    assert default.samples.mean() <= 0.55 * published.samples.mean()


@pytest.mark.parametrize("instance", [(np.eye(10), np.linspace(1, -1, 10)), sphere(12, 0)])
def test_with_many_features_it_is_about_as_quick_as_ignoring_them(instance):
    features, theta = instance
    apart = fb.T3C(len(features), fb.Gaussian(1.0), 0.01)
    plain = fb.identify(apart, fb.LinearBandit(features, theta), 100, seed=0)
    result = run(fb.LinearT3C(features, 0.01), theta, 100)
    assert_keeps(result, 0.01)
    assert result.samples.mean() < 1.25 * plain.samples.mean()
