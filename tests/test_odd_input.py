"""Every public call, given wrong shapes, types and values: errors, never crashes."""

import copy
import inspect
import pickle
import random
import warnings
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, note, settings
from hypothesis import strategies as st
from scipy import sparse

import fastbandit as fb
from fastbandit_core.base.component import Component
from tests.families import all_cases

ERRORS = ValueError, TypeError, RuntimeError  # the last for a call out of turn
NUMBERS = [0, 1, 2, 3, -1, 10**30, 0.5, 1e-300, 1e100, -1e100, 1e300, np.nan, np.inf, True, 1j]
TOO_MANY = 10**11  # of anything that takes memory
OTHERS = [None, "", "red", b"x", object(), len, {}, {"a": 1}, {1, 2}, (), slice(2), np.float32(2)]
SEQUENCES = [
    [], [0], [0, 1], [0.5, 0.2, 0.1], ["red", "blue"], [None], [[]], [[1, 2], [3]], range(3),
    [1e100, -1e100, 0], [np.nan, 1, 0], np.eye(3), np.zeros((3, 3)), np.full((2, 3), 1e100),
    np.zeros((0, 3)), np.ones((2, 2, 2)), np.array(1.0), np.arange(6)[::-2], np.eye(4, dtype=">f4"),
    np.array(["2020"], "M8[ns]"), np.ma.array([0, 1, 1], mask=[0, 1, 0]), pd.Series([1, 0, 1]),
    pd.DataFrame(np.eye(3), columns=list("abc")), sparse.csr_array(np.eye(3)),
]  # fmt: skip
PARTS = [fb.Bernoulli(), fb.Gaussian(), fb.Poisson(), fb.Bounded(-1, 1), fb.LinearTS(3), fb.UCB(3)]
POOLS = [NUMBERS, SEQUENCES, OTHERS, PARTS, [1, 2, 3]]

PUBLIC = [getattr(fb, name) for name in dir(fb) if name[0] != "_"]
CLASSES = [x for x in PUBLIC if isinstance(x, type) and hasattr(x, "__setstate__")]
FUNCTIONS = {
    fb.simulate: "agent env horizon runs",
    fb.identify: "agent env runs",
    fb.compare: "agents env horizon runs",
    fb.evaluate: "agent log probabilities",
    fb.replay: "agent log probabilities",
    fb.optimal_allocation: "means model",
    fb.optimal_design: "features",
    fb.optimal_linear_allocation: "features theta",
    fb.tune: "objective space budget",
    fb.play_episodes: "agent env episodes",
}


def odd(rng):
    return rng.choice(rng.choice(POOLS))


def call_oddly(rng, function):
    """Give something odd for each required argument, and for an optional one or two."""
    parameters = [
        p
        for p in inspect.signature(function).parameters.values()
        if p.name != "self" and p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)
    ]
    names = [p.name for p in parameters if p.default is p.empty or rng.random() < 0.2]
    arguments = {name: odd(rng) for name in names}
    note((function.__qualname__, arguments))
    return function(**arguments)


def call_something(rng, item):
    """Call a public method or read a property. If that fails, nothing may have changed."""
    before = pickle.dumps(item)
    try:
        member = getattr(
            item, rng.choice([name for name in dir(item) if name[0] != "_"] or ["__doc__"])
        )
        if inspect.isroutine(member):
            call_oddly(rng, member)
    except ERRORS:
        assert pickle.dumps(item) == before


@pytest.fixture(autouse=True)
def _advice_is_no_fault():
    warnings.simplefilter("ignore", UserWarning)


@pytest.fixture(autouse=True)
def _an_odd_string_may_be_a_path(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)


# Most odd calls fail at once, so each example makes many, from a generator of its own.
@pytest.mark.parametrize("cls", CLASSES)
@settings(max_examples=10)
@given(seed=st.integers())
def test_constructors(cls, seed):
    rng = random.Random(f"{cls}{seed}")
    for _ in range(30):
        with suppress(*ERRORS):
            item = call_oddly(rng, cls)
            for _ in range(5):
                call_something(rng, item)


@pytest.mark.parametrize("case", all_cases(), ids=lambda case: case.name)
@settings(max_examples=3)
@given(seed=st.integers())
def test_methods(case, seed):
    rng, agent, env = random.Random(f"{case.name}{seed}"), case.agent(0), case.env(0)
    case.play(agent, env, 12)
    for item in [agent] * 40 + [env] * 5:
        call_something(rng, item)


