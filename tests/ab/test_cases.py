"""Tables on which a plain comparison of means names the wrong winner."""

import numpy as np
import pytest
from scipy import stats

import fastbandit as fb
from tests.ab.traffic import assert_rare, assert_same, counts, daily_test, join, kinds, pick, visits

AB = ["A", "B"]
RAMPED = counts(("A", 0, 9000, 450), ("B", 0, 1000, 40), ("A", 1, 5000, 600), ("B", 1, 5000, 550))


@pytest.mark.parametrize("shares", [{0: [9, 1], 1: [1, 1]}, "unknown", None])
def test_a_ramp_does_not_make_the_worse_arm_win(shares):
    report = daily_test(AB, shares=shares).analyze(RAMPED, now=2)
    assert report.winner != "B"
    assert report.table["lift"][1] == pytest.approx(-0.01)
    assert report.table["mean"] == pytest.approx([1050 / 14_000, 590 / 6000])
    assert kinds(report) == ([] if shares else ["sample ratio"])
    assert "trust the lifts" in str(report)


def test_lost_rows_withhold_the_verdict_and_planned_shares_do_not():
    table = counts(("A", 0, 10_000, 1000), ("B", 0, 8000, 1000))
    report = daily_test(AB).analyze(table, time=None)
    assert (report.done, report.winner, report.live) == (False, None, AB)
    assert kinds(report) == ["sample ratio"]
    assert "10,000 units and arm 'B' had 8,000, where 9,000 and 9,000" in str(report.problems[0])
    assert daily_test(AB, shares={"B": 8, "A": 10}).analyze(table, time=None).winner == "B"


@pytest.mark.parametrize("short", [850, 860, 870, 880])
def test_one_look_checks_the_sample_ratio_by_chi_squared(short):
    sizes = [1000, short, 1030]
    table = counts(*[(arm, 0, n, 100) for arm, n in enumerate(sizes)])
    report = daily_test(3).analyze(table, time=None)
    assert bool(report.problems) == (stats.chisquare(sizes).pvalue < 0.001)


def test_lost_buyers_that_show_only_after_the_verdict_withhold_it():
    table = counts(
        *[
            (a, day, *c)
            for day in range(40)
            for a, c in zip(AB, [(940, 40), (1000, 100)], strict=True)
        ]
    )
    assert daily_test(AB).analyze(table, now=2).winner == "B"
    report = daily_test(AB).analyze(table)
    assert (report.winner, report.live, kinds(report)) == (None, AB, ["sample ratio"])


@pytest.mark.parametrize("holdback", [0, 0.1])
def test_shipping_the_winner_is_no_mismatch(holdback):
    table = visits(0, [0.1, 0.2], 20, shares=lambda time: np.where(time < 5.6, 0.5, 1 - holdback))
    report = daily_test().analyze(table)
    assert (report.winner, kinds(report)) == (1, [])
    assert report.history["time"].max() <= 5


def test_an_arm_without_rows_is_a_mismatch():
    report = daily_test(3).analyze(visits(0, [0.1, 0.5]))
    assert (report.winner, kinds(report)) == (None, ["sample ratio"])


def test_repeated_rows_count_once():
    winners = []
    for seed in range(60):
        table = visits(seed, [0.3, 0.3], 1, 400)
        report = daily_test().analyze(pick(table, np.repeat(np.arange(400), 20)), time=None)
        assert_same(report, daily_test().analyze(table, time=None))
        winners.append(report.done)
    assert_rare(winners, 0.05)


def test_late_buyers_are_waited_for():
    table = counts(("A", 0, 2000, 60), ("B", 0, 2000, 160))
    late = pick(table, np.r_[1000:1140, 3000:3040]) | {"time": np.full(180, 2), "y": np.ones(180)}
    test = daily_test(AB, window=2)
    reports = [test.analyze(join(table, late), now=day) for day in range(6)]
    assert not any(report.done for report in reports)
    assert [report.table["units"].sum() for report in reports] == [0, 0, 0, 4000, 4000, 4000]
    assert reports[-1].table["mean"].tolist() == [0.1, 0.1]
    with pytest.raises(ValueError, match="give ABTest a window"):
        daily_test(AB).analyze(join(table, late))


