"""Studies, beside pymab's compiled experiments and loops written by hand."""

import io
from functools import partial

import numpy as np
import pymab
import pytest
from matplotlib import pyplot
from pymab import policies

import fastbandit as fb
from bench.width import Fewer
from bench.width.by_hand import finite as by_hand
from bench.width.test_finite import RULES, chances

TITLE = "Studies: a round"
SIZES = {"K = 7": (7, 5000, 20), "K = 300": (300, 30_000, 2), "K = 3,000": (3000, 100_000, 1)}


@pytest.fixture(params=SIZES)
def size(request):
    return request.param


def experiment(agents, means, horizon, runs):
    env = pymab.BanditEnvironment(means, pymab.BernoulliReward())
    config = pymab.ExperimentConfig(horizon, runs, seed=0, backend="rust")
    return pymab.Experiment(environment=env, policies=agents, config=config).run()


@pytest.mark.parametrize("rule", [rule for rule in RULES if RULES[rule][1] == "pymab"])
def test_simulate(audit, rule, size):
    (n_arms, horizon, runs), (make, _, make_peer) = SIZES[size], RULES[rule]
    means, horizon = chances(n_arms), 2 * n_arms + 2000 if rule == "Thompson, discount" else horizon
    ours = partial(fb.simulate, make(n_arms), fb.BernoulliBandit(means), horizon, runs, 0)
    few = 100_000 // n_arms + 100  # at 3,000 arms its rounds take a millisecond each
    theirs = Fewer(partial(experiment, {rule: make_peer(n_arms)}, means, few, 1), few)
    audit(TITLE, rule, size, ours, {"pymab": theirs}, horizon * runs)


