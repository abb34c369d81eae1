import numpy as np
from scipy import stats

import fastbandit as fb
from tests.stats import LEVEL

MU1 = (0.5, 0.9, 0.4, 0.45, 0.44999)
MU2 = (1, 0.8, 0.75, 0.7)
UNIT = fb.Gaussian(1.0)
RULES = [fb.T3C, fb.TTTS, fb.TTEI, fb.BestChallenger, fb.TrackAndStop, fb.UGapE, fb.RoundRobin]
MODELS = {
    "bernoulli": fb.Bernoulli(),
    "bounded": fb.Bounded(-1, 3),
    "gaussian": UNIT,
    "student": fb.Gaussian(),
    "poisson": fb.Poisson(),
}


def assert_keeps_delta(wrong, runs, delta):
    assert wrong <= stats.binom.isf(LEVEL, runs, delta), wrong / runs


def fed(agent, streams):
    """The agent, after one batch with a stream of rewards for each arm."""
    arms = np.repeat(np.arange(len(streams)), [len(stream) for stream in streams])
    agent.update_many(arms, np.concatenate(streams))
    return agent


def coins(successes, pulls):
    return np.r_[np.zeros(pulls - successes), np.ones(successes)]


def spaced(mean, pulls, deviation=1.0):
    """Distinct rewards with exactly this mean and standard deviation."""
    steps = np.linspace(-1, 1, pulls)
    return mean + deviation * steps / steps.std() if pulls > 1 else np.array([mean])


def draws(name, rng, mean, size):
    """Rewards that fit the named model, for a mean from 0 to 1."""
    if name == "bernoulli":
        return (rng.random(size) < mean).astype(float)
    if name == "bounded":
        return 4 * rng.beta(mean + 1, 3 - mean, size) - 1
    return rng.poisson(mean, size) * 1.0 if name == "poisson" else rng.normal(mean, 1, size)


class Revenue:
    """Few buyers, with log-normal amounts."""

    def __init__(self, buyers, spreads, means):
        self.buyers, self.spreads, self.means = map(np.array, (buyers, spreads, means))

    def stream(self, rng, arm, size):
        spread = self.spreads[arm]
        amounts = rng.lognormal(-(spread**2) / 2, spread, size) * self.means[arm] / self.buyers[arm]
        return amounts * (rng.random(size) < self.buyers[arm])

    def play(self, agent, rng, batch, batches):
        for _ in range(batches):
            arms, rewards = agent.select_many(batch), np.empty(batch)
            for arm in range(len(self.means)):
                rewards[arms == arm] = self.stream(rng, arm, np.sum(arms == arm))
            agent.update_many(arms, rewards)
            if agent.done:
                break
        return agent
