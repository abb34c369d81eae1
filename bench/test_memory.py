"""Memory: it follows the number of arms, and stepping leaks none."""

import resource
import sys
import tracemalloc

import numpy as np
import pytest

import fastbandit as fb

FEATURES = np.random.default_rng(0).normal(size=(4, 3))


def peak_bytes():
    usage = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return usage if sys.platform == "darwin" else 1024 * usage


def plain_step(agent):
    agent.update(agent.select(), 0.5)


def linear_step(agent):
    agent.update(FEATURES[agent.select(FEATURES)], 0.5)


def context_step(agent):
    agent.update(agent.select(FEATURES[0]), FEATURES[0], 0.5)


@pytest.mark.parametrize(
    ("agent", "step"),
    [
        (fb.ThompsonSampling(["a", "b", "c"], window=1000), plain_step),
        (fb.T3C(1000), plain_step),
        (fb.EnsemblePlusPlus(3), linear_step),
        (fb.PerArm(fb.LinearTS(3), ["a", "b"]), context_step),
    ],
    ids=lambda value: type(value).__name__,
)
def test_ten_million_steps_leak_nothing(agent, step):
    for _ in range(10_000):
        step(agent)
    blocks, peak = sys.getallocatedblocks(), peak_bytes()
    for _ in range(10**7):
        step(agent)
    assert sys.getallocatedblocks() - blocks < 100
    assert peak_bytes() - peak < 10**6


@pytest.mark.parametrize("cls", [fb.ThompsonSampling, fb.UCB, fb.EXP3])
def test_memory_follows_the_arms(race, cls):
    per_arm = {}
    for n_arms in (10**5, 10**6):
        tracemalloc.start()
        agent = cls(n_arms, seed=0)
        per_arm[n_arms] = tracemalloc.get_traced_memory()[0] / n_arms
        tracemalloc.stop()
    assert per_arm[10**6] < 1.05 * per_arm[10**5]
    env, rounds = fb.BernoulliBandit(np.linspace(0, 0.9, n_arms)), 1_200_000
    task = f"simulate: {cls.__name__}, K = 1,000,000, {per_arm[n_arms]:.0f} bytes an arm"
    race(task, "fastbandit", fb.simulate, rounds, lambda: (agent, env, rounds, 1, 0), repeats=1)
