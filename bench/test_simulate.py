"""A round of Thompson sampling in `simulate`, beside the whole loop written in Numba."""

import numpy as np
import pytest

import fastbandit as fb
from bench import peers


def clicks(n_arms):
    return np.random.default_rng(n_arms).uniform(0.01, 0.05, n_arms)


# The means, the horizon, and the ratio to reach.
INSTANCES = {
    "ladder, K = 10, T = 10,000": (peers.ladder(10), 10_000, 5),
    "ladder, K = 100, T = 100,000": (peers.ladder(100), 100_000, 20),
    "ladder, K = 1,000, T = 100,000": (peers.ladder(1000), 100_000, 20),
    "clicks, K = 24, T = 100,000": (clicks(24), 100_000, 5),
    "clicks, K = 60, T = 10,000": (clicks(60), 10_000, 5),
    "ladder, K = 2, T = 20": (peers.ladder(2), 20, 2),
    "ladder, K = 10, T = 100": (peers.ladder(10), 100, 2),
    "ladder, K = 1,000, T = 100": (peers.ladder(1000), 100, 2),
    "equal, K = 2, T = 10,000": (np.full(2, 0.5), 10_000, 2),
    "equal, K = 5, T = 1,000": (np.full(5, 0.5), 1000, 2),
    "equal, K = 100, T = 10,000": (np.full(100, 0.5), 10_000, 2),
    "Gaussian ladder, K = 2, T = 1,000": (peers.ladder(2), 1000, 2),
    "Gaussian ladder, K = 10, T = 10,000": (peers.ladder(10), 10_000, 2),
    "Gaussian equal, K = 10, T = 1,000": (np.zeros(10), 1000, 2),
    "Gaussian ladder, K = 100, T = 10,000": (peers.ladder(100), 10_000, 2),
}
DRAWS = 10**7  # at least, in each timing


@pytest.mark.parametrize("contestant", ["fastbandit", "Numba"])
@pytest.mark.parametrize("instance", INSTANCES)
def test_one_thread(race, instance, contestant):
    means, horizon, target = INSTANCES[instance]
    runs, gaussian = -(-DRAWS // (horizon * max(len(means), 10))), "Gaussian" in instance
    if contestant == "fastbandit":
        agent = fb.ThompsonSampling(len(means), fb.Gaussian(1) if gaussian else fb.Bernoulli())
        env = (fb.GaussianBandit if gaussian else fb.BernoulliBandit)(means)
        run, arguments = fb.simulate, (agent, env, horizon, runs, 0)
    else:
        run = peers.compiled(peers.loop_gaussian if gaussian else peers.loop_bernoulli)
        arguments = np.random.default_rng(0), means, horizon, runs
        run(*arguments[:2], 1, 1)  # compile
    race(f"simulate: {instance}", contestant, run, horizon * runs, lambda: arguments, target, 3)


@pytest.mark.parametrize(("contestant", "n_jobs"), [("fastbandit", 2), ("one thread", 1)])
def test_two_threads(race, contestant, n_jobs):
    arguments = (
        fb.ThompsonSampling(10),
        fb.BernoulliBandit(peers.ladder(10)),
        10_000,
        2000,
        0,
        n_jobs,
    )
    race("simulate: two threads", contestant, fb.simulate, 2 * 10**7, lambda: arguments, 1.8, 3)
