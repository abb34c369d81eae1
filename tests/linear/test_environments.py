"""The environments, and regret on them against figures from an independent NumPy program."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import fastbandit as fb
from tests.stats import LEVEL, assert_frequencies, assert_mean

FINITE = fb.LinearBandit.random(10, 100, theta_variance=10, box=5**-0.5)
SPHERE = fb.SphereBandit(10, theta_variance=10)


def regret(env, particles, index="gaussian"):
    known = {"sigma": 1, "prior_variance": 10}
    agent = (
        fb.EnsemblePlusPlus(10, particles, index=index, **known)
        if particles
        else fb.LinearTS(10, **known)
    )
    return fb.simulate(agent, env, 1000, 400, seed=0).regret


@pytest.mark.parametrize(
    ("env", "particles", "index", "expected", "error"),
    [
        (FINITE, 0, None, 94, 2),
        (FINITE, 2, "gaussian", 147, 15),
        (FINITE, 8, "gaussian", 89, 3),
        (FINITE, 64, "gaussian", 91, 2),
        (FINITE, 2, "coordinate", 432, 48),
        (FINITE, 64, "coordinate", 81, 2),
        (SPHERE, 0, None, 375, 4),
        (SPHERE, 2, "gaussian", 1411, 41),
        (SPHERE, 8, "gaussian", 477, 9),
        (SPHERE, 16, "gaussian", 377, 5),
        (SPHERE, 16, "coordinate", 383, 5),
    ],
)
def test_regret_matches_the_reference(env, particles, index, expected, error):
    assert_mean(regret(env, particles, index), expected, error, errors=3)


def test_two_mixed_particles_beat_two_members():
    assert regret(FINITE, 2).mean() < 0.6 * regret(FINITE, 2, "coordinate").mean()


@pytest.mark.parametrize("particles", [16, 64])
def test_few_particles_reach_thompson_sampling_on_the_sphere(particles):
    assert_allclose(regret(SPHERE, particles).mean(), regret(SPHERE, 0).mean(), rtol=0.05)


def test_random_problems_have_their_laws():
    env = fb.LinearBandit.random(3000, 4, 0.5, theta_variance=4, seed=0)
    assert_allclose(np.linalg.norm(env.features, axis=1), 1)
    assert_allclose(env.means, env.features @ env.theta)
    noise = [env.pull(1) - env.means[1] for _ in range(3000)]
    box = fb.LinearBandit.random(30, 100, box=2, seed=0).features.ravel()
    for values, law in [
        (env.theta, stats.norm(0, 2)),
        (noise, stats.norm(0, 0.5)),
        (box, stats.uniform(-2, 4)),
    ]:
        assert stats.kstest(values, law.cdf).pvalue > LEVEL


def test_changing_options_keep_their_weights():
    env = fb.LinearBandit.random(4, 5, 0, changing=True, seed=0)
    features, theta = env.features, env.theta
    assert env.pull(2) == pytest.approx(features[2] @ theta)
    assert (env.features != features).all()
    assert_allclose(env.means, env.features @ theta)


class Delegate:
    def __init__(self):
        self.agent = fb.LinearTS(3)

    def select(self, features):
        return self.agent.select(features)

    def direction(self):
        return self.agent.direction()

    def update(self, x, reward):
        self.agent.update(x, reward)


def test_the_sphere_by_hand_is_the_simulator():
    agent, env, total = fb.LinearTS(3, seed=2), fb.SphereBandit(3, seed=2), 0
    for _ in range(300):
        x = agent.direction()
        agent.update(x, env.pull(x))
        total += np.linalg.norm(env.theta) - x @ env.theta
    assert fb.simulate(fb.LinearTS(3), env, 300, seed=2).regret[0] == pytest.approx(total)
    assert 0 < fb.simulate(Delegate(), env, 300, 5, seed=2).regret.mean() < 150
    with pytest.raises(ValueError, match="length 1"):
        env.pull([1, 1, 0])
    with pytest.raises(ValueError, match="sphere"):
        fb.simulate(fb.LinUCB(3), env, 5)


def test_each_pass_shows_every_row_once_in_a_random_order():
    labels = ["b", "a", "c", "a"]
    env, passes = fb.ClassificationBandit(np.arange(4)[:, None], labels, seed=0), []
    for _ in range(4000):
        passes.append(row := int(env.features[0]))
        assert env.pull(0) == (labels[row] == "a")
    passes = np.reshape(passes, (-1, 4))
    assert (np.sort(passes) == np.arange(4)).all()
    assert_frequencies(np.unique(passes, axis=0, return_counts=True)[1], np.ones(24))
    assert env.classes.tolist() == ["a", "b", "c"]


@pytest.mark.parametrize("labels", [[0], [0, np.nan], ["a", None], [[0], [1]]])
def test_bad_labels_are_refused(labels):
    with pytest.raises((ValueError, TypeError), match="label"):
        fb.ClassificationBandit([[0], [1]], labels)


def test_thompson_sampling_finds_the_hidden_peak():
    from fastbandit.reproduce import Options, hidden_peak

    (table,) = hidden_peak.run(Options(n_jobs=1)).tables.values()
    earned = table["reward a round"]
    assert min(earned[:2]) > max(earned[2:]) + 0.1
