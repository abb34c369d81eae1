import copy
import pickle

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


def draws(distribution, n=1500):
    tuner = fb.Tuner({"x": distribution}, method="random", seed=0)
    return [tuner.ask().params["x"] for _ in range(n)]


@pytest.mark.parametrize("distribution", CONTINUOUS)
def test_random_search_follows_a_continuous_distribution(distribution):
    values = draws(distribution)
    assert {type(value) for value in values} == {float}
    assert stats.kstest(values, distribution.cdf).pvalue > LEVEL


@pytest.mark.parametrize("distribution", DISCRETE)
def test_random_search_follows_a_discrete_distribution(distribution):
    values = draws(distribution, 600)
    assert {type(value) for value in values} == {int}
    support = np.arange(-2, 30)
    assert_frequencies(
        (np.array(values)[:, None] == support).sum(axis=0), distribution.pmf(support)
    )


@given(st.sampled_from([*CONTINUOUS, *DISCRETE, [3, 1, 2], [1, True, 1.0, None]]), st.floats(-1, 2))
def test_any_place_gives_a_legal_value_that_leads_back_to_it(distribution, place):
    space = Space({"x": distribution})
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
        ({"x": [None, stats.randint(1, 9)]}, "options of 'x' hold a distribution"),
        ({"x": [(8, stats.randint(1, 9))]}, "options of 'x' hold a distribution"),
        ({"x": [{"C": stats.uniform()}]}, "options of 'x' hold a distribution"),
        ({"x": [DISCRETE[-1]]}, "options of 'x' hold a distribution"),
        ({"x": stats.loguniform}, "needs its arguments"),
        ({"x": stats.loguniform(0, 1)}, "invalid"),
        ({"x": stats.uniform([0, 1], 1)}, "invalid"),
    ],
)
def test_a_bad_space_is_named(space, match):
    with pytest.raises((TypeError, ValueError), match=match):
        fb.Tuner(space)


def test_a_family_of_distributions_is_a_fair_option():
    assert set(draws([stats.norm, stats.expon], 20)) == {stats.norm, stats.expon}


def test_the_last_free_point_of_a_large_space_is_found():
    space, rng = Space({"x": range(3000)}), np.random.default_rng(0)
    taken = {space.point({"x": x}).tobytes() for x in range(1, 3000)}
    assert space.params(space.draw_new(rng, taken)) == {"x": 0}


needs_random_variables = pytest.mark.skipif(
    not hasattr(stats, "Binomial"), reason="this SciPy has no discrete random variables"
)


@needs_random_variables
@pytest.mark.parametrize(
    ("make", "frozen"),
    [
        (lambda: stats.Uniform(a=2, b=5), stats.uniform(2, 3)),
        (lambda: stats.Normal(), stats.norm()),
        (lambda: stats.Normal(mu=3, sigma=2), stats.norm(3, 2)),
        (lambda: stats.Binomial(n=9, p=0.3), stats.binom(9, 0.3)),
        (lambda: stats.exp(stats.Uniform(a=0, b=2)), stats.loguniform(1, np.exp(2))),
        (lambda: stats.truncate(stats.Normal(), -1, 2), stats.truncnorm(-1, 2)),
        (lambda: 2 * stats.Normal(mu=3, sigma=2), stats.norm(6, 4)),
        (lambda: stats.make_distribution(stats.poisson)(mu=3), stats.poisson(3)),
    ],
)
def test_a_random_variable_is_searched_as_its_frozen_equal(make, frozen):
    found, expected = draws(make(), 20), draws(frozen, 20)
    assert found == pytest.approx(expected)
    assert found == draws(copy.deepcopy(make()), 20)
    assert type(found[0]) is type(expected[0])
    space = Space({"x": make()})
    assert space.params(space.point({"x": found[0]})) == pytest.approx({"x": found[0]})


@needs_random_variables
def test_random_variables_are_kept_and_bad_ones_named(tmp_path):
    space = {"x": stats.Uniform(a=2, b=5), "y": stats.Normal(mu=3, sigma=2)}
    for budget in (3, 5):
        search = fb.tune(lambda p: p["x"], space, budget, checkpoint=tmp_path / "search")
        assert len(search.trials) == budget
    tuner = fb.Tuner({"x": stats.truncate(stats.Normal(mu=3, sigma=2), 0, 9)}, seed=0)
    assert pickle.loads(pickle.dumps(tuner)).ask() == tuner.ask()
    for bad in (stats.Uniform, stats.Normal(sigma=-1), stats.Normal(mu=[1, 2]), [stats.Normal()]):
        with pytest.raises((TypeError, ValueError), match="'x'"):
            fb.Tuner({"x": bad})
