"""The range of the rewards, from which equal ones borrow a noise, is forgotten with them."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import fastbandit as fb
from tests.support import edited, without_caches


def feed(agent, n, seed=0):
    """Arm 0 always pays 0, so it borrows its noise."""
    arms = np.arange(n) % 2
    agent.update_many(arms, arms * np.random.default_rng(seed).normal(1, 0.5, n))


@pytest.mark.parametrize("cls", [fb.ThompsonSampling, fb.KLUCB, fb.BayesUCB])
@pytest.mark.parametrize("outlier", [1e4, -1e4])
@pytest.mark.parametrize(("options", "n"), [({"window": 40}, 40), ({"discount": 0.95}, 1000)])
def test_an_outlier_is_forgotten(cls, outlier, options, n):
    shocked, calm = (cls(2, fb.Gaussian(), **options) for _ in range(2))
    feed(shocked, 31, seed=1)
    shocked.update(1, outlier)
    feed(shocked, n)
    feed(calm, n)
    assert calm.probabilities()[0] < 0.05
    assert_allclose(shocked.probabilities(), calm.probabilities(), atol=1e-6)


@given(st.lists(st.integers(-50, 50), min_size=1, max_size=60), st.integers(0, 60))
def test_a_window_has_the_range_of_its_contents(rewards, saved_at):
    agent = fb.ThompsonSampling(2, fb.Gaussian(), window=9)
    for step, reward in enumerate(rewards):
        agent.update(step % 2, reward)
        agent = without_caches(agent) if step == saved_at else agent
        held = rewards[max(step - 8, 0) : step + 1]
        assert agent._arrays["posterior.fallback_scale"] == np.ptp(held) / 2


def test_a_saved_range_that_the_window_has_dropped_is_forgotten_on_loading():
    agent = fb.ThompsonSampling(2, fb.Gaussian(), window=40)
    feed(agent, 100)
    loaded = edited(agent, "posterior.fallback_scale", ..., 5e3)
    assert_allclose(loaded.probabilities(), agent.probabilities())


@pytest.mark.parametrize("options", [{}, {"window": 100}, {"discount": 0.99}], ids=str)
def test_an_outlier_leaves_with_its_arm(options):
    agent = fb.ThompsonSampling(3, fb.Gaussian(), **options)
    feed(agent, 60)
    agent.update(2, 1e4)
    agent.remove_arm(2)
    assert 0 < agent.probabilities()[0] < 1e-3


@pytest.mark.parametrize("cls", [fb.ThompsonSampling, fb.KLUCB])
def test_a_noiseless_arm_is_tried_again_under_a_discount(cls):
    agent = cls(2, fb.Gaussian(), discount=0.98, seed=0)
    for paying in (0, 1, 0):
        for _ in range(3000):
            agent.update(arm := agent.select(), 1 if arm == 0 else 2 * paying)
        assert agent.means[1] == pytest.approx(2 * paying, abs=0.01)
