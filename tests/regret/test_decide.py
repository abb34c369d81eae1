"""The probability that `decide` keeps up to date, against quadrature from scratch and SciPy."""

import copy

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, stats

import fastbandit as fb

MODELS = {
    "bernoulli": (fb.Bernoulli(), lambda rng, mean: rng.random() < mean),
    "rare": (fb.Bernoulli(0.5, 30.3), lambda rng, mean: rng.random() < mean / 50),
    "tiny prior": (fb.Bernoulli(0.01, 0.01), lambda rng, mean: rng.random() < mean),
    "fractions": (fb.Bernoulli(), lambda rng, mean: rng.beta(3 * mean, 3 - 3 * mean)),
    "bounded": (fb.Bounded(0, 50, clip=True), lambda rng, mean: rng.exponential(mean)),
    "gaussian": (fb.Gaussian(1.0), lambda rng, mean: rng.normal(1e6 + mean)),
    "student": (fb.Gaussian(), lambda rng, mean: rng.normal(mean, mean)),
    "poisson": (fb.Poisson(), lambda rng, mean: rng.poisson(3 * mean)),
}


def worst_error(agent, reward, rounds, offer=lambda rng: None):
    """The best arm changes half way, so that the grid must follow posteriors that move."""
    rng, worst = np.random.default_rng(0), 0
    means = np.linspace(0.3, 0.7, len(agent.arms))
    for step in range(rounds):
        available = offer(rng)
        expected = agent.probabilities(available)
        arm, probability = agent.decide(available)
        worst = max(worst, abs(probability - expected[arm]))
        agent.update(arm, reward(rng, means[arm if 2 * step < rounds else -1 - arm]))
    return worst


@pytest.mark.kernels
@pytest.mark.parametrize(("n_arms", "rounds"), [(2, 3000), (7, 3000), (60, 600)])
@pytest.mark.parametrize("name", MODELS)
def test_it_stays_exact_as_rewards_come(name, n_arms, rounds):
    model, reward = MODELS[name]
    assert worst_error(fb.ThompsonSampling(n_arms, model, seed=0), reward, rounds) < 1e-8


@pytest.mark.parametrize(
    "options", [{"window": 150}, {"discount": 0.9}, {"discount": 0.998}, {"min_share": 0.02}]
)
@pytest.mark.parametrize("name", ["bernoulli", "student"])
def test_it_stays_exact_under_forgetting_and_a_floor(name, options):
    model, reward = MODELS[name]
    assert worst_error(fb.ThompsonSampling(12, model, **options, seed=0), reward, 600) < 1e-8


@pytest.mark.parametrize("name", ["bernoulli", "gaussian"])
def test_it_stays_exact_among_the_arms_on_offer(name):
    def offer(rng):
        return rng.choice(8, rng.integers(1, 9), replace=False)

    model, reward = MODELS[name]
    assert worst_error(fb.ThompsonSampling(8, model, seed=0), reward, 2000, offer) < 1e-8


@pytest.mark.parametrize("direction", ["maximize", "minimize"])
@pytest.mark.parametrize("name", ["bernoulli", "gaussian", "poisson"])
@pytest.mark.parametrize("cls", [fb.T3C, fb.TTTS])
def test_it_stays_exact_for_the_top_two_rules(cls, name, direction):
    model, reward = MODELS[name]
    agent = cls(9, model, stopping=None, direction=direction, seed=0)
    assert worst_error(agent, reward, 500) < 1e-8


def test_after_many_rewards_it_matches_scipy():
    agent, env = (
        fb.ThompsonSampling(4, seed=0),
        fb.BernoulliBandit([0.05, 0.051, 0.049, 0.03], seed=0),
    )
    for _ in range(100_000):
        arm, _ = agent.decide()
        agent.update(arm, env.pull(arm))
    successes = (agent.counts * agent.means).round()
    posteriors = stats.beta(1 + successes, 1 + agent.counts - successes)
    x = np.linspace(0, 0.3, 60_001)[1:, None]
    hazards, product = posteriors.logpdf(x) - posteriors.logcdf(x), posteriors.logcdf(x).sum(1)
    with np.errstate(invalid="ignore"):
        integrands = np.nan_to_num(np.exp(hazards + product[:, None]))
    expected = integrate.simpson(integrands, x=x[:, 0], axis=0)
    for arm, probability in {agent.decide() for _ in range(300)}:
        assert probability == pytest.approx(expected[arm], abs=1e-8)


@pytest.mark.parametrize("gap", [3, 6, 7.5, 9, 12])
def test_a_tiny_probability_has_a_small_relative_error(gap):
    """No test can wait for such an arm to be chosen, so this asks the rule for it."""
    agent = fb.ThompsonSampling(2, fb.Gaussian(1.0), seed=0)
    agent.update_many([0, 1], [gap, 0])
    assert agent._rule_probability(1) == pytest.approx(stats.norm.sf(gap / np.sqrt(2)), rel=0.01)


@pytest.mark.parametrize("cls", [fb.ThompsonSampling, fb.T3C])
def test_it_follows_a_batch_so_long_that_a_copy_learns_it(cls):
    agent, rng = cls(3, seed=0), np.random.default_rng(0)
    agent.decide()
    agent.update_many(rng.integers(3, size=10**6), rng.integers(2, size=10**6))
    expected, (arm, probability) = agent.probabilities(), agent.decide()
    assert probability == pytest.approx(expected[arm], abs=1e-8)


CHANGES = st.one_of(
    st.tuples(st.just("reward"), st.integers(0, 3), st.integers(0, 1)),
    st.tuples(st.just("totals"), st.integers(0, 3), st.sampled_from([2, 50, 10**4, 10**9])),
    st.tuples(st.sampled_from(["reset", "copy", "add", "batch"]), st.just(0), st.just(0)),
)


@settings(max_examples=150)
@given(st.lists(CHANGES, max_size=25), st.floats(0.01, 0.99))
def test_no_change_leaves_it_behind(changes, rate):
    agent = fb.ThompsonSampling(4, seed=0)
    for kind, arm, value in changes:
        if kind == "reward":
            agent.update(arm, value)
        elif kind == "totals":
            agent.update_totals([arm], [value], [round(value * rate)])
        elif kind == "batch":
            agent.update_many([0, 1, 2] * 9, [1, 1, 0] * 9)
        elif kind == "add":
            agent.add_arm(len(agent.arms))
        elif kind == "reset":
            agent.reset(0)
        else:
            agent = copy.copy(agent)
        expected = agent.probabilities()
        for arm, probability in (agent.decide(), agent.decide()):
            assert probability == pytest.approx(expected[arm], abs=1e-8)
