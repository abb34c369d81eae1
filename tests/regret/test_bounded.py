"""Under Bounded, the agents that use a posterior heed the variance of the rewards."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fastbandit as fb
from tests.regret.reference import chances_best, posterior, taught

MODEL = fb.Bounded(0, 1000)


def play(agent, pay, rounds, batch=100):
    for _ in range(rounds // batch):
        arms = agent.select_many(batch)
        agent.update_many(arms, pay(arms))
    return agent.counts


@pytest.mark.parametrize("cls", [fb.ThompsonSampling, fb.BayesUCB])
def test_small_rewards_in_a_wide_range(cls):
    means, rng = np.linspace(0.9, 1.5, 4), np.random.default_rng(0)
    counts = play(cls(4, MODEL, seed=0), lambda arms: rng.exponential(means[arms]), 100_000)
    assert counts @ (1.5 - means) < 0.55 * 100_000 * np.mean(1.5 - means)


def test_an_arm_with_rare_large_orders_is_not_starved():
    """Arm 0 always pays 1. Arm 1 pays 2 on average, through one order in 500."""
    rng = np.random.default_rng(0)

    def pay(arms):
        return np.where(arms == 0, 1, 1000 * (rng.random(len(arms)) < 0.002))

    runs = [play(fb.ThompsonSampling(2, MODEL, seed=s), pay, 50_000, 250) for s in range(40)]
    assert sum(counts[1] < counts[0] for counts in runs) <= 2


def test_totals_merges_and_windows_give_the_same_posterior():
    rng = np.random.default_rng(0)
    data = [rng.exponential(mean, 3000) for mean in (1.0, 1.3, 1.2)]
    expected = chances_best([posterior(MODEL, x) for x in data])
    totalled, merged = fb.ThompsonSampling(3, MODEL), fb.ThompsonSampling(3, MODEL)
    totalled.update_totals(range(3), [3000] * 3, np.sum(data, 1), np.var(data, 1, ddof=1))
    for half in np.hsplit(np.array(data), 2):
        merged.merge(taught(fb.ThompsonSampling, MODEL, half))
    windowed = fb.ThompsonSampling(3, MODEL, window=9000)
    windowed.update_many(np.arange(900) % 3, rng.uniform(0, 1000, 900))
    windowed.update_many(np.arange(9000) % 3, np.ravel(data, order="F"))
    for agent in (totalled, merged, windowed):
        assert_allclose(agent.probabilities(), expected, atol=1e-6)


def test_totals_without_variances_assume_the_largest():
    bounded, coins = fb.ThompsonSampling(2, MODEL), fb.ThompsonSampling(2)
    bounded.update_totals([0, 1], [100, 200], [20_000, 50_000])
    coins.update_totals([0, 1], [100, 200], [20, 50])
    assert_allclose(bounded.probabilities(), coins.probabilities(), atol=1e-8)
