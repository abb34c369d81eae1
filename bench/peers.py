"""Thompson sampling as people write it by hand, and the other libraries' step loops."""

from functools import cache

import numpy as np


def ladder(n_arms):
    return 0.9 * np.arange(1, n_arms + 1) / n_arms


def coin_flips(rounds):
    """Drawn beforehand, so that a step loop times the agent and nothing else."""
    return np.random.default_rng(0).random(rounds).tolist()


def step_fastbandit(agent, means, flips):
    for flip in flips:
        arm = agent.select()
        agent.update(arm, 1.0 if flip < means[arm] else 0.0)


def decide_fastbandit(agent, means, flips):
    for flip in flips:
        arm, _ = agent.decide()
        agent.update(arm, 1.0 if flip < means[arm] else 0.0)


def decide_gittins(means, flips):
    import gittins

    state = gittins.create(bits=8, horizon=3600.0)
    context, candidates = {}, [(str(arm), {}) for arm in range(len(means))]
    for time, flip in enumerate(flips):
        record = gittins.decide(state, context, candidates, time, "bench")
        gittins.learn(state, record.decision_id, 1.0 if flip < means[record.chosen] else 0.0, time)


def step_pymab(policy, means, flips):
    rng = np.random.default_rng(0)
    for flip in flips:
        arm = policy.select_action(rng=rng)
        policy.update(action=arm, reward=1.0 if flip < means[arm] else 0.0)


def step_river(means, flips):
    from river import bandit, proba

    policy, arms = bandit.ThompsonSampling(proba.Beta(), seed=0), list(range(len(means)))
    for flip in flips:
        arm = policy.pull(arms)
        policy.update(arm, flip < means[arm])


def step_mabwiser(means, flips):
    from mabwiser.mab import MAB, LearningPolicy

    policy = MAB(list(range(len(means))), LearningPolicy.ThompsonSampling(), seed=0)
    policy.fit([], [])
    for flip in flips:
        arm = policy.predict()
        policy.partial_fit([arm], [int(flip < means[arm])])


def step_numpy(means, flips):
    rng, wins, losses = np.random.default_rng(0), np.ones(len(means)), np.ones(len(means))
    for flip in flips:
        arm = rng.beta(wins, losses).argmax()
        (wins if flip < means[arm] else losses)[arm] += 1


@cache
def compiled(loop):
    import numba

    return numba.njit(loop)


def loop_bernoulli(rng, means, horizon, runs):
    regrets, top = np.zeros(runs), means.max()
    for run in range(runs):
        wins, losses = np.ones(len(means)), np.ones(len(means))
        for _ in range(horizon):
            chosen, best = 0, -1.0
            for arm in range(len(means)):
                draw = rng.beta(wins[arm], losses[arm])
                if draw > best:
                    chosen, best = arm, draw
            if rng.random() < means[chosen]:
                wins[chosen] += 1
            else:
                losses[chosen] += 1
            regrets[run] += top - means[chosen]
    return regrets


def loop_gaussian(rng, means, horizon, runs):
    regrets, top, n_arms = np.zeros(runs), means.max(), len(means)
    for run in range(runs):
        pulls, centres, widths = np.zeros(n_arms), np.zeros(n_arms), np.zeros(n_arms)
        for step in range(horizon):
            chosen, best = step, -np.inf
            for arm in range(n_arms if step >= n_arms else 0):
                draw = centres[arm] + widths[arm] * rng.standard_normal()
                if draw > best:
                    chosen, best = arm, draw
            pulls[chosen] += 1
            centres[chosen] += (means[chosen] + rng.standard_normal() - centres[chosen]) / pulls[
                chosen
            ]
            widths[chosen] = 1 / np.sqrt(pulls[chosen])
            regrets[run] += top - means[chosen]
    return regrets
