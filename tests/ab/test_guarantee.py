"""Verdicts and intervals keep their error rates on traffic that drifts."""

import numpy as np
import pytest
from scipy import optimize, special, stats

import fastbandit as fb
from fastbandit.ab import sample_ratio
from fastbandit_core.stopping.bets import tuned_bets
from tests.ab.traffic import assert_rare, daily_test, kinds, visits

THREE = (0.10, 0.11, 0.09)


def between(first, last, factor):
    return lambda time: np.where((first - 1 <= time) & (time < last), factor, 1)


DRIFTS = {
    "a sale": (THREE, between(8, 10, 2), 40),
    "a slow first day": (THREE, between(1, 1, 0.5), 40),
    "five arms and a long sale": ((0.05, 0.0525, 0.05, 0.045, 0.04), between(15, 18, 3), 30),
    "a slow first hour": ((0.5, 0.6, 0.4), lambda time: np.where(time < 0.05, 0.3, 1), 3),
    "evenings and weekends": (THREE, lambda t: (0.1 + t % 1) * (1 + 2 * (t % 7 > 5)), 40),
    "a fading launch": (THREE, lambda time: 0.5 + 6 * np.exp(-time / 3), 40),
}


@pytest.mark.parametrize("name", DRIFTS)
def test_drift_does_not_mislead(name):
    rates, level, days = DRIFTS[name]
    test = daily_test(len(rates))
    tables = (visits(seed, rates, days, 2000, level) for seed in range(20))
    winners = [test.analyze(table, now=days).winner for table in tables]
    assert_rare([winner not in (None, 1) for winner in winners], 0.05)
    assert winners.count(1) >= (10 if len(rates) == 3 else 0)


@pytest.mark.parametrize("enrolled_apart", [True, False])
def test_failures_that_are_reported_a_day_late(enrolled_apart):
    winners = []
    for seed in range(15):
        table = visits(seed, THREE, 60, 2000)
        reports = table | {"time": table["time"] + 1 - table["y"]}
        if enrolled_apart:
            table["y"] = 0 * table["y"]
            reports = {key: np.r_[table[key], reports[key]] for key in table}
        winners.append(daily_test(3, window=1).analyze(reports).winner)
    assert_rare([winner not in (None, 1) for winner in winners], 0.05)
    assert winners.count(1) >= 7


def jumpy(time):
    return 1 + 4 * (np.sin(2.1 * time) > 0.3)


@pytest.mark.parametrize("n_arms", [2, 4])
def test_equal_arms_seldom_get_a_winner_and_the_intervals_cover_at_all_times(n_arms):
    """A large delta makes errors common enough to count."""
    test = daily_test(n_arms, delta=0.4)
    tables = (visits(seed, [0.1] * n_arms, 20, 400, jumpy) for seed in range(120))
    reports = [test.analyze(table, now=20) for table in tables]
    assert_rare([report.done for report in reports], 0.4)
    missed = [(r.history["lift_low"] * r.history["lift_high"] > 0).any() for r in reports]
    assert_rare(missed, 0.4)
    assert any(missed)


def test_a_ramp_in_the_middle_of_a_day_during_a_sale():
    test = daily_test(shares={0: [9, 1], 2.5: [1, 1]}, delta=0.1)
    ramp, sale = (lambda t: np.where(t < 2.5, 0.1, 0.5)), (lambda t: np.where(t < 2.5, 1, 5))
    reports = [test.analyze(visits(s, [0.1, 0.1], 5, 2000, sale, ramp)) for s in range(50)]
    assert_rare([report.done for report in reports], 0.1)
    assert not any(map(kinds, reports))


@pytest.mark.parametrize("covariate", [None, "x"])
def test_ratio_bounds_cover_while_the_ratio_and_the_denominators_move(covariate):
    """Arm 1 doubles the views, and the ratio drifts far from the pilot's. The true lift is 0.02."""
    test = daily_test(model=fb.Bounded(0, 20), denominator="views", delta=0.2, covariate=covariate)
    missed, winners = [], []
    for seed in range(30):
        rng, table = np.random.default_rng([seed, 1]), visits(seed, [0, 0], 10, 2000)
        table["x"] = rng.random(20_000)
        table["views"] = rng.integers(0, 5 + 5 * (table["time"] > 6)) * (1 + table["arm"])
        rate = 0.05 * np.floor(table["time"]) + 0.2 * table["x"] + 0.02 * table["arm"]
        table["y"] = rng.binomial(table["views"], rate)
        report = test.analyze(table, now=10)
        missed.append(
            ((report.history["lift_low"] > 0.02) | (report.history["lift_high"] < 0.02)).any()
        )
        winners.append(report.winner)
        assert report.table["lift_high"][1] - report.table["lift_low"][1] < 0.15
    assert_rare(missed, 0.2)
    assert 0 not in winners


def test_a_covariate_narrows_the_interval_as_theory_says_and_a_useless_one_costs_little():
    rng, table = np.random.default_rng(0), visits(0, [0, 0], 10, 4000)
    table["good"], table["bad"], noise = rng.normal(size=(3, 40_000))
    table["y"] = 0.7 * table["good"] + 0.51**0.5 * noise
    table["good"] = table["good"] * 1e6 + 1e12
    widths = []
    for covariate in (None, "good", "bad"):
        own = daily_test(model=fb.Bounded(-6, 6), covariate=covariate).analyze(table, now=10).table
        widths.append(own["lift_high"][1] - own["lift_low"][1])
        assert own["lift"][1] == pytest.approx(
            (own["lift_high"] + own["lift_low"])[1] / 2, abs=0.004
        )
    assert np.square(widths[1:]) / widths[0] ** 2 == pytest.approx([0.51, 1], rel=0.1)


@pytest.mark.parametrize("scale", [0, 0.003, 0.2, 50])
def test_the_tuned_bounds_are_the_roots_in_the_manual(scale):
    rng, k = np.random.default_rng(0), np.arange(16)
    first, second = rng.uniform(-0.3, 0.5, 400), rng.uniform(-0.4, 0.3, 900)
    sizes, usual = 0.9 / 2**k, (k + 3) * (2 / 3) ** k
    normal = sizes * stats.norm.pdf(sizes, scale=max(scale, sizes[-1]))
    weights = 0.1 * usual / usual.sum() + 0.9 * normal / normal.sum()
    logs = np.log1p(np.outer(sizes, np.r_[first, -second * 4 / 9])).sum(axis=1)
    root = optimize.brentq(
        lambda x: special.logsumexp(logs - sizes * x * 400, b=weights) + np.log(0.01), -1, 1
    )
    bets = tuned_bets(scale)
    bets.add_period([first, second])
    assert bets.interval(0, 1, 0.01)[0] == pytest.approx(root)


def test_the_sample_ratio_check_keeps_its_false_alarm_rate_at_every_look(monkeypatch):
    monkeypatch.setattr(sample_ratio, "FALSE_ALARMS", 0.2)
    rng = np.random.default_rng(0)
    shares = np.repeat([[0.8, 0.1, 0.1], [0.2, 0.3, 0.5]], 100, axis=0)
    alarms = [sample_ratio.first_alarms(rng.multinomial(50, shares), shares) for _ in range(300)]
    raised = [alarm.min() < 200 for alarm in alarms]
    assert_rare(raised, 0.2)
    assert any(raised)
