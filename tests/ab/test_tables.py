"""Reading a table: units, windows, times and libraries."""

import datetime as dt
import math
from collections import defaultdict
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fastbandit as fb
from tests.ab.traffic import assert_same, daily_test, orders, pick, visits

MONEY = fb.Bounded(0, 60, clip=True)
ROWS = st.lists(
    st.fixed_dictionaries(
        {
            "user": st.integers(0, 25),
            "arm": st.sampled_from("ab"),
            "time": st.integers(-4, 9),
            "y": st.none() | st.floats(-5, 40),
        }
    ),
    min_size=1,
    max_size=60,
)


def columns_of(rows):
    return {key: [row[key] for row in rows] for key in rows[0]}


LIBRARIES = {
    "dict": lambda columns: columns,
    "pandas": pd.DataFrame,
    "pandas with Arrow types": lambda c: pa.table(c).to_pandas(types_mapper=pd.ArrowDtype),
    "pandas with categories": lambda c: pd.DataFrame(c).astype(
        {"arm": "category", "user": "category"}
    ),
    "Polars": pl.DataFrame,
    "Polars with categories": lambda c: pl.DataFrame(c).cast({"arm": pl.Categorical}),
    "Arrow": pa.table,
    "Arrow in chunks": lambda c: pa.concat_tables([pa.table(c)[:1], pa.table(c)[1:]]),
    "Arrow with a dictionary": lambda c: pa.record_batch(
        c | {"arm": pa.array(c["arm"]).dictionary_encode()}
    ),
}


