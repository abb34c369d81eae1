"""Hyperband, ISHA and SiRI against their tables and a plain reading of their rules."""

import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastbandit as fb
from fastbandit_core.infinite.brackets import Brackets


def test_hyperbands_table():
    brackets = fb.Hyperband(81, 3).brackets
    assert brackets == [
        [(81, 1), (27, 3), (9, 9), (3, 27), (1, 81)],
        [(34, 3), (11, 9), (3, 27), (1, 81)],
        [(15, 9), (5, 27), (1, 81)],
        [(8, 27), (2, 81)],
        [(5, 81)],
    ]
    assert [sum(n * r for n, r in rungs) for rungs in brackets] == [405, 363, 351, 378, 405]
    assert [rungs[0][0] for rungs in fb.Hyperband(243).brackets] == [243, 98, 41, 18, 9, 6]
    assert len(fb.Hyperband(1000, 10).brackets) == 4


@pytest.mark.parametrize("height", [-1, 5, 70])
def test_a_bracket_that_is_not_in_the_plan_is_refused(height):
    plan = Brackets(16, 2)
    for call in (plan.size, lambda height: plan.rungs(height, 16)):
        with pytest.raises(ValueError, match="height"):
            call(height)


@given(st.integers(2, 10), st.integers(1, 14))
def test_no_bracket_is_lost_to_rounding(eta, height):
    assert len(fb.Hyperband(eta**height - 1, eta).brackets) == height
    sizes = [rungs[0][0] for rungs in fb.Hyperband(eta**height, eta).brackets]
    assert sizes[::-1] == [
        math.ceil(Fraction(height + 1, s + 1) * eta**s) for s in range(height + 1)
    ]


def test_hyperband_resumes_each_arm_and_keeps_the_best():
    agent, values = fb.Hyperband(81, seed=0), np.random.default_rng(0).random(143)
    while not agent.done:
        arm = agent.select()
        agent.update(arm, values[arm])
    assert agent.counts.sum() == 1581
    first = 0
    for rungs in agent.brackets:
        arms = first + np.argsort(-values[first : first + rungs[0][0]])
        expected = np.zeros(len(arms), int)
        for n, resource in rungs:
            expected[:n] = resource
        assert agent.counts[arms].tolist() == expected.tolist()
        first += len(arms)
    assert agent.recommend() == values.argmax()


def test_a_batch_is_spread_over_the_rung():
    agent = fb.Hyperband(9, seed=0)
    assert sorted(agent.select() for _ in range(9)) == list(range(9))
    assert np.bincount([agent.select() for _ in range(90)]).tolist() == [10] * 9


def test_too_many_arms_are_refused_only_when_needed():
    with pytest.raises(ValueError, match="limit"):
        fb.Hyperband(3**25).select()


@given(st.integers(2, 3000))
def test_isha_takes_as_many_arms_as_fit(budget):
    fits = [k for k in range(2, budget + 1) if k * (k - 1).bit_length() <= budget]
    result = fb.identify(fb.ISHA(budget), fb.ReservoirBandit(1, 1), seed=0)
    assert result.counts.shape[1] == max(fits)
    assert result.stopped[0]
    assert result.counts.min() >= 1
    assert result.samples[0] <= budget


@pytest.mark.parametrize(("tail", "n_arms"), [(1, 6), (2, 2), (3, 14)])
def test_siri_follows_its_index(tail, n_arms):
    values, pulls = np.random.default_rng(tail).random(n_arms), np.ones(n_arms, int)
    while pulls.sum() < 384:
        scale = 2 ** (2 * math.floor(math.log2(n_arms)) / min(tail, 2))
        z = np.maximum(0, np.log(scale / (pulls * 0.01))) / pulls
        arm = np.argmax(values + 2 * np.sqrt(z) + 2 * z)
        pulls[arm] += min(pulls[arm], 384 - pulls.sum())

    agent = fb.SiRI(384, tail, seed=0)
    while not agent.done:
        arm = agent.select()
        agent.update(arm, values[arm])
    assert agent.counts.tolist() == pulls.tolist()
    assert pulls[agent.recommend()] == pulls.max()


@pytest.mark.parametrize("seed", range(10))
def test_hyperband_names_the_best_finalist_when_rewards_come_late(seed):
    agent, env = fb.Hyperband(9, seed=seed), fb.ReservoirBandit(1, 1, seed=seed)
    while not agent.done:
        arms = [agent.select() for _ in range(8)]
        agent.update_many(arms, [env.mean(arm) for arm in arms])
    assert agent.means[agent.recommend()] == agent.means[agent.counts >= 9].max()


@pytest.mark.parametrize("seed", range(5))
def test_isha_halves_after_a_long_batch_as_plain_sorting_does(seed):
    """Such a batch is summed by arm. The second leaves one survivor a pull short of its quota."""
    rng, agent = np.random.default_rng(seed), fb.ISHA(896, seed=seed)
    arms = rng.permutation(np.repeat(np.arange(128), 2))
    rewards = rng.random(256)
    agent.update_many(arms, rewards)
    alive = np.argsort(np.bincount(arms, rewards))[64:]  # the quotas are 1, 3 and 7
    assert set(agent.select_many(64)) == set(alive)
    more = np.repeat(alive[1:], 5)
    agent.update_many(more, np.zeros(len(more)))
    agent.update(alive[0], 1)
    means = np.bincount([*arms, alive[0]], [*rewards, 1]) / agent.counts
    best = alive[np.argsort(means[alive])[32:]]
    assert {agent.select() for _ in range(4)} == {alive[0]}
    assert set(agent.select_many(32)) == set(best)
