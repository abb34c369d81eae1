"""Every library's table gives the same plain columns."""

from datetime import UTC, datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from fastbandit_core.base import tables


def encoded(columns):
    return pa.table({k: pa.array(v).dictionary_encode() for k, v in columns.items()})


def chunked(columns):
    table = pa.table(columns)
    return pa.concat_tables([table.slice(0, 1), table.slice(1)])


def reindexed(columns):
    frame = pd.DataFrame(columns)
    return frame.set_axis(np.random.default_rng(0).permutation(len(frame)))


FRAMES = {
    "pandas": pd.DataFrame,
    "pandas shuffled": reindexed,
    "pandas nullable": lambda columns: pd.DataFrame(columns).convert_dtypes(),
    "pandas categorical": lambda columns: pd.DataFrame(columns).astype("category"),
    "pandas objects": lambda columns: pd.DataFrame(columns, dtype=object),
    "pandas arrow": lambda columns: pa.table(columns).to_pandas(types_mapper=pd.ArrowDtype),
    "polars": pl.DataFrame,
    "arrow": chunked,
    "arrow batch": pa.record_batch,
    "arrow dictionary": encoded,
}
TABLES = FRAMES | {
    "dict": dict,
    "records": lambda columns: [
        dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)
    ],
}


@pytest.mark.parametrize("make", TABLES.values(), ids=TABLES)
def test_columns_and_their_missing_entries(make):
    given = {"text": ["a", None, "b"], "whole": [1, None, 3], "flag": [True, None, False]}
    found = tables.columns("events", make(given | {"real": [0.5, 1.5, 2.5]}))
    assert list(found) == [*given, "real"]
    assert found["text"].tolist() == given["text"]
    assert_array_equal(found["whole"], [1, np.nan, 3])
    assert_array_equal(found["flag"], [1, np.nan, 0])
    assert found["whole"].dtype == found["flag"].dtype == found["real"].dtype == float
    with pytest.raises(ValueError, match="events has no column 'user'"):
        tables.columns("events", make(given), ["text", "user"])


@pytest.mark.parametrize("make", ["pandas", "pandas arrow", "polars", "arrow", "arrow batch"])
def test_times_with_a_zone_come_in_utc(make):
    table = TABLES[make]({"time": [datetime(2024, 5, 1, 12, tzinfo=UTC), None]})
    found = tables.columns("events", table)["time"]
    assert_array_equal(found, np.array(["2024-05-01T12", "NaT"], "M8[s]"))


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (pl.LazyFrame({"a": [1]}), "collect"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), "same name"),
        (pa.table([[1], [2]], names=["a", "a"]), "'a'"),
        ({"a": [1], "b": [1, 2]}, "differ in length"),
        ({"a": "text"}, "column 'a' of events must be a sequence"),
        ([{"a": 1}, [1]], "row 1 of events"),
        (np.eye(2), "a data frame"),
    ],
)
def test_what_is_not_a_table_is_refused(table, message):
    with pytest.raises((TypeError, ValueError), match=message):
        tables.columns("events", table)
