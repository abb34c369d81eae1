"""The gradient bandit against its formula, and its defaults on problems that users have."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax

import fastbandit as fb
from tests.stats import assert_frequencies
from tests.support import without_caches


class Reference:
    """Equation 2.12 of Sutton and Barto, a row at a time."""

    def __init__(self, n_arms, step_size=0.05, baseline=True, scale=None):
        self.preferences, self.seen = np.zeros(n_arms), []
        self.step_size, self.baseline, self.scale = step_size, baseline, scale

    def policy(self, offered=True):
        return softmax(np.where(offered, self.preferences, -np.inf))

    def learn(self, arms, rewards, probabilities=None, offered=True):
        self.seen += list(rewards)
        baseline = np.mean(self.seen) if self.baseline else 0
        scale = self.scale or np.sqrt(np.mean((np.array(self.seen) - baseline) ** 2))
        if probabilities is None:
            probabilities = self.policy(offered)[arms]
        steps = min(len(arms), 32)
        for _ in range(steps if scale else 0):
            pi = self.policy(offered)
            move = sum(
                (reward - baseline) / scale * (np.eye(len(pi))[arm] - pi) * pi[arm] / probability
                for arm, reward, probability in zip(arms, rewards, probabilities, strict=True)
            )
            move *= self.step_size / steps
            self.preferences += move / max(1, abs(move).max())


OPTIONS = [{}, {"step_size": 0.1, "scale": 1}, {"baseline": False}, {"step_size": 2, "scale": 3}]


@pytest.mark.parametrize("options", OPTIONS, ids=str)
@pytest.mark.parametrize("share_offered", [1, 0.6])
def test_it_follows_the_formula(options, share_offered):
    agent, reference = fb.GradientBandit(4, **options, seed=0), Reference(4, **options)
    rng = np.random.default_rng(0)
    for _ in range(200):
        offered = (rng.random(4) < share_offered) | (np.arange(4) == 0)
        arm, probability = agent.decide(np.flatnonzero(offered))
        assert probability == pytest.approx(reference.policy(offered)[arm])
        reward, agent = rng.normal(4 + arm / 4), without_caches(agent)
        agent.update(arm, reward)
        reference.learn([arm], [reward], offered=offered)
    assert_allclose(agent.preferences, reference.preferences, atol=1e-9)
    assert_frequencies(np.bincount(agent.select_many(20_000), minlength=4), reference.policy())


@pytest.mark.parametrize("options", OPTIONS[:3], ids=str)
@pytest.mark.parametrize("logged", [False, True])
def test_batches_follow_the_formula_in_any_order(options, logged):
    agent, reference = fb.GradientBandit(4, **options), Reference(4, **options)
    rng = np.random.default_rng(0)
    for n in (5, 1, 1, 20, 1, 300):
        columns = [rng.integers(4, size=n), rng.normal(4, size=n), rng.uniform(0.01, 1, n)]
        columns, order = columns[: 2 + logged], rng.permutation(n)
        reference.learn(*columns)
        agent.update_many(*(column[order] for column in columns))
        assert_allclose(agent.preferences, reference.preferences, atol=1e-9)


@pytest.mark.parametrize(("unit", "offset"), [(1e-90, 0), (1e90, 0), (1, 1e9), (0.01, -500)])
def test_units_do_not_matter(unit, offset):
    plain, other, rng = fb.GradientBandit(3), fb.GradientBandit(3), np.random.default_rng(0)
    for n in [10] + [1] * 100:
        arms = rng.integers(3, size=n)
        rewards = rng.normal(arms)
        plain.update_many(arms, rewards)
        other.update_many(arms, offset + unit * rewards)
    assert plain.preferences.argmax() == 2
    assert_allclose(other.preferences, plain.preferences, atol=1e-5)


@pytest.mark.parametrize("timing", [{}, {"delay": 300}, {"batch": 300}], ids=str)
def test_the_defaults_learn_however_late_the_rewards(timing):
    env = fb.GaussianBandit([1000, 1050, 1100], sigma=100)
    result = fb.simulate(fb.GradientBandit(3), env, 4000, runs=50, seed=0, trace=True, **timing)
    assert (result.arms[:, -500:] == 2).mean() > 0.9


def test_logged_probabilities_undo_a_lopsided_log():
    rng, shares = np.random.default_rng(0), np.array([0.2, 0.75, 0.05])
    agent, arms = fb.GradientBandit(3), rng.choice(3, 5000, p=shares)
    agent.update_many(arms, rng.normal(np.array([-3, 0.5, 1])[arms]), shares[arms])
    assert agent.probabilities()[2] > 0.9


def test_it_finds_the_runner_up_for_when_the_best_arm_is_away():
    agent, env = fb.GradientBandit(3, seed=0), fb.GaussianBandit([0, 1, 4], seed=0)
    for step in range(4000):
        arm = agent.select([0, 1] if step % 2 else None)
        agent.update(arm, env.pull(arm))
    assert agent.probabilities()[2] > 0.9
    assert agent.probabilities([0, 1])[1] > 0.9


def test_a_change_of_arms_keeps_the_preferences_and_the_baseline():
    agent, reference = fb.GradientBandit(["a", "b", "c"]), Reference(3)
    agent.update_many(["a", "b", "c"], [1, 5, 2])
    reference.learn([0, 1, 2], [1, 5, 2])
    agent.remove_arm("a")
    agent.add_arm("d")
    reference.preferences = reference.preferences[[1, 2, 1]]
    agent.update("d", 7)
    reference.learn([2], [7])
    assert_allclose(agent.preferences, reference.preferences)


@pytest.mark.parametrize("options", [{}, {"step_size": 1e100, "scale": 1e-100}], ids=str)
def test_extreme_rows_move_a_preference_by_at_most_one(options):
    agent = fb.GradientBandit(2, **options)
    agent.update(0, -1e100, 1e-300)
    agent.update(1, 1e100, 1e-300)
    assert_allclose(pickle.loads(pickle.dumps(agent)).preferences, [-1, 1])


@pytest.mark.parametrize(("name", "value"), [("step_size", 0), ("scale", -1), ("baseline", 0.5)])
def test_bad_settings_are_refused(name, value):
    with pytest.raises((ValueError, TypeError), match=name):
        fb.GradientBandit(2, **{name: value})
