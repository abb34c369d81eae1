"""Ctrl-C stops a long batch of a finite-arm or reservoir agent, with none of it taken."""

import pickle
import signal
from contextlib import contextmanager

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastbandit as fb

pytestmark = pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs a timer signal")

N = 2_000_000
AGENTS = {
    "Thompson": lambda: fb.ThompsonSampling(5, seed=0),
    "window": lambda: fb.KLUCB(5, window=1000, seed=0),
    "discount": lambda: fb.ThompsonSampling(5, fb.Gaussian(), discount=0.999, seed=0),
    "EXP3": lambda: fb.EXP3(5, seed=0),
    "T3C": lambda: fb.T3C(5, fb.Gaussian(), seed=0),
    "DTTTS": lambda: fb.DTTTS(seed=0),
}


@pytest.fixture(scope="module")
def batch():
    rng = np.random.default_rng(0)
    return rng.integers(5, size=N), rng.random(N)


@contextmanager
def signals(handler):
    """The handler runs about every 0.2 ms, whenever the code that is running allows it."""
    before = signal.signal(signal.SIGALRM, lambda *_: handler())
    signal.setitimer(signal.ITIMER_REAL, 2e-4, 2e-4)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)


@pytest.mark.parametrize("name", AGENTS)
def test_ctrl_c_takes_nothing(name, batch):
    """Ctrl-C comes with the eighth signal, which only a loop that checks for them will see."""
    agent, seen = AGENTS[name](), []
    before = pickle.dumps(agent)

    def handler():
        seen.append(None)
        if len(seen) == 8:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), signals(handler):
        agent.update_many(*batch)
    assert pickle.dumps(agent) == before


def test_ctrl_c_takes_no_totals(batch):
    agent, counts = fb.ThompsonSampling(5), np.ones(N)
    agent.update_totals([0], [0], [0])  # The first call imports modules, which takes time.

    class Totals:
        def __array__(self, dtype=None, copy=None):
            signal.setitimer(signal.ITIMER_REAL, 0.005)  # It goes off while the rows are read.
            return batch[1]

    before = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            agent.update_totals(batch[0], counts, Totals())
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)
    assert not agent.counts.any()


@pytest.mark.parametrize("name", AGENTS)
def test_a_long_batch_is_learned_as_short_ones_are(name, batch):
    whole, parts = AGENTS[name](), AGENTS[name]()
    columns = [column[:300_000] for column in batch] + [np.full(300_000, 0.2)] * (name == "EXP3")
    whole.update_many(*columns)
    for rows in np.split(np.arange(300_000), 6):
        parts.update_many(*[column[rows] for column in columns])
    assert_array_equal(whole.counts, parts.counts)
    assert_allclose(whole.means, parts.means)
    if name != "DTTTS":
        assert_allclose(whole.probabilities(), parts.probabilities(), atol=1e-7)


@pytest.mark.parametrize("name", ["Thompson", "window", "DTTTS"])
def test_rewards_that_come_during_a_batch_are_kept(name, batch):
    agent, given = AGENTS[name](), []
    with signals(lambda: given.append(agent.update(0, 0.5))):
        agent.update_many(*batch)
    assert len(given) > 2
    assert agent.counts.sum() == N + len(given)
