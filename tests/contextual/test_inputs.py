"""A context means the same in any container, and one that cannot be read changes nothing."""

import datetime as dt
import os
import subprocess
import sys
from collections import namedtuple
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

import fastbandit as fb
from fastbandit_core.contextual.encoding import encode
from tests.support import refused

RNG = np.random.default_rng(0)
ROWS = [
    {
        "age": None if i % 5 == 0 else int(RNG.integers(18, 70)),
        "price": float(RNG.integers(400)) / 4,
        "city": [None, "Oslo", "New York", "Lima"][i % 4],
        "query": f"something {['warm', 'cold'][i % 2]} for day {i % 7}, please",
        "tags": [["a", "b"], ["b"], []][i % 3],
        "member": [True, False, None][i % 3],
        "when": dt.datetime(2024, 3, 1, tzinfo=dt.UTC) + dt.timedelta(hours=7 * i),
        "day": dt.date(2024, 1, 1 + i % 28),
        "vector": (RNG.integers(-8, 8, 3) / 4 + 0.125).tolist(),
        "device": {"os": ["ios", "android"][i % 2], "width": 300 + i},
    }
    for i in range(60)
]
ARMS, REWARDS = RNG.integers(3, size=60), RNG.integers(2, size=60)


def predictions(contexts):
    agent = fb.ContextualBandit(3, seed=0)
    agent.update_many(ARMS, contexts, REWARDS)
    return np.c_[agent.predict(contexts), agent.select_many(contexts)]


def tokens(value):
    return encode("context", {"key": value}).listed()


