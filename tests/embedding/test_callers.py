"""Outside code, built here against the installed headers, drives the agents."""

import pickle
import re
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fastbandit as fb
from tests.embedding import callers

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="builds with cc and c++")

HEADER = Path(fb.get_include(), "fastbandit.h").read_text()
CODES = {name: int(code) for name, code in re.findall(r"FASTBANDIT_(\w+) = (-\d+)", HEADER)}
RNG = np.random.default_rng(0)
MEANS, FLIPS, FEATURES = np.array([0.2, 0.7, 0.5, 0.4]), RNG.random(3000), RNG.normal(size=(4, 3))


@pytest.fixture(scope="module")
def cython(tmp_path_factory):
    pytest.importorskip("Cython")
    return callers.cython_callers(tmp_path_factory.mktemp("cython"))


@pytest.fixture(scope="module")
def c(tmp_path_factory):
    return callers.c_callers(tmp_path_factory.mktemp("c"))


@pytest.fixture(scope="module")
def cpp(tmp_path_factory):
    return callers.c_callers(tmp_path_factory.mktemp("cpp"), "c++")


@pytest.fixture(scope="module")
def jit():
    pytest.importorskip("numba")
    return callers.numba_callers()


@pytest.fixture(params=["cython", "c", "cpp", "jit"])
def caller(request):
    return request.getfixturevalue(request.param)


@pytest.mark.parametrize("cls", [fb.ThompsonSampling, fb.KLUCB, fb.EXP3, fb.T3C, fb.TTTS, fb.Race])
def test_plain_arms_get_pythons_decisions(caller, cls):
    theirs, ours = cls(4, seed=1), cls(4, seed=1)
    stops = hasattr(ours, "done")
    if not stops:
        ours.done = False
    found, expected = np.full((2, len(FLIPS)), -1)
    answer = caller.plain(theirs, MEANS, FLIPS, found)
    assert answer == callers.plain(ours, MEANS, FLIPS, expected) == (1 if stops else -1)
    assert_array_equal(found, expected)
    assert_array_equal(theirs.means, ours.means)


@pytest.mark.parametrize(
    ("make", "rows"),
    [
        (lambda: fb.LinearTS(3, seed=1), FEATURES),
        (lambda: fb.EnsemblePlusPlus(3, seed=1), FEATURES),
        (lambda: fb.PerArm(fb.LinearTS(3), 4, seed=1), FEATURES[:1]),
    ],
)
def test_features_get_pythons_decisions(caller, make, rows):
    theirs, ours, (found, expected) = make(), make(), np.full((2, len(FLIPS)), -1)
    caller.linear(theirs, rows, MEANS, FLIPS, found)
    callers.python_callers().linear(ours, rows, MEANS, FLIPS, expected)
    assert_array_equal(found, expected)
    assert_array_equal(theirs.mean, ours.mean)


PLAIN, LINEAR, PER_ARM = fb.UCB(4), fb.LinearTS(3), fb.PerArm(fb.LinearTS(3), 4)
HOLED = np.where(np.eye(4, 3), np.nan, FEATURES)


@pytest.mark.parametrize(
    ("code", "name", "arguments"),
    [
        ("NULL_POINTER", "select", (None,)),
        ("NULL_POINTER", "update", (None, 0, 1.0)),
        ("NULL_POINTER", "select_features", (LINEAR, None, 4, 3)),
        ("WRONG_KIND", "select", (LINEAR,)),
        ("WRONG_KIND", "update", (PER_ARM, 0, 1.0)),
        ("WRONG_KIND", "select_features", (PLAIN, FEATURES, 4, 3)),
        ("BAD_ARM", "update", (PLAIN, -1, 1.0)),
        ("BAD_ARM", "update", (PLAIN, 4, 1.0)),
        ("BAD_ARM", "update_features", (PER_ARM, 4, FEATURES, 3, 1.0)),
        ("BAD_REWARD", "update", (PLAIN, 0, 2.5)),
        ("BAD_REWARD", "update", (PLAIN, 0, np.nan)),
        ("BAD_REWARD", "update_features", (LINEAR, 0, FEATURES, 3, np.inf)),
        ("BAD_SHAPE", "select_features", (LINEAR, FEATURES, 3, 4)),
        ("BAD_SHAPE", "select_features", (LINEAR, FEATURES, 0, 3)),
        ("BAD_SHAPE", "select_features", (PER_ARM, FEATURES, 4, 3)),
        ("BAD_FEATURES", "select_features", (LINEAR, HOLED, 4, 3)),
        ("BAD_FEATURES", "select_features", (PER_ARM, HOLED, 1, 3)),
        ("BAD_FEATURES", "update_features", (LINEAR, 0, HOLED, 3, 1.0)),
    ],
)
def test_bad_arguments_return_a_code_and_change_nothing(c, code, name, arguments):
    before = pickle.dumps(arguments[0])
    assert c.call(f"try_{name}", *arguments) == CODES[code]
    assert pickle.dumps(arguments[0]) == before


class Overriding(fb.UCB):
    def select(self, available=None):
        return 0


@pytest.mark.parametrize("item", ["text", Overriding(2), fb.UCB.__new__(fb.UCB)], ids=type)
def test_only_a_compiled_agent_has_a_handle(c, item):
    with pytest.raises((TypeError, RuntimeError)):
        c.call("try_select", item)


def test_another_version_of_the_header_fails_at_import(tmp_path):
    (tmp_path / "fastbandit.h").write_text(re.sub(r"(define \w+_VERSION) \d+", r"\1 999", HEADER))
    with pytest.raises(ImportError, match=r"version 999 .* rebuild"):
        callers.c_callers(tmp_path, include=tmp_path)


@pytest.mark.parametrize("language", ["cython", "jit"])
def test_codes_become_exceptions(request, language):
    plain, arms = request.getfixturevalue(language).plain, np.empty(len(FLIPS), np.int64)
    with pytest.raises(ValueError, match="reward"):
        plain(fb.UCB(4, fb.Bounded(5, 6)), MEANS, FLIPS, arms)
    with pytest.raises(ValueError, match="kind of agent"):
        plain(LINEAR, MEANS, FLIPS, arms)


def test_an_outside_environment_runs_in_the_compiled_loop(cython):
    theirs, ours = (
        fb.simulate(fb.ThompsonSampling(4), env(MEANS), 500, runs=6, seed=0, n_jobs=2)
        for env in (cython.Coins, fb.BernoulliBandit)
    )
    assert_array_equal(theirs.curve, ours.curve)


def test_numba_holds_the_agent_only_while_it_needs_it(jit):
    import numba

    agent = fb.UCB(4)
    before = sys.getrefcount(agent)
    assert numba.njit(lambda agent: (agent, agent.n_arms))(agent) == (agent, 4)
    assert sys.getrefcount(agent) == before
    with pytest.raises(TypeError, match="positions"):
        numba.njit(lambda agent: agent.select())(fb.UCB([10, 20]))


def test_numba_takes_features_of_any_layout(jit):
    whole = np.arange(24).reshape(4, 6) % 5
    found, expected = np.full((2, len(FLIPS)), -1)
    jit.linear(fb.LinearTS(3, seed=0), whole[:, ::2], MEANS, FLIPS, found)
    callers.options(fb.LinearTS(3, seed=0), whole[:, ::2], MEANS, FLIPS, expected)
    assert_array_equal(found, expected)
