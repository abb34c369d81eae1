"""Every public call, given wrong shapes, types and values: errors, never crashes."""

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
from tests.families import all_cases

ERRORS = ValueError, TypeError, RuntimeError  # the last for a call out of turn
NUMBERS = [0, 1, 2, 3, -1, 10**30, 0.5, 1e-300, 1e100, -1e100, 1e300, np.nan, np.inf, True, 1j]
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


@pytest.mark.parametrize("study", [fb.simulate, fb.identify, fb.compare, fb.evaluate, fb.replay])
@settings(max_examples=200)
@given(rng=st.randoms(use_true_random=True))
def test_studies(study, rng):
    sound = {
        "agent": fb.T3C(3), "agents": {"a": fb.UCB(3)}, "env": fb.BernoulliBandit([0.1, 0.2, 0.9]),
        "horizon": 5, "runs": 2, "probabilities": 0.3,
        "log": {"arm": [0, 1, 2], "reward": [0, 1, 1]},
    }  # fmt: skip
    names = [name for name in inspect.signature(study).parameters if name != "n_jobs"]
    arguments = {name: sound[name] for name in names if name in sound}
    with suppress(*ERRORS):
        study(**arguments | {rng.choice(names): odd(rng)})
