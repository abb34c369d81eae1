"""Simulated logs whose true values are known. A case returns a policy, a log and that value."""

from functools import partial

import numpy as np
from scipy import special

import fastbandit as fb


def clicks(rng, means):
    return 1.0 * (rng.random(np.shape(means)) < means)


def normal(rng, means):
    return rng.normal(means)


def lognormal(rng, means, sigma=1):
    return means * rng.lognormal(-(sigma**2) / 2, sigma, np.shape(means))


def orders(rng, means):
    """One visit in 100 ends in an order."""
    return clicks(rng, np.full(np.shape(means), 0.01)) * lognormal(rng, 100 * means)


def draw(rng, shares):
    """Return an arm for each row of probabilities."""
    return (rng.random((len(shares), 1)) > shares.cumsum(axis=1)[:, :-1]).sum(axis=1)


def target(arm, means):
    """Return the uniform policy for None, or else the policy of one arm, and its value."""
    if arm is None:
        return fb.Uniform(len(means), fb.Gaussian(sigma=1)), means.mean()
    return np.eye(len(means))[arm], means[arm]


def fixed(rng, means, n, arm=0, shares=None, rewards=clicks):
    means = np.array(means, float)
    shares = np.full(len(means), 1 / len(means)) if shares is None else np.array(shares)
    arms = rng.choice(len(means), n, p=shares)
    policy, truth = target(arm, means)
    log = {"arms": arms, "rewards": rewards(rng, means[arms]), "probabilities": shares[arms]}
    return policy, log, truth


def adaptive(rng, means, n=3000, arm=None, logger=fb.ThompsonSampling, rewards=clicks):
    means = np.array(means, float)
    agent, rows = logger(len(means), seed=rng), []
    for row in rewards(rng, np.tile(means, (n, 1))).tolist():
        choice, probability = agent.decide()
        agent.update(choice, row[choice], probability)
        rows.append((choice, row[choice], probability))
    arms, earned, probabilities = np.array(rows).T
    policy, truth = target(arm, means)
    return (
        policy,
        {"arms": arms.astype(int), "rewards": earned, "probabilities": probabilities},
        truth,
    )


