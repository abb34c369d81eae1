"""The probabilities of a top-two choice when many arms may lead."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import special

import fastbandit as fb
from tests.best_arm.support import MODELS, UNIT, coins, draws, fed, spaced
from tests.stats import assert_frequencies


def pairwise_glrs(model, means, counts, epsilon):
    """The GLR of every [leader, rival] pair and the leader's share, for means to maximise."""
    high, low, own, other = means[:, None], means, counts[:, None], counts
    with np.errstate(all="ignore"):
        even = np.nan_to_num(other / (own + other), nan=0.5)
        if model is UNIT:
            glrs, shares = (high - low + epsilon) ** 2 * own * even / 2, even
        else:
            x = high + even * (low - high)
            parts = [
                n * (special.rel_entr(m, x) + special.rel_entr(1 - m, 1 - x))
                for m, n in [(high, own), (low, other)]
            ]
            glrs, shares = sum(parts), parts[0] / sum(parts)
    free = ~(high - low + epsilon > 0) | (own * other == 0)
    return np.where(free, 0, glrs), np.where(free, even, shares)


@pytest.mark.parametrize("rule", [fb.T3C, fb.TTTS])
@pytest.mark.parametrize(("name", "epsilon"), [("bernoulli", 0), ("gaussian", 0), ("gaussian", 2)])
@given(
    seed=st.integers(0, 10**6),
    n_arms=st.sampled_from([8, 30, 120]),
    most=st.sampled_from([3, 50, 10**5]),
    sign=st.sampled_from([1, -1]),
    beta=st.sampled_from([0.3, "adaptive"]),
)
def test_the_probabilities_are_those_of_every_pair(
    rule, name, epsilon, seed, n_arms, most, sign, beta
):
    rng, model = np.random.default_rng(seed), MODELS[name]
    counts = np.floor(most ** rng.random(n_arms)) - (model is not UNIT and most == 3)
    totals = rng.binomial(counts.astype(int), 0.4)
    direction = "maximize" if sign > 0 else "minimize"
    agent = rule(n_arms, model, 0.05, epsilon, None, beta=beta, direction=direction)
    agent.update_totals(range(n_arms), counts, totals)
    glrs, shares = pairwise_glrs(
        model, sign * agent.means + (model is not UNIT and sign < 0), counts, epsilon
    )
    np.fill_diagonal(glrs, np.inf)
    leads = agent.probability_best()
    odds = np.maximum(leads, 1e-300) * (1 - np.eye(n_arms))
    if rule is fb.T3C:
        odds = glrs <= glrs.min(axis=1, keepdims=True) * (1 + 1e-12)
    pairs = leads[:, None] * odds / odds.sum(axis=1, keepdims=True)
    shares = shares if beta == "adaptive" else beta
    expected = (pairs * shares).sum(axis=1) + (pairs * (1 - shares)).sum(axis=0)
    assert_allclose(agent.probabilities(), expected, atol=1e-6)


def test_the_unlikely_pairs_that_ttts_approximates_change_no_probability():
    rng, n_arms = np.random.default_rng(0), 900
    counts = rng.integers(20, 400, n_arms)
    agent = fb.TTTS(n_arms, stopping=None)
    agent.update_totals(range(n_arms), counts, rng.binomial(counts, 0.1))
    leads, shares = agent.probability_best(), pairwise_glrs(None, agent.means, counts, 0)[1]
    pairs = np.outer(leads / (1 - leads), leads) * (1 - np.eye(n_arms))
    expected = (pairs * shares).sum(axis=1) + (pairs * (1 - shares)).sum(axis=0)
    assert_allclose(agent.probabilities(), expected, rtol=2e-6, atol=1e-8)


def test_many_unlikely_pairs_do_not_add_up_to_a_wrong_probability():
    """Each pair of rivals is all but impossible, and counts alone would share it wrongly."""
    n_arms, rng = 4000, np.random.default_rng(0)
    noise, counts = np.resize([1, 1.5], n_arms), np.r_[10**6, np.full(n_arms - 1, 1000)]
    means = np.r_[0, rng.normal(-0.1365 * noise[1:], 1e-5)]
    agent = fb.TTTS(n_arms, fb.Gaussian(), stopping=None, seed=0)
    agent.update_totals(range(n_arms), counts, counts * means, noise**2)
    probabilities = agent.probabilities()
    assert_allclose(agent.probability_best()[1:], 8e-6, rtol=0.2)
    for _ in range(12):  # `decide` works out all of its arm's pairs exactly.
        arm, probability = agent.decide()
        assert probability == pytest.approx(probabilities[arm], abs=1e-8)


@pytest.mark.parametrize("rule", [fb.T3C, fb.TTTS, fb.TTEI])
@pytest.mark.parametrize("name", ["bounded", "student", "poisson"])
@pytest.mark.parametrize(("direction", "epsilon"), [("maximize", 0.7), ("minimize", 0.05)])
def test_choices_among_many_follow_their_probabilities(rule, name, direction, epsilon):
    rng, name = np.random.default_rng(0), "student" if rule is fb.TTEI else name
    streams = [draws(name, rng, 0.5, size) for size in rng.integers(8, 200, 50)]
    agent = rule(60, MODELS[name], 0.05, epsilon, None, direction=direction, seed=0)
    probabilities = fed(agent, streams + streams[:10]).probabilities()
    assert_frequencies(np.bincount(agent.select_many(20_000), minlength=60), probabilities)
    for _ in range(10):
        arm, probability = agent.decide()
        assert probability == pytest.approx(probabilities[arm])


def test_a_rival_exactly_epsilon_ahead_is_treated_alike_by_choices_and_probabilities():
    for hits in range(1, 7):
        agent = fb.T3C(3, epsilon=0.1, stopping=None, beta=0.1, seed=0)
        fed(agent, [coins(hits + ahead, 10) for ahead in (0, 1, 3)])
        assert_frequencies(np.bincount(agent.select_many(10_000)), agent.probabilities())


def test_twins_share_the_lead_of_ttei():
    streams = [spaced(1, 5)] * 8 + [spaced(0.9, 5), spaced(0, 90)]
    agent = fed(fb.TTEI(10, UNIT, stopping=None, beta=0.2), streams)
    assert_allclose(agent.probabilities(), [1 / 8] * 8 + [0, 0])
    streams = [spaced(1, 20)] * 8 + [spaced(0.98, 21), spaced(0, 90)]
    agent = fed(fb.TTEI(10, UNIT, stopping=None, beta=0.2, seed=0), streams)
    assert_frequencies(np.bincount(agent.select_many(5000), minlength=10), agent.probabilities())
