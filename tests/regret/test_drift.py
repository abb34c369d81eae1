"""Discounts and windows against a plain reading of the history."""

import copy

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import special

import fastbandit as fb
from tests.regret.reference import bernoulli_divergence, kl_bound, taught

histories = st.lists(st.tuples(st.integers(0, 2), st.floats(0, 1)), min_size=1, max_size=80)


@given(
    histories, st.sampled_from([{"discount": 0.7}, {"window": 5}, {"window": 30}]), st.booleans()
)
def test_ucb_forgets_as_the_formula_says(history, options, batched):
    agent = fb.UCB(3, **options)
    arms, rewards = map(np.array, zip(*history, strict=True))
    if batched:
        agent.update_many(arms, rewards)
    else:
        for row in history:
            agent.update(*row)
    ages = np.arange(len(arms))[::-1]
    weights = options.get("discount", 1.0) ** ages * (ages < options.get("window", np.inf))
    held = np.bincount(arms, weights, 3)
    seen = held > 0
    means = np.bincount(arms, weights * rewards, 3)[seen] / held[seen]
    assert_allclose(agent.means[seen], means, atol=1e-12)
    assert_allclose(
        agent.scores()[seen], means + np.sqrt(2 * np.log(held.sum()) / held[seen]), 1e-9, 1e-12
    )
    assert np.isinf(agent.scores()[~seen]).all()
    assert agent.counts.tolist() == np.bincount(arms, minlength=3).tolist()


@pytest.mark.parametrize("discount", [1e-5, 0.6, 0.97])
@pytest.mark.parametrize(
    ("model", "divergence", "top"),
    [(fb.Bernoulli(), bernoulli_divergence, 1), (fb.Poisson(), special.kl_div, 1e4)],
)
def test_kl_ucb_follows_the_formula_through_batches_copies_and_changes(
    discount, model, divergence, top
):
    agent, rng = fb.KLUCB(4, model, discount=discount), np.random.default_rng(0)
    held, totals = np.zeros(4), np.zeros(4)
    for step in range(150):
        arms = rng.integers(4, size=rng.choice([1, 1, 1, 9]))
        rewards = rng.random(len(arms))
        agent.update_many(arms, rewards)
        for arm, reward in zip(arms, rewards, strict=True):
            hit = np.arange(4) == arm
            held, totals = discount * held + hit, discount * totals + reward * hit
        if step % 13 == 0:
            agent = copy.copy(agent)
        if step % 40 == 0:
            agent.add_arm(4)
            agent.remove_arm(4)
        seen = held > 0.01
        limits = np.log(max(held.sum(), 1)) / held[seen]
        bounds = kl_bound(divergence, totals[seen] / held[seen], limits, top)
        assert_allclose(agent.scores()[seen], bounds, rtol=1e-7)


@pytest.mark.parametrize("model", [fb.Gaussian(1), fb.Gaussian(), fb.Poisson()], ids=repr)
@pytest.mark.parametrize("outlier", [1e4, 1e15, 1e60])
def test_an_outlier_leaves_no_trace_once_it_has_left_the_window(model, outlier):
    rng = np.random.default_rng(0)
    arms, rewards = np.arange(100) % 2, rng.uniform(1, 2, 100)
    rewards[[10, 14]] = outlier, outlier / 3e7
    agent = fb.ThompsonSampling(2, model, window=40)
    agent.update_many(arms, rewards)
    fresh = taught(fb.ThompsonSampling, model, [rewards[60::2], rewards[61::2]])
    assert_allclose(agent.means, fresh.means, rtol=1e-9)
    assert_allclose(agent.probabilities(), fresh.probabilities(), atol=1e-6)


@pytest.mark.parametrize("model", [fb.Gaussian(1), fb.Gaussian(), fb.Poisson()], ids=repr)
@pytest.mark.parametrize("cls", [fb.ThompsonSampling, fb.UCB, fb.KLUCB, fb.BayesUCB])
def test_an_arm_discounted_to_nothing_is_tried_again(cls, model):
    agent = taught(cls, model, [[1, 2, 3, 4], np.tile([5, 6], 5000)], discount=0.9)
    assert agent.probabilities()[0] > 0.4
    assert 0 in agent.select_many(30)


@pytest.mark.parametrize("cls", [fb.ThompsonSampling, fb.UCB])
def test_one_fresh_reward_does_not_pass_for_a_noiseless_arm(cls):
    """Learning the noise, a discount notices a distant arm's rise as soon as a window would."""
    env = fb.ChangingBandit([[0, 100, 50], [200, 100, 50]], period=10_000, sigma=1)
    agents = {
        "discount": cls(3, fb.Gaussian(), discount=0.99),
        "window": cls(3, fb.Gaussian(), window=200),
    }
    discount, window = fb.compare(agents, env, 20_000, runs=20, seed=0)["regret"]
    assert discount < 1.3 * window


@pytest.mark.parametrize("options", [{"discount": 0.995}, {"window": 300}], ids=str)
def test_forgetting_pays_when_the_means_change(options):
    env = fb.ChangingBandit([[0.7, 0.4, 0.3], [0.3, 0.4, 0.7], [0.3, 0.7, 0.4]], period=2000)
    agents = {"forgets": fb.ThompsonSampling(3, **options), "remembers": fb.ThompsonSampling(3)}
    forgets, remembers = fb.compare(agents, env, 12_000, runs=30, seed=0)["regret"]
    assert forgets < remembers / 2


@pytest.mark.parametrize("model", [fb.Bernoulli(), fb.Bounded(-0.1, 1.3)], ids=repr)
@pytest.mark.parametrize(("n_arms", "discount"), [(20, 0.8), (20, 0.95), (100, 0.99)])
def test_indices_that_round_to_the_top_of_the_range_all_tie(model, n_arms, discount):
    agent, rng = fb.KLUCB(n_arms, model, discount=discount, seed=0), np.random.default_rng(0)
    means = rng.random(n_arms)
    for _ in range(1200):
        expected = agent.probabilities()
        arm, probability = agent.decide()
        assert probability == pytest.approx(expected[arm])
        agent.update(
            arm, model.high if model != fb.Bernoulli() and arm < 3 else rng.random() < means[arm]
        )


@pytest.mark.parametrize("reward", [1, 0.3])
def test_equal_rewards_stay_tied_under_a_discount(reward):
    agent = fb.Greedy(4, discount=0.99)
    for step in range(2000):
        agent.update(step % 4, reward)
        if step == 1000:
            agent.add_arm(4)
            agent.remove_arm(4)
        assert step < 3 or (agent.means == reward).all()