FORMS = {
    "pandas": pd.DataFrame,
    "nullable pandas": lambda rows: pd.DataFrame(rows).convert_dtypes(),
    "categorical pandas": lambda rows: pd.DataFrame(rows).astype({"city": "category"}),
    "polars": pl.DataFrame,
    "arrow": pa.Table.from_pylist,
    "columns": lambda rows: {key: [row[key] for row in rows] for key in rows[0]},
    "reversed keys": lambda rows: [dict(reversed(row.items())) for row in rows],
    "absent keys": lambda rows: [{k: v for k, v in row.items() if v is not None} for row in rows],
    "series": lambda rows: [row for _, row in pd.DataFrame(rows).iterrows()],
    "named tuples": lambda rows: [namedtuple("Row", row)(**row) for row in rows],
    "one-row frames": lambda rows: list(pl.DataFrame(rows).iter_slices(1)),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_container_gives_the_same_result(form):
    expected = predictions(ROWS)
    assert len(np.unique(expected[:, 0])) == len(ROWS)
    assert_array_equal(predictions(FORMS[form](ROWS)), expected)


def test_a_matrix_has_its_positions_as_keys():
    matrix = RNG.normal(size=(60, 4)) * (RNG.random((60, 4)) < 0.6)
    assert_array_equal(predictions(matrix), predictions([dict(enumerate(row)) for row in matrix]))
    nonzeros = [{j: x for j, x in enumerate(row) if x} for row in matrix]
    assert_array_equal(predictions(sparse.csc_array(matrix)), predictions(nonzeros))


def test_predict_takes_one_context_or_many():
    agent = fb.ContextualBandit(3, seed=0)
    agent.update_many(ARMS, ROWS, REWARDS)
    for context in ROWS[1], {"tags": ["a", "b"]}, {"tags": ["a"], "vector": [0.1, 0.2]}, {}:
        assert_array_equal(agent.predict(context), agent.predict([context]))
    for columns in {"age": [20, 60], "city": ["Oslo", "Lima"]}, {"age": [20]}, {"tags": [["a"]]}:
        assert_array_equal(agent.predict(columns), agent.predict(pd.DataFrame(columns)))


NOON = dt.datetime(2024, 5, 6, 12)
EQUAL = [
    [3, 3.0, np.int8(3), np.float32(3), Decimal(3), np.array(3)],
    [0, -0.0, False, np.False_],
    [None, np.nan, pd.NA, pd.NaT, np.datetime64("NaT", "s"), [], {}, np.ma.masked],
    [NOON, pd.Timestamp(NOON), np.datetime64(NOON, "ns"), pd.Timestamp("2024-05-06 14:00+02:00")],
    [dt.timedelta(minutes=1), pd.Timedelta(60, "s"), np.timedelta64(60_000, "ms"), 60],
    [["b", "a"], ("a", "b", "a"), {"a", "b"}, np.array(["a", "b"]), ["a", None, "b"]],
    [[0.5, 2], np.array([0.5, 2], np.float32), pd.Series([0.5, 2])],
    ["The cat, the DOG and a bird", "a bird, and the dog, the cat"],
    [2**60],
    [2**60 + 1, np.int64(2**60 + 1)],
    ["aB"],
    ["Ab", np.str_("Ab")],
    ["3"],
    ["\ud800"],
]


def test_values_are_told_apart_by_meaning_and_not_by_type():
    for group in EQUAL:
        assert [tokens(value) for value in group] == [tokens(group[0])] * len(group)
    assert len({tuple(tokens(group[0])) for group in EQUAL}) == len(EQUAL)


def test_text_is_split_into_words():
    assert tokens("Déjà vu, नमस्ते and 42 more") == tokens(
        ["déjà", "vu", "नमस्ते", "and", "42", "more", ","]
    )
    assert tokens("温かい飲み物") == tokens(list("温かい飲み物"))


def test_a_dict_that_is_changed_is_read_again():
    agent, context = fb.ContextualBandit(3, seed=0), {"city": "Oslo", "tags": ["a"]}
    agent.update_many(ARMS, ROWS, REWARDS)
    before = agent.probabilities(context)
    context["tags"].append("b")
    assert (agent.probabilities(context) != before).any()
    del context["tags"]
    before = agent.probabilities(context)
    context["city"] = "Lima"
    assert (agent.probabilities(context) != before).any()


def test_the_encoding_is_that_of_saved_files_in_any_process():
    """The name follows from XXH3 and SplitMix64, so no release may change it."""
    from xxhash import xxh3_64_intdigest

    def split_mix(seed, text):
        z = (seed + (xxh3_64_intdigest(text.encode()) + 1) * 0x9E3779B97F4A7C15) % 2**64
        z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        z = (z ^ z >> 27) * 0x94D049BB133111EB % 2**64
        return z ^ z >> 31

    assert tokens("Oslo") == [(split_mix(split_mix(0, "key"), "Oslo"), 1)]
    context = {"tags": {"a", "b", "c"}, "text": "one two three four", "n": 2.5}
    code = f"from {encode.__module__} import encode; print(encode('', {context}).listed())"
    env = os.environ | {"PYTHONHASHSEED": "12"}
    printed = subprocess.check_output([sys.executable, "-c", code], env=env, text=True)
    assert printed.strip() == str(encode("", context).listed())


def endless():
    context = {}
    context["next"] = context
    return context


BAD = {
    "object": (object(), TypeError),
    "complex": (1j, TypeError),
    "generator": ((x for x in "ab"), TypeError),
    "matrix": (np.eye(2), TypeError),
    "nested list": ([[1.0]], TypeError),
    "odd key": ({1.5: 1}, TypeError),
    "infinite": (np.inf, ValueError),
    "infinite entry": ([0.5, -np.inf], ValueError),
    "huge": (10**400, ValueError),
    "long text": ("word " * 20_001, ValueError),
    "long list": (np.broadcast_to(0.5, 10**12), ValueError),
    "many keys": (dict.fromkeys(range(100_001)), ValueError),
    "endless": (endless(), ValueError),
    "far future": (np.datetime64("20000-01-01"), ValueError),
}


@pytest.mark.parametrize("kind", BAD)
def test_a_value_that_cannot_be_read_is_refused_by_its_key(kind):
    value, error = BAD[kind]
    agent, context = fb.ContextualBandit(3, seed=0), {"new": 1.5, "culprit": value}
    agent.update_many(ARMS, ROWS, REWARDS)
    for call in agent.select, agent.decide, agent.probabilities, agent.predict:
        refused(agent, lambda call=call: call(context), error, r"context\['culprit'\]")
    refused(agent, lambda: agent.update(0, context, 1), error, "culprit")
    refused(agent, lambda: agent.add_arm("new", context), error, r"\['new'\]\['culprit'\]")
    batch = [ROWS[0], context]
    refused(agent, lambda: agent.select_many(batch), error, r"contexts\[1\]\['culprit'\]")
    refused(agent, lambda: agent.update_many([0, 1], batch, [1, 0]), error, r"\[1\]\['culprit'\]")


@pytest.mark.parametrize("context", [None, "text", 3, ROWS[:2], pd.DataFrame(ROWS), np.eye(2)])
def test_what_is_not_one_context_is_refused(context):
    agent = fb.ContextualBandit(3, seed=0)
    refused(agent, lambda: agent.select(context), (TypeError, ValueError), "context")
