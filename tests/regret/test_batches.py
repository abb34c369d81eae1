"""The quick ways through a batch, a slate, an offer and a decision, against the plain ones."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import integrate, stats

import fastbandit as fb
from tests.stats import assert_frequencies

ROWS = st.lists(st.tuples(st.integers(0, 3), st.floats(-5, 5, width=16)), min_size=8, max_size=80)


@pytest.mark.parametrize("model", [fb.Gaussian(), fb.Gaussian(2), fb.Bounded(-1, 2, clip=True)])
@given(rows=ROWS, offset=st.sampled_from([0, 1e9]))
def test_a_summed_batch_teaches_what_a_loop_does(model, rows, offset):
    looped, batched = fb.KLUCB(4, model), fb.KLUCB(4, model)
    arms, rewards = zip(*rows, strict=True)
    for _ in range(2):
        batched.update_many(arms, np.add(rewards, offset))
        for arm, reward in rows:
            looped.update(arm, reward + offset)
    assert_array_equal(batched.counts, looped.counts)
    assert_allclose(batched.means, looped.means, rtol=1e-15, atol=1e-14)
    if offset == 0:  # with one, the loop's own spreads lose digits
        assert_allclose(batched.scores(), looped.scores(), rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("last", [1, -0.0, 0.5, 2, 5e-324])
@pytest.mark.parametrize("rows", [12, 257, 70_000])
def test_a_batch_of_coins_has_numpys_sums_whatever_its_last_reward(rows, last):
    agent, arms = fb.ThompsonSampling(4, fb.Gaussian()), np.arange(rows) % 3
    rewards = np.r_[np.random.default_rng(rows).random(rows - 1) < 0.3, last]
    agent.update_many(arms, rewards)
    groups, held = [rewards[arms == arm] for arm in range(3)], agent._arrays
    assert_array_equal(agent.counts, [*map(len, groups), 0])
    assert_allclose(agent.means[:3], [group.mean() for group in groups], rtol=1e-15)
    assert_allclose(held["posterior.m2"][:3], [len(g) * g.var() for g in groups], rtol=1e-11)


def test_coins_outside_the_range_are_refused_or_clipped():
    with pytest.raises(ValueError, match="row 1 of rewards"):
        fb.UCB(1, fb.Bounded(0.5, 2)).update_many([0, 0], [1, 0])
    agent = fb.UCB(1, fb.Bounded(0, 0.5, clip=True))
    agent.update_many([0, 0], [1, 0])
    assert agent.means[0] == 0.25


def test_a_batch_keeps_equal_arms_tied():
    agent = fb.UCB(3)
    for rewards in np.random.default_rng(0).random((20, 7)) < 0.3:
        agent.update_many(np.repeat([0, 1, 2], 7), np.r_[rewards, rewards[::-1], np.sort(rewards)])
    assert_allclose(agent.probabilities(), 1 / 3)


@pytest.mark.parametrize("n_arms", [12, 5000])
@given(available=st.lists(st.integers(0, 11), min_size=1, max_size=30))
def test_an_offer_counts_each_arm_once_in_any_order(n_arms, available):
    expected = np.isin(np.arange(n_arms), available) / len(set(available))
    assert_allclose(fb.Uniform(n_arms).probabilities(available), expected)


@given(means=st.lists(st.integers(0, 9), min_size=1, max_size=40), k=st.integers(0, 40))
def test_a_slate_is_the_top_of_a_sort(means, k):
    agent, k = fb.Greedy(len(means), fb.Poisson()), min(k, len(means))
    agent.update_many(range(len(means)), means)
    slate = agent.select_top(k)
    assert len(set(slate)) == k
    assert np.take(means, slate).tolist() == sorted(means, reverse=True)[:k]


def test_ties_in_a_slate_fall_in_every_order_alike():
    agent = fb.Greedy(4, seed=0)
    agent.update_many(range(4), [1, 0, 1, 1])
    _, counts = np.unique([agent.select_top(2) for _ in range(3000)], axis=0, return_counts=True)
    assert_frequencies(counts, np.ones(6))


@pytest.mark.parametrize("cls", [fb.UCB, fb.KLUCB, fb.BayesUCB, fb.MOSS, fb.Softmax])
@pytest.mark.parametrize("options", [{}, {"window": 60, "min_share": 0.03}, {"discount": 0.99}])
def test_decide_gives_the_probability_of_its_arm(cls, options):
    agent, env = cls(9, **options, seed=0), fb.BernoulliBandit(np.linspace(0.1, 0.5, 9), seed=0)
    for _ in range(300):
        expected = agent.probabilities()
        arm, probability = agent.decide()
        assert probability == pytest.approx(expected[arm], rel=1e-12)
        agent.update(arm, env.pull(arm))


@pytest.mark.kernels
@pytest.mark.parametrize("copies", [(2, 1, 3), (1, 300, 50_000)])
def test_arms_that_share_a_posterior(copies):
    wins, losses = np.array([9, 3, 0]), np.array([1, 4, 9])
    agent, laws = fb.ThompsonSampling(sum(copies)), stats.beta(wins + 1, losses + 1)
    agent.update_totals(agent.arms, np.repeat(wins + losses, copies), np.repeat(wins, copies))

    def density(x):
        return laws.pdf(x) / laws.cdf(x) * np.exp(laws.logcdf(x) @ copies)

    expected, _ = integrate.quad_vec(density, 1e-3, 1, epsabs=1e-13)
    assert_allclose(agent.probabilities(), np.repeat(expected, copies), rtol=1e-6)


@pytest.mark.kernels
def test_the_vector_exponential_is_exact_over_its_range():
    means = np.r_[np.linspace(-700, 0, 5001), -750, -1e90]
    agent = fb.Softmax(len(means), 1, fb.Gaussian())
    agent.update_many(agent.arms, means)
    assert_allclose(agent.probabilities(), np.exp(means) / np.exp(means).sum(), rtol=1e-13)


@pytest.mark.parametrize("outlier", [1e9, 1e15])
def test_an_outlier_at_the_head_of_a_batch_costs_no_digits(outlier):
    rewards = np.r_[outlier, np.full(10**6, 0.1), -outlier]
    agent = fb.KLUCB(1, fb.Gaussian())
    agent.update_many(np.zeros(len(rewards), int), rewards)
    assert agent.means[0] == pytest.approx(1e5 / len(rewards), rel=1e-9)
    reach = rewards.std() * np.sqrt(np.expm1(2 * np.log(len(rewards)) / (len(rewards) - 2)))
    assert agent.scores()[0] - agent.means[0] == pytest.approx(reach, rel=1e-6)