@pytest.mark.parametrize(("direction", "winner"), [("maximize", "B"), ("minimize", "A")])
def test_a_ratio_is_of_sums_not_a_mean_of_ratios(direction, winner):
    table = {"arm": list("AABB") * 500, "y": [5, 9, 1, 18] * 500, "views": [10, 90] * 1000}
    settings = {"denominator": "views", "direction": direction}
    report = daily_test(AB, model=fb.Bounded(0, 100), **settings).analyze(
        table, unit=None, time=None
    )
    assert report.winner == winner
    assert report.table["mean"] == pytest.approx([0.14, 0.19])
    with pytest.raises(ValueError, match=r"from 1 to 18.*model=Bounded"):
        daily_test(AB, **settings).analyze(table, unit=None, time=None)
    with pytest.raises(ValueError, match=r"'views'.*denominator_model=Bounded"):
        daily_test(AB, model=fb.Bounded(0, 20), **settings).analyze(table, unit=None, time=None)


def rare_orders(seed, rate):
    """Arm 0 earns 5. Arm 1 earns 3.5, and has orders of 1,000 at this rate."""
    table = visits(seed, [0.1, 0.07], 15, 4000)
    large = (np.random.default_rng([seed, 1]).random(60_000) < rate) & (table["arm"] == 1)
    return table | {"y": 50 * table["y"] + 1000 * large}


@pytest.mark.parametrize("sign", [1, -1])
def test_no_winner_while_clipping_reverses_the_order(sign):
    model = fb.Bounded(*sorted([0, 200 * sign]), clip=True)
    test = daily_test(model=model, direction="maximize" if sign > 0 else "minimize")
    for seed in range(10):
        table = rare_orders(seed, 0.002)
        report = test.analyze(table | {"y": sign * table["y"]}, now=15)
        assert (report.winner, report.live, kinds(report)) == (None, [0, 1], ["clipping"])
        assert f"for {(table['y'] > 200).sum()} units (0." in str(report.problems[0])
    table = rare_orders(0, 0.0002)
    report = test.analyze(table | {"y": sign * table["y"]}, now=15)
    assert (report.winner, kinds(report), report.problems[0].withholds) == (0, ["clipping"], False)


def test_large_orders_after_the_verdict_withhold_it():
    table, test = rare_orders(0, 0), daily_test(model=fb.Bounded(0, 200, clip=True))
    table["y"][(table["time"] > 10) & (table["arm"] == 1) & (table["user"] % 200 == 0)] = 2000
    assert test.analyze(table, now=10).winner == 0
    assert test.analyze(table, now=15).winner is None


def test_a_file_sorted_by_arm_and_reward():
    table = visits(0, [0.1, 0.15], 1, 6000)
    ordered = pick(table, np.lexsort([table["y"], table["arm"]]))
    report = daily_test().analyze(ordered, unit=None, time=None)
    assert report.winner == 1
    assert_same(report, daily_test().analyze(table, unit=None, time=None))


def test_arms_that_ran_on_different_days_are_not_compared():
    table = counts(*[(day % 2, day, 1000, 100 + 200 * (day % 2)) for day in range(10)])
    report = daily_test(shares="unknown").analyze(table, now=10)
    assert not report.done
    assert "10,000 units came in periods that lack a live arm" in str(report)


@pytest.mark.parametrize(
    ("n", "delay", "winner"), [(5, 0.5, 1), (1500, 0.5, None), (1500, 0, None), (1500, 2, 1)]
)
def test_units_in_several_arms_withhold_the_verdict_only_if_they_could_reverse_it(n, delay, winner):
    table = visits(0, [0.1, 0.15])
    again = pick(table, np.arange(n))
    again |= {"arm": 1 - again["arm"], "time": again["time"] + delay, "y": np.zeros(n)}
    report = daily_test(window=1).analyze(join(table, again), now=20)
    assert (report.winner, kinds(report)) == (winner, ["several arms"])
    moved = (again["arm"] == 1) & (again["time"] >= report.dropped_at.get(0, np.inf))
    assert str(report.problems[0]).startswith(f"{n - moved.sum():,} units saw several arms")
    assert report.table["units"].sum() == 10_000 - (0 if delay else n)


def test_amounts_need_a_model_since_the_arm_with_more_buyers_may_earn_less():
    events = {"arm": ["A", "B"] * 3000, "revenue": [5, 50] * 600 + [5, 0] * 600 + [0, 0] * 1800}

    def winner(*model):
        test = fb.ABTest(["A", "B"], "revenue", *model)
        return test.analyze(events, unit=None, time=None).winner

    with pytest.raises(ValueError, match=r"'revenue' holds amounts, such as 50: give model="):
        winner()
    assert (winner(fb.Bernoulli()), winner(fb.Bounded(0, 50))) == ("A", "B")
