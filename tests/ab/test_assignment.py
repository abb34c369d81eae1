"""Assignment is sticky, follows the shares, and is the same everywhere."""

import hashlib
import math
import uuid

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import fastbandit as fb

IDS = np.arange(30_000)
TEST = fb.ABTest(["a", "b", "c"], "y", name="shop", shares=[5, 3, 2])


def by_the_manual(name, unit, shares):
    def digest(text):
        return int.from_bytes(hashlib.blake2s(text.encode()).digest()[:8], "little")

    def wait(arm):
        salt = f"{len(name.encode())}:{name}"
        z = digest(f"{salt}{unit}") ^ digest(f"arm:{salt}{arm}")
        z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        z = (z ^ z >> 27) * 0x94D049BB133111EB % 2**64
        return -math.log((((z ^ z >> 31) >> 12) + 0.5) / 2**52) / shares[arm]

    return min(shares, key=wait)


def test_it_follows_the_manual_so_no_process_or_release_can_differ():
    ids = [*range(200), "é", "", -5, 2**70, uuid.UUID(int=7)]
    expected = [by_the_manual("shop", unit, {"a": 5, "b": 3, "c": 2}) for unit in ids]
    assert TEST.assign_many(ids).tolist() == [TEST.assign(unit) for unit in ids] == expected


@pytest.mark.parametrize(
    "form",
    [list, np.int32, np.float64, pd.Series, lambda x: x.astype(str), lambda x: x.astype("S")],
)
def test_every_spelling_of_an_id_is_one_unit(form):
    assert TEST.assign_many(form(IDS[:300])).tolist() == TEST.assign_many(range(300)).tolist()


def test_shares_are_met_and_names_are_independent():
    arms = TEST.assign_many(IDS)
    others = fb.ABTest(["a", "b", "c"], "y", name="shop1").assign_many(IDS)
    expected = np.outer([0.5, 0.3, 0.2], [1 / 3] * 3) * len(IDS)
    assert stats.chisquare(pd.crosstab(arms, others).to_numpy().ravel(), expected.ravel())[1] > 1e-3


def test_only_a_dropped_arms_units_move_and_they_spread_by_share():
    before, after = TEST.assign_many(IDS), TEST.assign_many(IDS, live=["c", "a"])
    assert ((before != after) == (before == "b")).all()
    assert (
        stats.binomtest((after[before == "b"] == "a").sum(), (before == "b").sum(), 5 / 7).pvalue
        > 1e-3
    )


def test_the_order_of_the_arms_does_not_matter():
    other = fb.ABTest(["c", "a", "b"], "z", name="shop", shares={"a": 0.5, "b": 0.3, "c": 0.2})
    assert (other.assign_many(IDS[:2000]) == TEST.assign_many(IDS[:2000])).all()


def test_a_ramp_assigns_by_the_time_a_unit_was_first_seen():
    test = fb.ABTest(2, "y", shares={"2026-03-08": [1, 1], "2026-03-01": [1, 0]})
    assert not test.assign_many(IDS[:2000], time="2026-03-07 23:59").any()
    assert (test.assign_many(IDS, time="2026-03-08") == fb.ABTest(2, "y").assign_many(IDS)).all()
    with pytest.raises(ValueError, match="give time="):
        test.assign(1)


@pytest.mark.parametrize("unit", [None, np.nan, 1.5, 2.0**60, np.float32(2**25), True, (1,), pd.NA])
def test_ids_that_could_differ_between_systems_are_refused(unit):
    with pytest.raises((TypeError, ValueError), match="an id"):
        TEST.assign(unit)


@pytest.mark.parametrize("live", [[], ["d"], "a", {"a": False, "b": True}])
def test_bad_live_arms_are_refused(live):
    with pytest.raises((TypeError, ValueError), match="live"):
        TEST.assign(1, live)
