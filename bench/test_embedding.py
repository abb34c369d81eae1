"""A round in somebody else's loop, as "fastbandit", beside a round of `simulate`."""

import numpy as np
import pytest

import fastbandit as fb
from bench import peers
from tests.embedding import callers

ROUNDS = 200_000
FLIPS, ARMS = np.array(peers.coin_flips(ROUNDS)), np.empty(ROUNDS, np.int64)
FEATURES = np.random.default_rng(0).normal(size=(100, 10)) / np.sqrt(10)
CHANCES = 0.5 + FEATURES[:, 0] / 4
CASES = {
    "Thompson, K = 10": lambda: fb.ThompsonSampling(10, seed=0),
    "T3C, K = 10": lambda: fb.T3C(10, stopping=None, seed=0),
    "LinearTS, d = 10": lambda: fb.LinearTS(10, seed=0),
}


@pytest.fixture(scope="module", params=["Cython", "C", "Numba"])
def caller(request, tmp_path_factory):
    if request.param == "Numba":
        pytest.importorskip("numba")
        return request.param, callers.numba_callers()
    build = callers.c_callers if request.param == "C" else callers.cython_callers
    return request.param, build(tmp_path_factory.mktemp("build"))


@pytest.mark.parametrize("contestant", ["fastbandit", "simulate"])
@pytest.mark.parametrize("case", CASES)
def test_round(race, caller, case, contestant):
    (language, loops), linear = caller, "Linear" in case
    if contestant == "simulate":
        theta = np.eye(10)[0] / 4
        env = (
            fb.LinearBandit(FEATURES, theta, 0.5)
            if linear
            else fb.BernoulliBandit(peers.ladder(10))
        )
        run, arguments = fb.simulate, (env, ROUNDS, 1, 0)
    elif linear:
        run, arguments = loops.linear, (FEATURES, CHANCES, FLIPS, ARMS)
    else:
        run, arguments = loops.plain, (peers.ladder(10), FLIPS, ARMS)
    task = f"embedded in {language}: {case}"
    race(task, contestant, run, ROUNDS, lambda: (CASES[case](), *arguments), 1 / 1.3)
