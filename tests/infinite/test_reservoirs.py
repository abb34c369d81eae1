"""The environment, and the figures that an independent implementation gave on it."""

import pickle

import numpy as np
import pytest
from scipy import stats

import fastbandit as fb
from tests.stats import LEVEL, assert_mean

SHAPES = [(1, 1), (3, 1), (1, 3), (0.5, 0.5)]
# Mean simple regret after 384 pulls, then its standard errors.
REGRETS = {
    "ISHA": (fb.ISHA(384), [0.0289, 0.0240, 0.252, 0.0105], [5e-4, 4e-4, 2e-3, 2e-4]),
    "bounded pool": (
        fb.DTTTS(pool=64, rule="prob_best"),
        [0.0263, 0.0250, 0.268, 0.0081],
        [1e-3, 8e-4, 4e-3, 4e-4],
    ),
    "prob_best": (
        fb.DTTTS(rule="prob_best"),
        [0.0463, 0.0383, 0.363, 0.0152],
        [17e-4, 13e-4, 7e-3, 1e-3],
    ),
    "posterior_mean": (fb.DTTTS(), [0.0411, 0.0376, 0.261, 0.0152], [15e-4, 13e-4, 4e-3, 7e-4]),
    "arm count": (
        fb.DTTTS(unplayed="arms", rule="prob_best"),
        [0.0393, 0.0312, 0.363, 0.0116],
        [14e-4, 11e-4, 7e-3, 6e-4],
    ),
}


@pytest.mark.parametrize("name", REGRETS)
def test_simple_regret(name):
    agent, regrets, errors = REGRETS[name]
    for shape, regret, error in zip(SHAPES, regrets, errors, strict=True):
        result = fb.identify(agent, fb.ReservoirBandit(*shape), 250, seed=0, max_steps=384)
        assert_mean(result.simple_regret, regret, error)


@pytest.mark.parametrize(
    ("unplayed", "played", "error"),
    [("repeats", [67.4, 58.9, 78.8, 63.2], 0.2), ("arms", [62.4, 47.2, 79.1, 54.6], 0.3)],
)
def test_arms_played(unplayed, played, error):
    for shape, expected in zip(SHAPES, played, strict=True):
        agent, env = fb.DTTTS(unplayed=unplayed), fb.ReservoirBandit(*shape)
        counts = fb.identify(agent, env, 1000, seed=0, max_steps=160).counts
        assert_mean((counts > 0).sum(axis=1), expected, error)


@pytest.mark.parametrize(
    ("best_mean", "regret", "error", "played"), [(1, 0.090, 0.004, 78.4), (0.6, 0.052, 0.002, 66.5)]
)
def test_knowing_the_best_mean(best_mean, regret, error, played):
    agent, env = fb.DTTTS(best_mean=best_mean, rule="prob_best"), fb.ReservoirBandit(0.5, 0.5, 0.6)
    result = fb.identify(agent, env, 500, seed=0, max_steps=160)
    assert_mean(result.simple_regret, regret, error)
    assert_mean((result.counts > 0).sum(axis=1), played, 0.2)


def test_siri_does_worse_than_the_others():
    agents = [fb.SiRI(384), fb.DTTTS(), fb.HTTTS(384), fb.ISHA(384), fb.Hyperband(27)]
    env = fb.ReservoirBandit(1, 1)
    regrets = [fb.identify(a, env, 300, 0, max_steps=384).simple_regret.mean() for a in agents]
    assert regrets[0] > 1.5 * max(regrets[1:])


def test_means_follow_the_reservoir_in_whatever_order_they_are_met():
    env, clone = fb.ReservoirBandit(3, 0.5, 0.6, seed=1), fb.ReservoirBandit(3, 0.5, 0.6, seed=1)
    last = clone.mean(4999)
    means = [env.mean(arm) for arm in range(5000)]
    assert means[-1] == last == pickle.loads(pickle.dumps(env)).mean(4999)
    assert env.means.tolist() == means
    assert stats.kstest(means, stats.beta(3, 0.5, scale=0.6).cdf).pvalue > LEVEL
    assert_mean([env.pull(7) for _ in range(5000)], means[7])


def test_a_finite_agent_gets_the_first_arms_and_regret_is_from_the_best_possible():
    result = fb.identify(fb.Greedy(1), fb.ReservoirBandit(1, 3, 0.8), 4000, seed=0, max_steps=1)
    assert result.counts.shape == (4000, 1)
    assert_mean(result.simple_regret, 0.8 * 3 / 4)


def test_a_users_agent_can_keep_taking_new_arms():
    class Restless:
        arm = 0

        def select(self):
            return self.arm

        def update(self, arm, reward):
            self.arm += 1

    assert np.all(fb.simulate(Restless(), fb.ReservoirBandit(1, 1), 100, 2).counts == 1)
