"""Epsilon-greedy, softmax and EXP3 against their formulas."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax

import fastbandit as fb
from tests.regret.reference import taught
from tests.stats import assert_frequencies


def assert_chooses(agent, expected):
    assert_allclose(agent.probabilities(), expected, atol=1e-12)
    assert_frequencies(np.bincount(agent.select_many(20_000), minlength=len(expected)), expected)


@pytest.mark.parametrize(("decay", "epsilon"), [(0, 0.6), (0.5, 0.2)])
def test_epsilon_greedy(decay, epsilon):
    data = [[0.2], [0.9], [0.4, 0.4]]
    agent = taught(fb.EpsilonGreedy, fb.Bernoulli(), data, epsilon=0.6, decay=decay)
    assert_chooses(agent, epsilon / 3 + (1 - epsilon) * np.array([0, 1, 0]))


@pytest.mark.parametrize("offset", [0, 1e9, -1e9])
def test_softmax_survives_large_and_moving_means(offset):
    means = offset + np.array([0, 1, 0.5, -3000, 0.25])
    agent = taught(fb.Softmax, fb.Gaussian(), means[:, None], temperature=0.5)
    assert_chooses(agent, softmax(means / 0.5))
    for reward in (1e5, -1e6):  # one arm's weight overflows, and then underflows
        agent.update(2, offset + reward)
        assert_chooses(agent, softmax(agent.means / 0.5))


def exp3_chances(scores, gamma):
    return gamma / len(scores) + (1 - gamma) * softmax(gamma * scores / len(scores))


def test_exp3_follows_its_recursion_past_overflow():
    agent, scores = fb.EXP3(3, 0.3, fb.Bounded(-1, 3), seed=0), np.zeros(3)
    rng = np.random.default_rng(0)
    for step in range(12_000):
        arm = agent.select()
        reward = rng.uniform(2, 3) if arm < 2 else -0.5
        scores[arm] += (reward + 1) / 4 / exp3_chances(scores, 0.3)[arm]
        agent.update(arm, reward)
        if step in (10, 100):
            assert_chooses(agent, exp3_chances(scores, 0.3))
    assert 0.1 * scores.max() > 710
    assert_allclose(agent.probabilities(), exp3_chances(scores, 0.3), rtol=1e-6)


def test_exp3_weighs_late_rewards_by_the_chance_at_decision_time():
    looped, batched = fb.EXP3(3, 0.3, seed=0), fb.EXP3(3, 0.3)
    decisions = [looped.decide() for _ in range(3)]
    rows = [(decisions[i][0], reward, decisions[i][1]) for i, reward in [(2, 1), (0, 0.5), (1, 1)]]
    scores = np.zeros(3)
    for arm, reward, probability in rows:
        looped.update(arm, reward, probability)
        scores[arm] += 3 * reward
    batched.update_many(*zip(*rows, strict=True))
    for agent in (looped, batched):
        assert_allclose(agent.probabilities(), exp3_chances(scores, 0.3))


def test_the_simulator_gives_exp3_its_probabilities_back():
    agent, env = fb.EXP3(3, 0.3, seed=1), fb.BernoulliBandit([0.2, 0.5, 0.8], seed=1)
    result = fb.simulate(agent, env, 500, seed=1, delay=40, trace=True)
    rows = []
    for step in range(500):
        arm, probability = agent.decide()
        rows.append((arm, env.pull(arm), probability))
        if step >= 40:
            agent.update(*rows[step - 40])
    assert result.arms[0].tolist() == [arm for arm, _, _ in rows]
