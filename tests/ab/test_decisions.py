"""Dropping arms, stopping, guardrails and forecasts."""

import numpy as np
import pytest

import fastbandit as fb
from tests.ab.traffic import assert_rare, assert_same, counts, daily_test, join, kinds, pick, visits


def test_a_test_that_is_run_day_by_day_with_returning_users():
    rng, rates = np.random.default_rng(0), np.array([0.3, 0.36, 0.1, 0.2])
    test, live, days, dropped = daily_test(4, window=1.5, name="run"), None, [], {}
    for day in range(16):
        new = np.arange(day * 800, (day + 1) * 800)
        users = np.r_[new, rng.integers(new[-1], size=300)]
        arms = test.assign_many(users, live)
        bought = (rng.random(1100) < rates[arms]) & (np.arange(1100) < 800)
        time = day + np.r_[rng.random(800) * 0.9, np.full(300, 0.95)]
        days.append({"user": users, "arm": arms, "time": time, "y": bought})
        report = test.analyze(join(*days), now=day + 1)
        assert report.problems == []
        assert dropped.items() <= report.dropped_at.items()
        live, dropped = report.live, report.dropped_at
    assert report.winner == 1
    assert dropped[2] < dropped[0] == report.decided_at
    assert report.table["units"].sum() == 14 * 800
    assert (report.table["lift_low"] <= rates - 0.3).all()
    assert (report.table["lift_high"] >= rates - 0.3).all()


def test_decisions_do_not_depend_on_when_you_look():
    table, test = visits(1, [0.1, 0.14, 0.05], 14), daily_test(3, window=0.5)
    final = test.analyze(table, now=20)
    assert final.winner == 1
    for now in np.arange(0.3, 14, 0.7):
        report = test.analyze(table, now=now)
        assert_same(report, test.analyze(pick(table, table["time"] <= now), now=now))
        assert report.dropped_at == {a: t for a, t in final.dropped_at.items() if t + 0.5 <= now}


def test_a_verdict_stands_when_the_effect_reverses_and_the_report_says_so():
    days = [(arm, day, 1000, 100 + 100 * (arm == (day < 2))) for day in range(9) for arm in (0, 1)]
    report = daily_test().analyze(counts(*days))
    assert report.winner == 1
    assert "later units favour 0 over 1" in str(report)


def test_epsilon_ends_a_test_of_equal_arms_and_never_excuses_a_larger_gap():
    assert daily_test(3, epsilon=0.03).analyze(visits(0, [0.1] * 3, 20)).done
    test = daily_test(epsilon=0.02, delta=0.2)
    assert_rare([test.analyze(visits(s, [0.1, 0.121], 6)).winner == 0 for s in range(60)], 0.2)


def test_minimizing_mirrors_maximizing():
    table = visits(0, [0.1, 0.2, 0.3])
    assert daily_test(3).analyze(table).winner == 2
    report = daily_test(3, direction="minimize", control=1).analyze(table)
    assert report.winner == 0
    assert report.table["lift_high"][0] < 0 == report.table["lift"][1] < report.table["lift_low"][2]


def guarded(seed, rates, crashes, days=20):
    table = visits(seed, rates, days)
    chance = np.take(crashes, table["arm"])
    return table | {"crash": np.random.default_rng([seed, 1]).random(len(chance)) < chance}


@pytest.mark.parametrize("control_rate", [0.1, 0.4])
def test_a_harmful_arm_neither_wins_nor_drops_the_others(control_rate):
    """Arm 1 is plainly best at once, and its harm shows only later."""
    table = guarded(0, [control_rate, 0.8, 0.3], [0.02, 0.05, 0.02])
    report = daily_test(3, guardrails=fb.Guardrail("crash", margin=0.015)).analyze(table)
    assert report.winner == (2 if control_rate < 0.3 else 0)
    assert kinds(report) == ["guardrail"]
    assert report.guardrails["crash"]["lift_low"][1] > 0


def test_a_margin_makes_the_winner_wait():
    table = guarded(0, [0.1, 0.3], [0.02, 0.02])
    test = daily_test(guardrails=[fb.Guardrail("crash", margin=0.01)])
    assert "cannot win until it is shown to be within 0.01" in str(test.analyze(table, now=2))
    report = test.analyze(table)
    assert (report.winner, report.problems) == (1, [])
    assert report.decided_at > daily_test(guardrails=["crash"]).analyze(table).decided_at == 1


def test_an_arm_just_outside_the_margin_seldom_wins():
    test = daily_test(delta=0.2, guardrails=[fb.Guardrail("crash", margin=0.02)])
    tables = (guarded(seed, [0.1, 0.5], [0.05, 0.0701], 8) for seed in range(60))
    assert_rare([test.analyze(table).winner == 1 for table in tables], 0.2)


def test_without_a_margin_harm_that_shows_later_withholds_the_verdict():
    table = guarded(0, [0.1, 0.3], [0.02, 0.032])
    assert daily_test(guardrails=["crash"]).analyze(table, now=1).winner == 1
    report = daily_test(guardrails=["crash"]).analyze(table)
    assert (report.winner, kinds(report)) == (None, ["guardrail"])
    assert daily_test(guardrails={"crash": "maximize"}).analyze(table).winner == 1


def test_the_forecast_is_near_what_steady_traffic_takes():
    table = counts(*[(arm, day, 1000, 100 + 10 * arm) for day in range(40) for arm in (0, 1)])
    early, end = daily_test().analyze(table, now=8), daily_test().analyze(table).decided_at
    assert early.more_units == pytest.approx((end - 8) * 2000, rel=0.25)
    equal = daily_test().analyze(counts((0, 0, 1000, 100), (1, 0, 1000, 101)), now=1)
    assert equal.more_units is None
    assert "too close for a forecast" in str(equal)
