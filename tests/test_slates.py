"""A floor on each arm's share costs a slate only its last slot."""

import numpy as np
import pytest

import fastbandit as fb
from tests.stats import assert_frequencies

ARMS = np.tile(np.arange(10), 2000)
REWARDS = (ARMS + 1) / 11  # Every ranking is 9, 8, 7, ...


def finite(cls, **options):
    agent = cls(10, **options, seed=0)
    agent.update_many(ARMS, REWARDS, np.full(len(ARMS), 0.1))
    return agent.select_top


def linear(cls, **options):
    agent = cls(10, **options, seed=0)
    agent.update_many(np.eye(10)[ARMS], REWARDS)
    return lambda k: agent.select_top(np.eye(10), k)


def per_arm(**options):
    agent = fb.PerArm(fb.LinearTS(1, seed=0), 10, **options)
    agent.update_many(ARMS, np.ones((len(ARMS), 1)), REWARDS)
    return lambda k: agent.select_top([1], k)


SLATES = {
    "Thompson": lambda: finite(fb.ThompsonSampling, min_share=0.05),
    "KLUCB": lambda: finite(fb.KLUCB, min_share=0.05),
    "T3C": lambda: finite(fb.T3C, min_share=0.05),
    "EpsilonGreedy": lambda: finite(fb.EpsilonGreedy, epsilon=0.5),
    "EXP3": lambda: finite(fb.EXP3, gamma=0.5),
    "LinearTS": lambda: linear(fb.LinearTS, min_share=0.05),
    "LinearGreedy": lambda: linear(fb.LinearGreedy, epsilon=0.5),
    "PerArm": lambda: per_arm(min_share=0.05),
}


@pytest.mark.parametrize("k", [1, 3, 10])
@pytest.mark.parametrize("name", SLATES)
def test_the_floor_is_met_and_the_best_arms_stay(name, k):
    select_top = SLATES[name]()
    slates = np.array([select_top(k) for _ in range(3000)])
    assert (slates[:, :-1] == np.arange(9, 10 - k, -1)).all()
    expected = np.r_[[0.05] * (10 - k), 1 - 0.05 * (10 - k), [0] * (k - 1)]
    assert_frequencies(np.bincount(slates[:, -1], minlength=10), expected)


def test_a_uniform_slate_ignores_the_rewards():
    select_top = finite(fb.Uniform)
    _, counts = np.unique([select_top(2) for _ in range(5000)], axis=0, return_counts=True)
    assert_frequencies(counts, np.ones(90))
