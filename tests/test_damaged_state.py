"""Wrong numbers in a saved state, under a valid checksum: an error or a working object."""

import faulthandler
import inspect
import random
import sys
import warnings
from contextlib import suppress

import numpy as np
import pytest

import fastbandit as fb
from fastbandit_core.base.component import Component
from tests.families import all_cases
from tests.support import saved_arrays

CASES = [case for case in all_cases() if isinstance(case.agent(0), Component)]
REALS = [np.nan, np.inf, -np.inf, 0, -1, 1, 0.5, 3, 1e-300, 1e18, -1e18, 1e300, -1e300]
COUNTS = [0, 1, 2, 3, 4, 64, 10**6, 2**31, 2**62, -1, -2, -(2**62)]


def damaged(item, rng):
    """The item's saved form with one entry of one array changed, or all of them."""
    saved = item.__getstate__()
    arrays = saved_arrays(item, saved)
    name = rng.choice([name for name, array in arrays.items() if array.size])
    entries = arrays[name].reshape(-1)
    place = slice(None) if rng.random() < 0.3 else rng.randrange(entries.size)
    if name.endswith("_stock") and rng.random() < 0.7:
        entries = entries.view(float)  # most of a random stream is variates in stock
    elif entries.itemsize == 8 and rng.random() < 0.15:
        entries = entries.view(np.int64)  # some arrays of reals hold structs
    value = rng.choice(REALS if entries.dtype.kind == "f" else COUNTS)
    entries[place] = np.array(value).astype(entries.dtype)
    if name in saved["data"] and rng.random() < 0.5:
        saved["resume"] = None
    return saved, f"{name}[{place}] = {value} as {entries.dtype}"


def use(case, agent, env):
    """Every call that needs no argument, between some rounds by hand and in the simulator."""
    for item in (agent, env):
        for name in dir(item):
            with suppress(ValueError, TypeError, RuntimeError, ArithmeticError):
                member = None if name[0] == "_" or name == "reset" else getattr(item, name)
                if inspect.isroutine(member):
                    member()
    with suppress(ValueError, RuntimeError):
        fb.simulate(agent, env, 150, seed=0)
    with suppress(ValueError, RuntimeError):
        case.play(agent, env, 10)
    with suppress(ValueError, AttributeError):
        agent.add_arm("another")


def trial(case, agent, env, rng, tell):
    pair = [agent, env]
    which = rng.random() < 0.15
    saved, change = damaged(pair[which], rng)
    tell(f"{type(pair[which]).__name__}: {change}")
    for i, item in enumerate(pair):
        pair[i] = type(item).__new__(type(item))
        try:
            pair[i].__setstate__(saved if i == which else item.__getstate__())
        except ValueError as error:
            assert i == which and "damaged" in str(error)
            return
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        warnings.simplefilter("ignore", UserWarning)  # that the rewards do not fit the model
        use(case, *pair)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_it_neither_crashes_nor_hangs(case):
    rng, agent, env = random.Random(case.name), case.agent(0), case.env(0)
    # A compiled loop hears no signal, so a hang has to end the process.
    faulthandler.dump_traceback_later(120, exit=True, file=sys.__stderr__)
    try:
        for rounds in (0, 7, 250):
            case.play(agent, env, rounds)
            for _ in range(8):
                trial(case, agent, env, rng, print)
    finally:
        faulthandler.cancel_dump_traceback_later()


def test_a_refused_state_leaves_nothing_usable():
    saved, agent = fb.UCB(3).__getstate__(), fb.UCB.__new__(fb.UCB)
    saved["data"]["rng"][:] = 0
    with pytest.raises(ValueError, match="damaged"):
        agent.__setstate__(saved)
    with pytest.raises(RuntimeError, match="not set up"):
        agent.select()
