"""The distribution of the TTTS challenger, from plain redraws to nearly collapsed posteriors."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import special, stats

import fastbandit as fb
from tests.best_arm.support import UNIT, coins, fed, spaced
from tests.stats import assert_frequencies


def state(name, pulls, sign):
    """A model, rewards that put arm 0 first, and SciPy's form of the posteriors."""
    pulls = np.array([2, 1, 1.1, 1, 4]) * pulls
    means = 0.5 + sign * np.array([0.2, -0.1, -0.092, -0.098, -0.02])
    pulls = pulls.astype(int)
    hits = np.round(means * pulls).astype(int)
    if name == "beta":
        return fb.Bernoulli(), list(map(coins, hits, pulls)), stats.beta(hits + 1, pulls - hits + 1)
    if name == "gamma":
        return fb.Poisson(), list(map(coins, hits, pulls)), stats.gamma(hits + 1, scale=1 / pulls)
    if name == "normal":
        return UNIT, list(map(spaced, means, pulls)), stats.norm(means, pulls**-0.5)
    deviation = 0.01 if name == "power-law" else 0.5
    streams = [spaced(mean, n, deviation) for mean, n in zip(means, pulls, strict=True)]
    return fb.Gaussian(), streams, stats.t(pulls - 2, means, deviation / np.sqrt(pulls - 2))


def log_probabilities(posteriors, sign):
    low, high = posteriors.support()
    x = np.sinh(np.linspace(-12, 12, 30_001))[:, None] * 0.03 + 0.5
    x = x[(low[0] < x[:, 0]) & (x[:, 0] < high[0])]
    with np.errstate(all="ignore"):
        behind = np.maximum(posteriors.logcdf(x) if sign > 0 else posteriors.logsf(x), -1e4)
        logs = posteriors.logpdf(x) - behind + behind.sum(axis=1, keepdims=True)
    return special.logsumexp(logs + np.log(np.gradient(x[:, 0]))[:, None], axis=0)


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(
    ("name", "pulls"),
    [(name, n) for name in ("normal", "beta", "gamma", "student") for n in (10, 60, 300, 1500)]
    + [("power-law", 4), ("power-law", 8)],
)
def test_the_challenger_is_the_best_arm_given_that_the_leader_is_not(name, pulls, sign):
    model, streams, posteriors = state(name, pulls, sign)
    direction = "maximize" if sign > 0 else "minimize"
    agent = fed(fb.TTTS(5, model, stopping=None, beta=0.01, direction=direction, seed=0), streams)
    logs = log_probabilities(posteriors, sign)
    expected = 0.01 * np.exp(logs)
    for leader in range(5):
        rest = np.arange(5) != leader
        expected[rest] += 0.99 * np.exp(logs[leader]) * special.softmax(logs[rest])
    assert_allclose(agent.probabilities(), expected, atol=3e-4)
    assert agent._log_probability_not_best(0) == pytest.approx(
        special.logsumexp(logs[1:]), abs=1e-3
    )
    assert_frequencies(np.bincount(agent.select_many(60_000), minlength=5), expected)


def test_many_student_rivals():
    streams = [spaced(1, 300), *(spaced(mean, 40) for mean in np.linspace(-0.5, 0, 79))]
    agent = fed(fb.TTTS(80, fb.Gaussian(), stopping=None, beta=0.01, seed=0), streams)
    assert_frequencies(np.bincount(agent.select_many(4000), minlength=80), agent.probabilities())


@pytest.mark.parametrize("gap", [30, 1e3, 1e6])
def test_the_doubt_of_two_normal_arms_has_a_closed_form(gap):
    agent = fed(fb.TTTS(2, UNIT, stopping=None), [[gap], [0, 0, 0]])
    assert agent._log_probability_not_best(0) == pytest.approx(
        stats.norm.logsf(gap / np.sqrt(4 / 3)), rel=1e-6
    )


magnitudes = st.integers(-90, 90).map(lambda power: 10.0**power)


@given(
    st.sampled_from([UNIT, fb.Gaussian(1e-90), fb.Gaussian(), fb.Poisson()]),
    st.lists(
        st.tuples(magnitudes, magnitudes, st.sampled_from([4, 9, 500])), min_size=3, max_size=5
    ),
    st.sampled_from(["maximize", "minimize"]),
)
def test_extreme_posteriors_do_not_hang(model, arms, direction):
    streams = [np.abs(spaced(mean, pulls, deviation)) for mean, deviation, pulls in arms]
    agent = fed(fb.TTTS(len(arms), model, stopping=None, beta=0.5, direction=direction), streams)
    assert len(set(agent.select_many(100))) > 1
    assert agent.probabilities().sum() == pytest.approx(1)


@pytest.mark.parametrize("direction", ["maximize", "minimize"])
@pytest.mark.parametrize("prior", [1e-6, 0.01, 1, 1e12])
def test_extreme_priors_keep_the_distribution(prior, direction):
    model = fb.Bernoulli([prior, prior, prior, 50], [prior, 30, 300, prior])
    agent = fb.TTTS(4, model, stopping=None, beta=0.3, direction=direction, seed=0)
    assert_frequencies(np.bincount(agent.select_many(20_000), minlength=4), agent.probabilities())


@pytest.mark.parametrize("prior", [1e-6, 1])
@pytest.mark.parametrize("pulls", [10, 10**7, 10**14])
def test_constant_bounded_rewards_keep_the_distribution(prior, pulls):
    model = fb.Bounded(0, 10, alpha=prior, beta=prior)
    agent = fb.TTTS(4, model, stopping=None, beta=0.3, seed=0)
    agent.update_totals(range(4), [pulls] * 4, pulls * np.array([0, 3, 3, 4]), [0] * 4)
    assert_frequencies(np.bincount(agent.select_many(2000), minlength=4), agent.probabilities())