def plain_reading(rows, window, period, now, total):
    """Each arm's count and mean, and the lift of b, by loops over the rows."""
    by_user, cells = defaultdict(list), defaultdict(lambda: {"a": [], "b": []})
    for row in rows:
        if row["time"] <= now:
            by_user[row["user"]].append(row)
    for own in by_user.values():
        first = min(row["time"] for row in own)
        arms = {row["arm"] for row in own if row["time"] == first}
        if len(arms) == 1 and (first // period + 1) * period + window <= now:
            values = [row["y"] or 0 for row in own if row["time"] - first <= window]
            cells[first // period][arms.pop()].append(total(values))
    pooled = [[x for cell in cells.values() for x in cell[arm]] for arm in "ab"]
    shared = [cell for cell in cells.values() if cell["a"] and cell["b"]]
    weights = [min(map(len, cell.values())) for cell in shared]
    lifts = [np.mean(cell["b"]) - np.mean(cell["a"]) for cell in shared]
    lift = np.average(lifts, weights=weights) if shared else np.nan
    return [*map(len, pooled), *(np.mean(x) if x else np.nan for x in pooled), lift]


@settings(max_examples=100, deadline=None, derandomize=True)
@given(ROWS, st.integers(0, 4), st.integers(1, 4), st.integers(-5, 16), st.booleans())
def test_the_table_is_that_of_a_plain_reading(rows, window, period, now, money):
    test = daily_test(
        ["a", "b"], model=MONEY if money else fb.Bernoulli(), window=window, period=period
    )
    total = (lambda x: min(max(math.fsum(x), 0), 60)) if money else (lambda x: max(x) > 0)
    report = test.analyze(rows, now=now)
    found = [*report.table["units"], *report.table["mean"], report.table["lift"][1]]
    assert found == pytest.approx(plain_reading(rows, window, period, now, total), nan_ok=True)
    assert "winner" in str(report)


@settings(max_examples=100, deadline=None, derandomize=True)
@given(ROWS, st.randoms(), st.sampled_from(list(LIBRARIES)), st.sampled_from([int, str]))
def test_row_order_and_library_make_no_difference(rows, random, library, spell):
    test = daily_test(["a", "b"], model=MONEY, window=3, period=2)
    shuffled = [row | {"user": spell(row["user"] << 40)} for row in random.sample(rows, len(rows))]
    report = test.analyze(LIBRARIES[library](columns_of(shuffled)), now=20)
    assert_same(report, test.analyze(rows, now=20))


@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.parametrize("more", [{}, {"covariate": "x"}, {"denominator": "x"}])
def test_nor_on_a_table_large_enough_for_a_verdict(library, more):
    table = orders(0, [0.1, 0.2], 6, 700)
    table["arm"] = np.array(["a", "b"])[table["arm"]]
    test = daily_test(["a", "b"], model=MONEY, window=2, **more)
    shuffled = pick(table, np.random.default_rng(0).permutation(len(table["y"])))
    shuffled["user"] = np.char.add("u", shuffled["user"].astype(str))
    report = test.analyze(LIBRARIES[library](shuffled), now=10)
    assert_same(report, test.analyze(table, now=10))
    assert np.isfinite(report.table["lift_low"]).all()


@pytest.mark.parametrize("library", LIBRARIES)
def test_later_rows_may_lack_an_arm_but_no_row_may_lack_a_unit(library):
    table = {
        "user": ["u", "v", "u"],
        "arm": ["a", "b", None],
        "time": [0, 0, 1],
        "y": [None, None, 2],
    }
    test, convert = daily_test(["a", "b"], model=MONEY, window=1), LIBRARIES[library]
    assert test.analyze(convert(table), now=5).table["mean"].tolist() == [2, 0]
    with pytest.raises(ValueError, match="arm must not be missing"):
        test.analyze(convert(table | {"time": [1, 0, 0]}))
    for key, values in [("user", ["u", None, "u"]), ("user", [1, None, 1]), ("time", [0, None, 1])]:
        with pytest.raises(ValueError, match=f"'{key}' has a missing value in row 1"):
            test.analyze(convert(table | {key: values}))


def test_mixed_spellings_of_an_id_and_decimal_amounts():
    table = {"user": [17, "17", 4], "arm": [0, 0, 1], "y": [Decimal("1.5"), Decimal(2), None]}
    report = daily_test(model=MONEY).analyze(table, time=None)
    assert (report.table["units"].tolist(), report.table["mean"].tolist()) == ([1, 1], [3.5, 0])


TABLE = orders(0, [0.1, 0.2], 8, 300)
TABLE["time"] = np.floor(TABLE["time"] * 24).astype(int)
TIMES = pd.Series(np.datetime64("2026-03-04", "s") + TABLE["time"].astype("m8[h]"))
ZONED = TIMES.dt.tz_localize("UTC").dt.tz_convert("America/New_York")  # The clocks change.


@pytest.mark.parametrize(
    ("times", "window", "now"),
    [
        (TIMES, "2D", "2026-03-12"),
        (TIMES.astype("M8[ns]").to_numpy(), np.timedelta64(2, "D"), np.datetime64("2026-03-12")),
        (TIMES.astype(str), "48 hours", dt.date(2026, 3, 12)),
        (pl.Series(TIMES.astype(str)), dt.timedelta(2), pd.Timestamp("2026-03-12")),
        (list(TIMES), pd.Timedelta("2D"), "20260312"),
        (ZONED, "2d", "2026-03-12T00:00Z"),
        (ZONED.astype(str), "2D", "2026-03-12 09:00+09:00"),
        ([time.to_pydatetime() for time in ZONED], "2D", "2026-03-12T00:00Z"),
        (pl.Series(ZONED.astype("datetime64[ms, America/New_York]")), "2D", "2026-03-12T00:00Z"),
        (pa.array(ZONED), "2D", "2026-03-12T00:00Z"),
    ],
)
@pytest.mark.parametrize("frame", [dict, pa.table])
def test_times_in_any_form(times, window, now, frame):
    test = fb.ABTest(2, "y", fb.Bernoulli(), window=window)
    report = test.analyze(frame(TABLE | {"time": times}), now=now)
    expected = daily_test(window=48, period=24).analyze(TABLE, now=8 * 24)
    assert_same(report, expected)
    assert report.decided_at == np.datetime64("2026-03-04T00") + expected.decided_at


@pytest.mark.parametrize(
    "library", ["dict", "pandas", "pandas with Arrow types", "Polars", "Arrow"]
)
def test_dates(library):
    table = LIBRARIES[library](TABLE | {"time": TIMES.dt.date.tolist()})
    expected = daily_test(window=2).analyze(TABLE | {"time": TABLE["time"] // 24})
    assert_same(fb.ABTest(2, "y", fb.Bernoulli(), window="2D").analyze(table), expected)


SMALL = {"user": [1, 2], "arm": [0, 1], "time": ["2026-03-01", "2026-03-01"], "y": [1, 0]}


@pytest.mark.parametrize(
    ("columns", "design", "call", "match"),
    [
        ({"time": ["03/04/2026"] * 2}, {}, {}, "ISO 8601"),
        ({"time": ["1701011200"] * 2}, {}, {}, "ISO 8601"),
        ({"time": ["2026-03-01", "2026-03-01T00:00Z"]}, {}, {}, "mixes times with a zone"),
        ({"time": [0, 1]}, {}, {}, "period must be a number"),
        ({"time": [0, 1]}, {"period": 1, "window": "3D"}, {}, "window must be a number"),
        ({"time": [0, np.inf]}, {"period": 1}, {}, "too large"),
        ({"time": np.array([0, 1], "m8[D]")}, {}, {}, "dates, times or numbers"),
        ({}, {"window": 3}, {}, 'needs a unit, as in "3D"'),
        ({}, {}, {"now": "2026-03-02T00:00Z"}, "without a zone, so now must too"),
        ({}, {}, {"now": "2026-03-02", "time": None}, "need a column of times"),
        ({}, {}, {"unit": "visitor"}, "no column 'visitor'.*unit=None"),
        ({}, {"covariate": "x"}, {}, "no column 'x' for covariate="),
        ({"arm": [0, "1"]}, {}, {}, r"holds '1', which is not one of \[0, 1\]"),
        ({"y": [1, np.inf]}, {}, {}, "row 1 of column 'y'"),
        ({"y": ["1", "0"]}, {}, {}, "column 'y' must be a real number"),
        ({"user": pa.array([[1], [2]])}, {}, {}, "'user' must have one value for each row"),
        ({"y": [1]}, {}, {}, "differ in length"),
        ({"user": [2.0**60, 1]}, {}, {}, "too large to tell ids apart"),
        ({"y": [7, 0]}, {"model": fb.Bounded(0, 5)}, {"time": None}, "from 0 to 7.*clip=True"),
        ({"x": [-1, 1]}, {"denominator": "x"}, {"time": None}, "must not be negative"),
        ({"user": [1, 1], "x": [1, 2]}, {"covariate": "x"}, {}, "must agree"),
    ],
)
def test_a_bad_table_gets_a_message_that_names_the_cause(columns, design, call, match):
    with pytest.raises((TypeError, ValueError), match=match):
        fb.ABTest(2, "y", **design).analyze(SMALL | columns, **call)


def test_too_many_periods():
    with pytest.raises(ValueError, match="give a longer period"):
        daily_test(100, period=1e-4).analyze(visits(0, [0.1] * 100, 1, 2000))


@pytest.mark.parametrize("table", [[], pd.DataFrame(SMALL)[:0], pl.DataFrame(SMALL)[:0]])
def test_an_empty_table(table):
    report = fb.ABTest(2, "y", window="1D").analyze(table, now="2026-03-01")
    assert (report.done, report.live, report.table["units"].tolist()) == (False, [0, 1], [0, 0])


def test_a_covariate_is_read_from_the_first_row_alone():
    table, test = orders(0, [0.1, 0.2]), daily_test(window=3, covariate="x")
    leaky = table | {"x": np.where(np.isnan(table["y"]), table["x"], 99)}
    assert_same(test.analyze(leaky), test.analyze(table))
