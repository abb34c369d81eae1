"""Wide batches, and refits that are long enough to interrupt."""

import gc
import pickle
import signal
from contextlib import contextmanager
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastbandit as fb
from tests.linear.oracle import dense_prior, loop_then_refit, posterior, regression

GIVEN = {"sigma": 0.5, "prior_variance": 2}
needs_timer = pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs a timer signal")


@pytest.mark.kernels
@pytest.mark.parametrize("dim", [17, 26, 325])
def test_a_wide_batch_gives_the_closed_form(dim):
    X, y = regression(730, dim)
    agent = fb.LinearTS(dim, **GIVEN)
    agent.update_many(X, y)
    mean, covariance = posterior(X, y, 0.5, 2 * np.eye(dim))
    assert_allclose(agent.mean, mean, atol=1e-10)
    assert_allclose(agent.covariance(), covariance, atol=1e-12)


@pytest.mark.kernels
@pytest.mark.parametrize(("dim", "n"), [(95, 300), (96, 300), (99, 70), (108, 300), (141, 131)])
@pytest.mark.parametrize("dense", [False, True])
def test_a_wide_refit_gives_the_closed_form(dim, n, dense):
    X, y = regression(n, dim)
    X[:, 3], X[:, 50] = 0, X[:, 9]
    prior_mean, prior = dense_prior(dim) if dense else (None, 2 * np.eye(dim))
    agent = fb.LinearTS(dim, prior_variance=prior if dense else 2, prior_mean=prior_mean)
    agent.update_many(X, y)
    mean, covariance = posterior(X, y, agent.sigma, prior, prior_mean if dense else np.zeros(dim))
    assert_allclose(agent.mean, mean, atol=1e-9)
    assert_allclose(agent.covariance(), covariance, atol=1e-9)


@pytest.mark.parametrize(
    "make",
    [
        fb.LinearTS,
        partial(fb.LinearTS, discount=0.999),
        fb.EnsemblePlusPlus,
        partial(fb.EnsemblePlusPlus, particles=170, **GIVEN),
    ],
)
def test_a_wide_batch_is_a_loop_with_dependent_and_empty_columns(make):
    X, y = regression(1700, 325)
    X[:, 100:160], X[:, 7], X[:900, 9] = X[:, :60] + X[:, 200:260], 0, 0
    batched, stepped = make(325, seed=0), make(325, seed=0)
    batched.update_many(X[:5], y[:5])
    batched.update_many(X[5:], y[5:])
    if isinstance(make, partial):  # These have no refit at the end, so even their draws agree.
        for x, reward in zip(X, y, strict=True):
            stepped.update(x, reward)
        assert_allclose(batched.sample(3), stepped.sample(3), atol=1e-7)
    else:
        stepped = loop_then_refit(stepped, X, y)
    assert batched.sigma == pytest.approx(stepped.sigma, rel=1e-8)  # it depends on the rank
    assert_allclose(batched.mean, stepped.mean, atol=1e-7)
    assert_allclose(batched.covariance(), stepped.covariance(), atol=1e-7)


@contextmanager
def interrupted_when(condition):
    def interrupt(*_):
        if condition():
            signal.setitimer(signal.ITIMER_REAL, 0)
            raise KeyboardInterrupt

    previous = signal.signal(signal.SIGALRM, interrupt)
    gc.disable()  # Hypothesis has a callback there, in which an interrupt would be swallowed
    signal.setitimer(signal.ITIMER_REAL, 0.002, 0.002)
    try:
        with pytest.raises(KeyboardInterrupt):
            yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)
        gc.enable()


@needs_timer
@pytest.mark.parametrize("options", [{}, GIVEN])
@pytest.mark.parametrize(("per_arm", "counted"), [(True, 1), (False, 1), (False, 10_000)])
def test_an_interrupted_batch_leaves_nothing(options, per_arm, counted):
    rows, y = regression(40_000, 200)
    agent = fb.PerArm(fb.LinearTS(200, **options), 2) if per_arm else fb.LinearTS(200, **options)
    before, lead = pickle.dumps(agent), [np.arange(len(y)) % 2] * per_arm
    with interrupted_when(lambda: np.sum(agent.counts if per_arm else agent.count) >= counted):
        agent.update_many(*lead, rows, y)
    assert pickle.dumps(agent) == before
    undisturbed = pickle.loads(before)
    for each in (agent, undisturbed):
        each.update(*[0] * per_arm, rows[0], y[0])
    assert_array_equal(agent.mean, undisturbed.mean)


@needs_timer
@pytest.mark.parametrize(("dim", "arms"), [(1600, None), (1600, 2)])
def test_an_interrupted_refit_leaves_nothing(dim, arms):
    """A huge reward brings a refit."""
    rows, y = regression(300 * (arms or 1), dim)
    agent = fb.PerArm(fb.LinearTS(dim), arms) if arms else fb.LinearTS(dim)
    agent.update_many(*[np.arange(len(y)) % arms] if arms else [], rows, y)
    before = pickle.dumps(agent)
    with interrupted_when(lambda: np.sum(agent.counts if arms else agent.count) > len(y)):
        agent.update(*[0] if arms else [], rows[0], 1e6)
    assert pickle.dumps(agent) == before


@needs_timer
def test_the_simulator_hears_ctrl_c_inside_a_refit():
    rows, y = regression(900, 1600)
    agent, heard_in = fb.LinearTS(1600), []
    agent.update_many(rows, y)

    class World:
        """Its reward brings a refit. Were that deaf, the signal would be heard in `features`."""

        n_arms = 2

        @property
        def features(self):
            return rows[:2]

        def pull(self, arm):
            signal.setitimer(signal.ITIMER_VIRTUAL, 0.002)
            return 1e6

    def interrupt(_, frame):
        heard_in.append(frame.f_code.co_name)
        raise KeyboardInterrupt

    previous = signal.signal(signal.SIGVTALRM, interrupt)
    try:
        with pytest.raises(KeyboardInterrupt):
            fb.simulate(agent, World(), 2, n_jobs=1)
    finally:
        signal.signal(signal.SIGVTALRM, previous)
    assert heard_in == ["_run_chunk"]
