import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import fastbandit as fb
from fastbandit.tuning.space import Space
from tests.stats import LEVEL, assert_frequencies

CONTINUOUS = [
    stats.uniform(-3, 5),
    stats.loguniform(1e-8, 10),
    stats.loguniform(1, 100, scale=3),
    stats.loguniform(1, 100, loc=5),
    stats.expon(scale=2),
    stats.norm(1, 4),
]
DISCRETE = [
    stats.randint(-2, 5),
    stats.poisson(3),
    stats.rv_discrete(values=([1, 10, 20], [0.2, 0.1, 0.7])),
]


def draws(law, n=1500):
    tuner = fb.Tuner({"x": law}, method="random", seed=0)
    return [tuner.ask().params["x"] for _ in range(n)]


@pytest.mark.parametrize("law", CONTINUOUS)
def test_random_search_follows_a_continuous_law(law):
    values = draws(law)
    assert {type(value) for value in values} == {float}
    assert stats.kstest(values, law.cdf).pvalue > LEVEL


@pytest.mark.parametrize("law", DISCRETE)
def test_random_search_follows_a_discrete_law(law):
    values = draws(law, 600)
    assert {type(value) for value in values} == {int}
    support = np.arange(-2, 30)
    assert_frequencies((np.array(values)[:, None] == support).sum(axis=0), law.pmf(support))


@given(st.sampled_from([*CONTINUOUS, *DISCRETE, [3, 1, 2], [1, True, 1.0, None]]), st.floats(-1, 2))
def test_any_place_gives_a_legal_value_that_leads_back_to_it(law, place):
    space = Space({"x": law})
    point = space.snap(np.array([[place]]))[0]
    assert space.point(space.params(point)) == pytest.approx(point, abs=1e-9)


@pytest.mark.parametrize("form", [tuple, np.array, pd.Series, pd.Index, lambda x: range(1, 4)])
def test_options_in_any_form(form):
    values = draws(form([1, 2, 3]), 20)
    assert values == draws([1, 2, 3], 20)
    assert {type(value) for value in values} == {int}


@pytest.mark.parametrize(
    ("space", "match"),
    [
        ({}, "number of parameters"),
        ([1, 2], "dict"),
        ({1: [1]}, "string"),
        ({"x": []}, "options for 'x'"),
        ({"x": "abc"}, "'x' must map to a list"),
        ({"x": {1, 2}}, "'x' must map to a list"),
        ({"x": 3}, "'x' must map to a list"),
        ({"x": (0.1, 1.0)}, "range or two options"),
        ({"x": range(10**12)}, "at most"),
        ({"x": stats.loguniform}, "needs its arguments"),
        ({"x": stats.loguniform(0, 1)}, "invalid"),
        ({"x": stats.uniform([0, 1], 1)}, "invalid"),
    ],
)
def test_a_bad_space_is_named(space, match):
    with pytest.raises((TypeError, ValueError), match=match):
        fb.Tuner(space)
