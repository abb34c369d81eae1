"""Offline intervals on rare clicks, adaptive logs and logs with gaps."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import fastbandit as fb
from tests.offline import cases
from tests.stats import LEVEL


def covers(table, truth):
    return (table["low"] <= truth) & (truth <= table["high"])


def assert_coverage(hits):
    assert (stats.binom.cdf(np.sum(hits, axis=0), len(hits), 0.95) > LEVEL).all()


def only(arm, arms):
    agent = fb.Greedy(arms, fb.Bounded(0, 1))
    agent.update_many(agent.arms * 50, [label == arm for label in agent.arms] * 50)
    return agent


@pytest.mark.parametrize("n_arms", [1, 2, 80])
def test_100_matching_rows_without_a_click(n_arms):
    log = {"arms": np.arange(100 * n_arms) % n_arms, "rewards": np.zeros(100 * n_arms)}
    for estimate in fb.evaluate, fb.replay:
        table = estimate(only(0, n_arms), **log, probabilities=1 / n_arms, seed=0)
        assert_allclose(table["low"], 0)
        assert_allclose(table["high"], 1 - 0.025**0.01, rtol=0.03)


@pytest.mark.parametrize(("model", "high"), [(fb.Bounded(0, 200), 7.24), (fb.Gaussian(), np.inf)])
def test_a_log_of_zeros_takes_its_range_from_the_model(model, high):
    table = fb.evaluate(fb.Uniform(1, model), arms=[0] * 100, rewards=[0] * 100, probabilities=1)
    assert_allclose(table["high"], high, rtol=0.01)


@pytest.mark.parametrize("level", [0.8, 0.95, 0.99])
@pytest.mark.parametrize("clicks", [1, 5, 100, 199])
def test_equal_weights_give_the_clopper_pearson_interval(clicks, level):
    log = {"arms": [0] * 200, "rewards": np.arange(200) < clicks, "probabilities": 1}
    table, exact = (
        fb.evaluate([1], **log, level=level),
        stats.binomtest(clicks, 200).proportion_ci(level),
    )
    error = 0.015 * (exact.high - exact.low)  # The quantile comes from three moments only.
    assert_allclose(table["low"][:2], exact.low, atol=error)
    assert_allclose(table["high"][:2], exact.high, atol=error)


def test_the_bounds_are_quantiles_of_the_bootstrap_with_an_extra_row():
    rng = np.random.default_rng(0)
    _, log, _ = cases.fixed(rng, (0.1, 0.3, 0.2), 400, shares=(0.6, 0.3, 0.1))
    table, weights = fb.evaluate([1 / 3] * 3, **log), 1 / 3 / log["probabilities"]
    draws = rng.exponential(size=(10_000, 401)) * np.append(weights, weights.max())
    for end, extra, tail in ("low", 0, 0.025), ("high", 1, 0.975):
        means = draws @ np.append(log["rewards"], extra) / draws.sum(axis=1)
        assert stats.binomtest(int((means < table[end][1]).sum()), 10_000, tail).pvalue > LEVEL


@pytest.mark.parametrize(
    "name",
    [
        name
        for name in cases.CASES
        if any(word in name for word in ("0.5%", "orders", "Sharp", "slates"))
    ],
)
def test_coverage_on_fixed_logs(name):
    rng, hits = np.random.default_rng(1), []
    for _ in range(150):
        policy, log, truth = cases.CASES[name](rng)
        hits.append(covers(fb.evaluate(policy, **log, seed=rng), truth))
    assert_coverage(hits)


def test_replay_covers_on_rare_clicks():
    rng, agent = np.random.default_rng(2), fb.ThompsonSampling(80)
    logs = (cases.fixed(rng, [0.005] * 80, 10_000)[1] for _ in range(100))
    assert_coverage([covers(fb.replay(agent, **log, seed=rng), 0.005) for log in logs])


def test_coverage_on_logs_of_thompson_sampling():
    rng, hits = np.random.default_rng(3), []
    for _ in range(60):
        log = cases.adaptive(rng, cases.THREE)[1]
        hits.append([
            covered
            for estimate in (fb.evaluate, fb.replay)
            for agent, truth in [(fb.Uniform(3), 0.1), (only(0, 3), 0.05)]
            for covered in covers(estimate(agent, **log, seed=rng), truth)
        ])  # fmt: skip
    assert_coverage(hits)


@pytest.mark.parametrize("rewards", [cases.clicks, cases.normal, cases.lognormal])
def test_a_fixed_log_gets_nearly_the_width_of_the_central_limit_theorem(rewards):
    rng, ratios = np.random.default_rng(4), []
    for _ in range(20):
        agent, log, _ = cases.fixed(rng, cases.THREE, 3000, None, (0.6, 0.3, 0.1), rewards)
        tables = fb.evaluate(agent, **log), fb.replay(agent, **log, seed=rng)
        ratios.append(
            np.concatenate([(t["high"] - t["low"]) / t["standard error"] for t in tables])
        )
    assert (np.median(ratios, axis=0) < 1.5 * 2 * 1.96).all()


@pytest.mark.parametrize("odd", [1e-2, 1e-4, 1e-15])
def test_one_small_probability_does_not_waste_a_replay(odd):
    agent, log, _ = cases.fixed(np.random.default_rng(5), (0.3, 0.5), 10_001, None)
    before = fb.replay(agent, **log, seed=0)
    log["probabilities"][5000] = odd
    after = fb.replay(agent, **log, seed=0)
    assert after["effective size"] > 4800
    assert abs(after["estimate"] - before["estimate"]) < before["standard error"]
    assert after["high"] - after["low"] < 1.2 * (before["high"] - before["low"])


def half_offered(rng, n=4000):
    both = rng.random(n) < 0.5
    arms = np.where(both & (rng.random(n) < 0.5), "B", "A")
    log = {"arm": arms, "reward": np.where(arms == "B", 1, 0.2), "probability": 1 - both / 2}
    return log | {"offer": [["A", "B"] if flag else ["A"] for flag in both]}


@pytest.mark.parametrize("estimate", [fb.evaluate, fb.replay])
@pytest.mark.parametrize(
    ("agent", "truth"),
    [(only("B", ["A", "B"]), 0.6), (fb.Uniform(["A", "B"], fb.Bounded(0, 1)), 0.4)],
)
def test_an_arm_that_is_on_offer_in_half_the_rows(estimate, agent, truth):
    log = half_offered(np.random.default_rng(6))
    told = estimate(agent, log, available="offer", seed=0)
    assert (np.abs(told["estimate"] - truth) < 4 * told["standard error"]).all()
    assert (told["high"] - told["low"] < 0.07).all()
    untold = estimate(agent, log, seed=0)
    assert covers(untold, truth).all()
    assert "available=" in repr(untold)


@pytest.mark.parametrize("estimate", [fb.evaluate, fb.replay])
def test_an_arm_that_the_log_never_shows_may_pay_anything(estimate):
    log = {"arms": [0] * 200, "probabilities": 1 - 1e-9}
    for rewards, given, ends in [
        ([0, 1] * 100, None, (0, 1)),
        ([2, 3] * 100, (1, 9), (1, 9)),
        ([2, 3] * 100, None, (-np.inf, np.inf)),
    ]:
        table = estimate(only(1, 2), **log, rewards=rewards, reward_range=given, seed=0)
        assert np.isfinite(table["estimate"]).all()
        assert (table["low"] <= ends[0]).all()
        assert (table["high"] == ends[1]).all()


@pytest.mark.parametrize("least", [1e-15, 1e-100])
@pytest.mark.parametrize("unit", [1, 1e-100, 1e100])
def test_extreme_weights_and_rewards_give_a_wide_interval(least, unit):
    log = {"arms": [1] + [0] * 99, "rewards": np.arange(100) % 2 * unit}
    table = fb.evaluate([0.5, 0.5], **log, probabilities=[least] + [1] * 99)
    assert (table["low"] <= 0.25 * unit).all()
    assert (table["high"] >= 0.75 * unit).all()


def test_an_avoided_arm_on_another_scale_does_not_widen_the_interval():
    policy, log, _ = cases.fixed(np.random.default_rng(10), (0, 1000), 1000, rewards=cases.normal)
    table = fb.evaluate(policy, **log)
    assert (table["high"] - table["low"] < 1.5 * 2 * 1.96 * table["standard error"]).all()


def test_the_intervals_follow_the_rewards_units():
    agent, log, _ = cases.fixed(np.random.default_rng(7), (1, 2), 500, rewards=cases.lognormal)
    one, other = (
        fb.evaluate(agent, **log),
        fb.evaluate(agent, **log | {"rewards": -1e6 * log["rewards"]}),
    )
    assert_allclose(other["low"], -1e6 * one["high"], rtol=1e-6)


def test_a_log_shaped_like_the_open_bandit_sample():
    """It has 10,000 slots in three positions, 80 items, and 0.4% clicks."""
    rng, hits = np.random.default_rng(8), []
    means, shares = rng.gamma(4, 0.001, (3, 80)), rng.dirichlet(np.full(80, 0.5), 3)
    for run in range(100):
        slots, arms = rng.integers(3, size=10_000), rng.integers(80, size=10_000)
        rewards = cases.clicks(rng, means[slots, arms])
        log = {"arms": arms, "rewards": rewards, "probabilities": 1 / 80, "positions": slots + 1}
        single = fb.evaluate(np.eye(80)[run % 80], **log)
        other = fb.evaluate(dict(enumerate(shares, 1)), **log)
        assert (single["high"] - single["low"] > 0.01).all()
        assert other["estimate"][0] == pytest.approx(np.mean(80 * shares[slots, arms] * rewards))
        truths = means[:, run % 80].mean(), (means * shares).sum() / 3
        hits.append(np.concatenate(list(map(covers, (single, other), truths))))
    assert_coverage(hits)


def test_slots_that_move_together_count_as_one():
    rewards = np.random.default_rng(9).random(500) < 0.5
    once = fb.evaluate([1], arms=[0] * 500, rewards=rewards, probabilities=1)
    log = {"arms": [0] * 2000, "probabilities": 1}
    by_slate = {"rewards": np.repeat(rewards, 4), "positions": np.tile(range(4), 500)}
    by_slot = {"rewards": np.tile(rewards, 4), "positions": np.repeat(range(4), 500)}
    for given in by_slate, by_slot | {"slates": np.tile(range(500), 4)}:
        assert_allclose(fb.evaluate([1], **log, **given)["high"], once["high"], atol=0.002)