@pytest.mark.parametrize("cls", CLASSES)
def test_a_subclass_that_skips_init_gives_errors(cls):
    item = type("Careless", (cls,), {"__init__": lambda self: None})()
    rng, env = random.Random(str(cls)), fb.BernoulliBandit([0.5] * 3)
    uses = [repr, copy.copy, fb.UCB, lambda x: fb.UCB(3, x), lambda x: fb.PerArm(x, 3)]
    uses += [lambda x: fb.simulate(x, env, 3), lambda x: fb.simulate(fb.UCB(3), x, 3)]
    uses += [fb.UCB(3).merge, fb.LinearTS(3).merge, lambda x: fb.play_episodes(x, fb.DeepSea(3), 1)]
    for use in uses:
        with suppress(*ERRORS, AttributeError):
            use(item)
    for name in [name for name in dir(item) if name[0] != "_"] * 10:
        with suppress(*ERRORS, AttributeError):
            if inspect.isroutine(member := getattr(item, name)):
                call_oddly(rng, member)
                assert not isinstance(item, Component), name


def test_every_public_function_is_tried():
    others = {fb.save, fb.load, fb.get_include}  # see test_saving.py
    assert {x for x in PUBLIC if inspect.isfunction(x)} == {*FUNCTIONS, *others}


@pytest.mark.parametrize("function", FUNCTIONS)
@settings(max_examples=150)
@given(rng=st.randoms(use_true_random=True))
def test_functions(function, rng):
    sound = {
        "agent": fb.T3C(3), "agents": {"a": fb.UCB(3)}, "env": fb.BernoulliBandit([0.1, 0.2, 0.9]),
        "horizon": 5, "runs": 2, "probabilities": 0.3, "means": [0.2, 0.5], "model": fb.Bernoulli(),
        "log": {"arm": [0, 1, 2], "reward": [0, 1, 1]}, "features": np.eye(3), "theta": [1, 0, 0],
        "objective": lambda params: 0, "space": {"x": [1, 2]}, "budget": 3, "episodes": 2,
    }  # fmt: skip
    if function is fb.play_episodes:
        sound |= {"agent": fb.TabularHyperAgent(10, 2), "env": fb.DeepSea(3)}
    arguments = {name: sound[name] for name in FUNCTIONS[function].split()}
    names = [name for name in inspect.signature(function).parameters if name != "n_jobs"]
    change = {rng.choice(names): odd(rng)}
    note(change)
    with suppress(*ERRORS):
        function(**arguments | change)


@pytest.mark.parametrize(
    "call",
    [
        fb.UCB, fb.T3C, fb.LinearTS, fb.EnsemblePlusPlus, fb.SphereBandit, fb.DeepSea, fb.ISHA,
        fb.UCB(3).select_many, fb.LinearTS(3).sample,
        lambda n: fb.UCB(range(n)),
        lambda n: fb.UCB(3, window=n),
        lambda n: fb.UCB(3).update_many(range(n), range(n)),
        lambda n: fb.UCB(3).update_many([0], range(n)),
        lambda n: fb.UCB(3).select(range(n)),
        lambda n: fb.BernoulliBandit(np.broadcast_to(0.5, n)),
        lambda n: fb.UCB(3).update_many(np.broadcast_to(0, n), np.broadcast_to(0.5, n)),
        lambda n: fb.EnsemblePlusPlus(3, n),
        lambda n: fb.PerArm(fb.LinearTS(3), n),
        lambda n: fb.LinearBandit.random(3, n),
        lambda n: fb.TabularHyperAgent(n, 2),
        lambda n: fb.simulate(fb.UCB(1), fb.BernoulliBandit([1]), 5, runs=n),
        lambda n: fb.simulate(fb.UCB(1), fb.BernoulliBandit([1]), n, trace=True),
        lambda n: fb.simulate(fb.UCB(1), fb.BernoulliBandit([1]), n, delay=n),
    ],
)  # fmt: skip
def test_a_size_past_the_limit_is_refused(call):
    with pytest.raises(ValueError, match=r"at most|limit"):
        call(TOO_MANY)