def batches_by_hand(means, horizon, batch):
    agent = by_hand.Thompson(len(means))
    for _ in range(horizon // batch):
        arms = agent.select_many(batch)
        agent.update_many(arms, agent.rng.random(batch) < means[arms])


def test_batches_and_delay(audit, size):
    n_arms, horizon, runs = SIZES[size]
    agent, means = fb.ThompsonSampling(n_arms), chances(n_arms)
    ours = partial(
        fb.simulate, agent, fb.BernoulliBandit(means), horizon, runs, 0, batch=100, delay=50
    )
    theirs = Fewer(partial(batches_by_hand, means, 500, 100), 500)
    audit(TITLE, "Thompson, batch=100, delay=50", size, ours, {"NumPy": theirs}, horizon * runs)


class Rotation:
    """A user's agent that costs next to nothing, so that the loop around it is what is timed."""

    def __init__(self, n_arms):
        self.n_arms, self.arm = n_arms, 0

    def select(self):
        return self.arm

    def update(self, arm, reward):
        self.arm = (arm + 1) % self.n_arms


class Coins:
    def __init__(self, means):
        self.n_arms, self.means, self.rng = len(means), means, np.random.default_rng(0)

    def pull(self, arm):
        return float(self.rng.random() < self.means[arm])


def loop_by_hand(agent, env, horizon):
    counts, regret = np.zeros(env.n_arms, int), 0.0
    for _ in range(horizon):
        arm, means = agent.select(), env.means
        agent.update(arm, env.pull(arm))
        counts[arm] += 1
        regret += means.max() - means[arm]


def test_users_own_classes(audit, size):
    n_arms, means = SIZES[size][0], chances(SIZES[size][0])
    for row, make, env in [
        ("a Python agent", Rotation, fb.BernoulliBandit(means)),
        ("a Python environment", fb.UCB, Coins(means)),
    ]:
        ours = partial(fb.simulate, make(n_arms), env, 5000)
        theirs = partial(loop_by_hand, make(n_arms), Coins(means), 5000)
        audit(TITLE, row, size, ours, {"NumPy": theirs}, 5000)


class Sliding(Coins):
    def __init__(self, phases, period):
        super().__init__(phases[0])
        self.phases, self.period, self.clock = phases, period, 0

    def pull(self, arm):
        reward = super().pull(arm)
        self.clock += 1
        phase, elapsed = divmod(self.clock, self.period)
        start, end = self.phases[phase % 2], self.phases[1 - phase % 2]
        self.means = start + elapsed / self.period * (end - start)
        return reward


def pull_each(env, arms):
    for arm in arms:
        env.pull(arm)


def test_environments(audit, size):
    means = chances(SIZES[size][0])
    phases, arms = np.array([means, means[::-1]]), [i % len(means) for i in range(500)]
    for row, make, hand in [
        ("BernoulliBandit", partial(fb.BernoulliBandit, means), partial(Coins, means)),
        (
            "gradual ChangingBandit",
            partial(fb.ChangingBandit, phases, 100, gradual=True),
            partial(Sliding, phases, 100),
        ),
    ]:
        audit(TITLE, f"making a {row}", size, make, {"NumPy": hand})
        ours, theirs = (partial(pull_each, x(), arms) for x in (make, hand))
        audit(TITLE, f"a pull of a {row}", size, ours, {"NumPy": theirs}, len(arms))


def test_compare(audit, size):
    (n_arms, horizon, _), rules = SIZES[size], ["Thompson", "UCB", "epsilon-greedy"]
    means, few = chances(n_arms), 100_000 // n_arms + 100
    agents = {rule: RULES[rule][0](n_arms) for rule in rules}
    ours = partial(fb.compare, agents, fb.BernoulliBandit(means), horizon, 2, 0)
    peers = {rule: RULES[rule][2](n_arms) for rule in rules}
    theirs = Fewer(partial(experiment, peers, means, few, 2), 6 * few)
    audit(TITLE, "compare, three agents", size, ours, {"pymab": theirs}, 6 * horizon)


def test_a_tiny_study(audit, size):
    n_arms = SIZES[size][0]
    means = chances(n_arms)
    ours = partial(fb.simulate, fb.ThompsonSampling(n_arms), fb.BernoulliBandit(means), 10, seed=0)
    policy = policies.BernoulliThompsonSamplingPolicy(n_arms=n_arms)
    audit(
        TITLE,
        "a whole study of 10 rounds",
        size,
        ours,
        {"pymab": partial(experiment, {"Thompson": policy}, means, 10, 1)},
    )


def drawn(plot):
    plot()
    pyplot.savefig(io.BytesIO(), format="png")
    pyplot.close("all")


def plot_by_hand(regret):
    mean, margin = regret.mean(axis=0), 2 * regret.std(axis=0) / np.sqrt(len(regret))
    _, ax = pyplot.subplots(layout="constrained")
    ax.plot(mean)
    ax.fill_between(np.arange(len(mean)), mean - margin, mean + margin, alpha=0.2)
    ax.set(xlabel="round", ylabel="mean regret")


def test_plot(audit, size):
    n_arms, horizon, _ = SIZES[size]
    means = chances(n_arms)
    result = fb.simulate(fb.UCB(n_arms), fb.BernoulliBandit(means), horizon, 20, 0, trace=True)
    theirs = partial(plot_by_hand, (means.max() - means[result.arms]).cumsum(axis=1))
    audit(
        TITLE,
        "a whole regret plot",
        size,
        partial(drawn, result.plot),
        {"Matplotlib": partial(drawn, theirs)},
    )


def steps_by_hand(values, **labels):
    _, ax = pyplot.subplots(layout="constrained")
    ax.step(np.sort(values), np.arange(1, len(values) + 1) / len(values), where="post")
    ax.set(**labels)


def test_plot_of_stopping_times(audit, size):
    agent, env = fb.T3C(2, fb.Gaussian(1)), fb.GaussianBandit([0, 1])
    result = fb.identify(agent, env, runs=10 * SIZES[size][0], seed=0)
    theirs = partial(steps_by_hand, result.samples, xlabel="samples", ylabel="share stopped")
    peers = {"Matplotlib": partial(drawn, theirs)}
    audit(TITLE, "a whole plot of 10 K stopping times", size, partial(drawn, result.plot), peers)