def in_batches(rng, means, n, batch, arm=None):
    """Thompson sampling learns only after each batch."""
    means = np.array(means, float)
    agent, parts = fb.ThompsonSampling(len(means), seed=rng), []
    for _ in range(n // batch):
        shares, arms = agent.probabilities(), agent.select_many(batch)
        parts.append((arms, clicks(rng, means[arms]), shares[arms]))
        agent.update_many(*parts[-1][:2])
    columns = map(np.concatenate, zip(*parts, strict=True))
    policy, truth = target(arm, means)
    return policy, dict(zip(("arms", "rewards", "probabilities"), columns, strict=True)), truth


def with_contexts(rng, sharpness, n=3000, arm=None, level=0.5, rewards=clicks):
    """The log favours the arms that pay in each context, by a softmax or, for None, by learning."""
    x = rng.uniform(-1, 1, (n, 1))
    means = level * (1 + x * [-0.9, 0, 0.9])
    outcomes, contexts, each = rewards(rng, means), np.c_[np.ones(n), x], np.arange(n)
    if sharpness is None:
        agent, rows = fb.PerArm(fb.LinearTS(2, seed=rng), 3), []
        for context, row in zip(contexts, outcomes.tolist(), strict=True):
            rows.append(agent.decide(context))
            agent.update(rows[-1][0], context, row[rows[-1][0]])
        arms, probabilities = map(np.array, zip(*rows, strict=True))
    else:
        shares = special.softmax(sharpness * x * [-1, 0, 1], axis=1)
        arms = draw(rng, shares)
        probabilities = shares[each, arms]
    log = {"arms": arms, "rewards": outcomes[each, arms], "probabilities": probabilities}
    return target(arm, np.full(3, level))[0], log | {"contexts": contexts}, level


def slates(rng, n=1000):
    """Three of five arms are shown at random. Half the visitors click on nothing."""
    means, arms = np.linspace(0.5, 0.9, 5), rng.random((n, 5)).argsort(axis=1)[:, :3]
    rewards = clicks(rng, means[arms] * [1, 0.9, 0.8] * rng.integers(2, size=(n, 1)))
    log = {"arms": arms.ravel(), "rewards": rewards.ravel(), "probabilities": 0.2}
    return np.full(5, 0.2), log | {"positions": np.tile([1, 2, 3], n)}, 0.7 * 0.9 / 2


THREE, GAUSSIAN = (0.05, 0.10, 0.15), partial(fb.ThompsonSampling, model=fb.Gaussian())
CASES = {
    "Uniform, 10 arms at 0.5%; one arm": partial(fixed, means=[0.005] * 10, n=10_000),
    "Uniform, 34 arms at 0.5%; one arm": partial(fixed, means=[0.005] * 34, n=10_000),
    "Uniform, 80 arms at 0.5%; one arm": partial(fixed, means=[0.005] * 80, n=10_000),
    "Uniform, 10 arms at 5%; one arm": partial(fixed, means=[0.05] * 10, n=10_000),
    "Fixed shares, clicks; uniform": partial(
        fixed, means=THREE, n=3000, arm=None, shares=(0.6, 0.3, 0.1)
    ),
    "Fixed shares with 1% on one arm, clicks; uniform": partial(
        fixed, means=THREE, n=3000, arm=None, shares=(0.9, 0.09, 0.01)
    ),
    "Uniform, normal rewards, 300 rows; one arm": partial(
        fixed, means=(0, 1, 2), n=300, rewards=normal
    ),
    "Uniform, normal rewards, 20 rows; uniform": partial(
        fixed, means=(0, 1), n=20, arm=None, rewards=normal
    ),
    "Uniform, normal rewards, means 1,000 apart; one arm": partial(
        fixed, means=(0, 1000), n=1000, rewards=normal
    ),
    "Uniform, log-normal rewards; one arm": partial(
        fixed, means=(1, 2, 3), n=3000, rewards=lognormal
    ),
    "Uniform, log-normal with sigma 2; uniform": partial(
        fixed, means=(1, 2), n=1000, arm=None, rewards=partial(lognormal, sigma=2)
    ),
    "Uniform, rare orders; one arm": partial(fixed, means=(3, 2, 1), n=3000, rewards=orders),
    "Uniform, rare orders, 500 rows; uniform": partial(
        fixed, means=(3, 2, 1), n=500, arm=None, rewards=orders
    ),
    "Uniform slates; uniform": slates,
    "Mild softmax of a context; one arm": partial(with_contexts, sharpness=1, arm=0),
    "Softmax of a context; uniform": partial(with_contexts, sharpness=2),
    "Softmax of a context, normal rewards; one arm": partial(
        with_contexts, sharpness=2, arm=0, rewards=normal
    ),
    "Sharp softmax of a context; one arm": partial(with_contexts, sharpness=4, arm=0),
    "Very sharp softmax of a context; uniform": partial(with_contexts, sharpness=8),
    "Thompson on (.05, .10, .15); uniform": partial(adaptive, means=THREE),
    "Thompson on (.05, .10, .15); worst arm": partial(adaptive, means=THREE, arm=0),
    "Thompson on (.05, .10, .15); best arm": partial(adaptive, means=THREE, arm=2),
    "Thompson on (.2, .5, .8); uniform": partial(adaptive, means=(0.2, 0.5, 0.8), n=1000),
    "Thompson on (.5, .5); one arm": partial(adaptive, means=(0.5, 0.5), n=1000, arm=0),
    "Thompson in batches on (.05, .10, .15); worst arm": partial(
        in_batches, means=THREE, n=3000, batch=300, arm=0
    ),
    "Thompson in batches, 34 arms near 0.5%; uniform": partial(
        in_batches, means=np.linspace(0.001, 0.009, 34), n=10_000, batch=500
    ),
    "Thompson in batches on (.005, .01, .02); middle arm": partial(
        in_batches, means=(0.005, 0.01, 0.02), n=20_000, batch=500, arm=1
    ),
    "Thompson, normal rewards; worst arm": partial(
        adaptive, means=(0, 0.5, 3), n=500, arm=0, logger=GAUSSIAN, rewards=normal
    ),
    "Thompson, log-normal rewards; uniform": partial(
        adaptive, means=(1, 1.5, 2), n=500, logger=GAUSSIAN, rewards=lognormal
    ),
    "Epsilon-greedy on (.05, .10, .15); uniform": partial(
        adaptive, means=THREE, logger=fb.EpsilonGreedy
    ),
    "EXP3 on (.2, .5, .8); worst arm": partial(
        adaptive, means=(0.2, 0.5, 0.8), arm=0, logger=fb.EXP3
    ),
    "UCB on (.2, .5, .8); uniform": partial(adaptive, means=(0.2, 0.5, 0.8), logger=fb.UCB),
    "LinearTS with a context; uniform": partial(with_contexts, sharpness=None, n=1000),
}
