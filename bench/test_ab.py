"""ABTest.analyze on 10 million rows beside a pandas group-by on the user, and assignment.

A target below 1 is a ceiling: 0.333x means that we may take three times as long.
"""

import tracemalloc
from functools import lru_cache

import numpy as np
import pandas as pd
import pytest

import fastbandit as fb

ROWS, USERS, DAY = 10_000_000, 2_000_000, 86_400
TEST = fb.ABTest(["old", "new"], "revenue", fb.Bounded(0, 200, clip=True), window="3D")
IDS = {
    "consecutive ids": lambda: pd.Series(np.arange(USERS)),
    "64-bit ids": lambda: pd.Series(np.random.default_rng(1).integers(2**62, size=USERS)),
    "string ids": lambda: "user-" + pd.Series(np.arange(USERS)).astype(str),
}


@lru_cache(1)
def events(ids):
    """Five rows for each user on average, over 30 days, in order of time; a tenth are orders."""
    rng = np.random.default_rng(0)
    users = rng.integers(USERS, size=ROWS)
    seconds = rng.integers(30 * DAY, size=USERS)[users] + rng.integers(4 * DAY, size=ROWS)
    order = seconds.argsort()
    users, seconds = users[order], seconds[order]
    return pd.DataFrame(
        {
            "user": IDS[ids]().array.take(users),
            "arm": pd.Series(TEST.arms).array.take(users % 2),
            "time": np.datetime64("2026-03-01", "us") + seconds.astype("m8[s]"),
            "revenue": rng.lognormal(3, 0.8, ROWS).round(2) * (rng.random(ROWS) < 0.1),
        }
    )


CONTESTANTS = {
    "fastbandit": TEST.analyze,
    "a group-by's sum": lambda table: table.groupby("user")["revenue"].sum(),
}


@pytest.mark.parametrize("contestant", CONTESTANTS)
@pytest.mark.parametrize("ids", IDS)
def test_analyze(race, ids, contestant):
    table, run = events(ids), CONTESTANTS[contestant]
    race(f"analyze: {ids}", contestant, lambda: run(table), 1, target=1 / 3, repeats=2)


def test_memory_grows_with_the_table():
    table, peaks = events("string ids"), []
    for rows in (ROWS // 10, ROWS):
        tracemalloc.start()
        TEST.analyze(table.iloc[:rows])
        peaks.append(tracemalloc.get_traced_memory()[1] / rows)
        tracemalloc.stop()
    print(f"Peak bytes for each row: {peaks[0]:.0f} and {peaks[1]:.0f}.")
    assert peaks[1] < 1.2 * peaks[0] < 120


@pytest.mark.parametrize("ids", ["consecutive ids", "string ids"])
def test_assign_many(race, ids):
    units = IDS[ids]()[:1_000_000]
    race(
        f"assign_many: {ids}", "fastbandit", lambda: TEST.assign_many(units), len(units), repeats=2
    )
