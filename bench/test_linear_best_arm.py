"""Searches over linear arms, beside the same greedy LinearT3C in NumPy."""

from functools import partial

import numpy as np
import pytest

import fastbandit as fb
from bench import OURS

STEPS = 2000
RULES = {
    name: getattr(fb, name)
    for name in [
        "LinearT3C",
        "LinearTTTS",
        "LinGapE",
        "LinGame",
        "LinGameC",
        "XYStatic",
        "GOptimal",
    ]
} | {"uniform": fb.FixedDesign, "plain LinearT3C": partial(fb.LinearT3C, greedy=False)}


class NumPyT3C:
    """The same O(K d) square-root update, draw and stopping test, a few NumPy calls each."""

    def __init__(self, features, rewards):
        self.arms, self.rng = np.linalg.qr(features)[0], np.random.default_rng(0)
        self.means, self.log_det = self.arms @ (rewards @ self.arms), 0.0
        self.variances = np.square(self.arms).sum(axis=1)
        self.judge()

    def weigh(self, leader):
        steps = self.arms - self.arms[leader]
        distances = np.einsum("ij,ij->i", steps, steps)
        distances[leader] = 1
        costs = np.maximum(self.means[leader] - self.means, 0) ** 2 / distances
        costs[leader] = np.inf
        return costs

    def judge(self):
        self.leader = self.means.argmax()
        self.costs = self.weigh(self.leader)
        self.done = self.costs.min() > 1400 + self.log_det

    def select(self):
        arms = self.arms
        leader = (self.means + arms @ self.rng.standard_normal(arms.shape[1])).argmax()
        rival = (self.costs if leader == self.leader else self.weigh(leader)).argmin()
        return ((arms @ (arms[leader] - arms[rival])) ** 2 / (1 + self.variances)).argmax()

    def update(self, arm, reward):
        shared = self.arms @ self.arms[arm]
        growth = 1 + shared[arm]
        self.means += shared * ((reward - self.means[arm]) / growth)
        self.variances -= shared * shared / growth
        self.arms -= shared[:, None] * (self.arms[arm] / (growth + growth**0.5))
        self.log_det += np.log(growth)
        self.judge()


def instance(n_arms, dim):
    """Random unit vectors, of which the closest two are the best, and too close to tell apart.

    The search therefore goes on, with its stopping test, through every timed step.
    """
    features = np.random.default_rng([0, dim]).normal(size=(n_arms, dim))
    features /= np.linalg.norm(features, axis=1, keepdims=True)
    best, second = divmod(np.triu(features @ features.T + 1, 1).argmax(), n_arms)
    return features, features @ (0.099 * features[best] + 0.001 * features[second])


def warmed(rule, features, means):
    agent = rule(features, 1e-300, seed=0)
    agent.update_many(range(len(means)), means)
    return agent


def play(agent, means, noise):
    for error in noise:
        arm = agent.select()
        agent.update(arm, means[arm] + error)
    assert not agent.done


@pytest.mark.parametrize(("n_arms", "dim"), [(20, 10), (3, 2), (200, 10), (2000, 10), (200, 100)])
@pytest.mark.parametrize("contestant", [OURS, "NumPy"])
def test_step(race, contestant, n_arms, dim):
    features, means = instance(n_arms, dim)
    noise = np.random.default_rng(1).normal(size=STEPS).tolist()

    def setup():
        ours = contestant == OURS
        agent = warmed(fb.LinearT3C, features, means) if ours else NumPyT3C(features, means)
        return agent, means.tolist(), noise

    target = 20 if (n_arms, dim) == (20, 10) else None
    race(f"LinearT3C step, K = {n_arms}, d = {dim}", contestant, play, STEPS, setup, target)


@pytest.mark.parametrize("name", RULES)
def test_simulator(race, name):
    features, means = instance(20, 10)
    agent, world = warmed(RULES[name], features, means), fb.GaussianBandit(means)

    def run():
        fb.identify(agent, world, seed=0, max_steps=20 * STEPS)

    race(f"{name} in identify, K = 20, d = 10", OURS, run, 20 * STEPS)


def test_batches(race):
    features, means = instance(20, 10)

    def run(agent):
        for _ in range(10):
            arms = agent.select_many(STEPS)
            agent.update_many(arms, means[arms])

    task = f"LinearT3C in batches of {STEPS}, K = 20, d = 10"
    race(task, OURS, run, 10 * STEPS, lambda: (warmed(fb.LinearT3C, features, means),))
