"""The searches for the best of finitely many arms, through every call."""

import copy
import pickle
from functools import partial

import numpy as np
import pytest
from scipy import optimize, special

import fastbandit as fb
from bench import peers
from bench.width import Fewer

STEPS, CALLS = "Best arm: a step with its stopping check", "Best arm: the other calls"
UNIT, ROWS = fb.Gaussian(1.0), 200_000


@pytest.fixture(params=[7, 1000, 10_000], ids=str)
def n_arms(request):
    return request.param


def rates(n_arms):
    return np.random.default_rng(n_arms).uniform(0.3, 0.5, n_arms)


def history(n_arms, model):
    """From 20 to 60 rewards an arm."""
    rng = np.random.default_rng(1)
    arms = np.repeat(np.arange(n_arms), rng.integers(20, 60, n_arms))
    means = rates(n_arms)[arms]
    if isinstance(model, fb.Gaussian):
        return arms, rng.normal(means)
    return arms, rng.beta(means, 1 - means) if model != fb.Bernoulli() else rng.binomial(1, means)


def trained(rule, n_arms, model, **options):
    agent = rule(n_arms, model=model, seed=0, **options)
    agent.update_many(*history(n_arms, model))
    return agent


class RoundRobin:
    """By hand, for Gaussian rewards of variance 1 or for coins, with the heuristic's cheap test."""

    def __init__(self, n_arms, model):
        self.rng, self.coins = np.random.default_rng(0), model != UNIT
        self.counts, self.totals, self.rounds = np.zeros(n_arms), np.zeros(n_arms), 0
        self.update_many(*history(n_arms, model))

    def parts(self, first, second):
        """Of the cost of the second arms' beating the first."""
        means, counts = self.means, self.counts
        x = (self.totals[first] + self.totals[second]) / (counts[first] + counts[second])
        ahead = means[first] > means[second]
        if not self.coins:
            return [ahead * counts[i] * (means[i] - x) ** 2 / 2 for i in (first, second)]
        return [
            ahead
            * counts[i]
            * (special.rel_entr(means[i], x) + special.rel_entr(1 - means[i], 1 - x))
            for i in (first, second)
        ]

    def costs(self, leader):
        costs = sum(self.parts(leader, slice(None)))
        costs[leader] = np.inf
        return costs

    def conclude(self, rounds):
        self.rounds, self.means = self.rounds + rounds, self.totals / self.counts
        self.done = self.costs(self.means.argmax()).min() > np.log((1 + np.log(self.rounds)) / 0.05)

    def update(self, arm, reward):
        self.counts[arm] += 1
        self.totals[arm] += reward
        self.conclude(1)

    def update_many(self, arms, rewards):
        self.counts += np.bincount(arms, minlength=len(self.counts))
        self.totals += np.bincount(arms, rewards, len(self.counts))
        self.conclude(len(arms))

    def select(self):
        return self.counts.argmin()


class T3C(RoundRobin):
    def lead(self):
        if self.coins:
            return self.rng.beta(self.totals + 1, self.counts - self.totals + 1).argmax()
        return (self.means + self.rng.standard_normal(len(self.means)) / self.counts**0.5).argmax()

    def challenge(self, leader):
        return self.costs(leader).argmin()

    def select(self):
        leader = self.lead()
        return leader if self.rng.random() < 0.5 else self.challenge(leader)

    def probability_best(self):
        """On a grid, to about 1e-4."""
        reach = 6 / np.sqrt(self.counts) / (1 + self.coins)
        x = np.linspace((self.means - reach).max(), (self.means + reach).max(), 200)[:, None]
        if self.coins:
            below = special.betainc(self.totals + 1, self.counts - self.totals + 1, x.clip(0, 1))
        else:
            below = special.ndtr((x - self.means) * np.sqrt(self.counts))
        middles = (below[1:] + below[:-1]) / 2 + 1e-300
        return middles.prod(axis=1) @ (np.diff(below, axis=0) / middles)

    def probabilities(self):
        """For beta = 1/2. A leader that is behind is challenged by any arm that is ahead."""
        leads, order = self.probability_best(), np.argsort(-self.means)
        chances, each = leads.copy(), leads[order[1:]] / np.arange(1, len(order))
        chances[order[:-1]] += each[::-1].cumsum()[::-1]
        chances[self.challenge(order[0])] += leads[order[0]]
        return chances / 2

    def decide(self):
        return (arm := self.select()), self.probabilities()[arm]


class TTTS(T3C):
    def challenge(self, leader):
        while (arm := self.lead()) == leader:
            pass
        return arm

    def probabilities(self):
        leads = self.probability_best()
        odds = leads / (1 - leads)
        return leads * (1 + odds.sum() - odds) / 2


class BestChallenger(T3C):
    def lead(self):
        return self.means.argmax()

    def select(self):
        return self.counts.argmin() if self.counts.min() ** 2 < self.rounds else super().select()


class TTEI(T3C):
    def best(self, gains, deviations):
        z = gains / deviations
        return (deviations * (z * special.ndtr(z) + np.exp(-z * z / 2) / 2.5066283)).argmax()

    def lead(self):
        return self.best(self.means - self.means.max(), self.counts**-0.5)

    def challenge(self, leader):
        gains = self.means - self.means[leader]
        gains[leader] = -1e3
        return self.best(gains, np.sqrt(1 / self.counts + 1 / self.counts[leader]))


def allocation(means):
    """For Gaussian arms, where one root is enough."""
    best = means.argmax()
    squares = np.delete(means[best] - means + 1e-9, best) ** 2
    top = squares.min() * (1 - 1e-9)
    y = optimize.brentq(lambda y: np.sum((y / (squares - y)) ** 2) - 1, 0, top, xtol=top * 1e-6)
    ratios = np.insert(y / (squares - y), best, 1)
    return ratios / ratios.sum()


class TrackAndStop(RoundRobin):
    def select(self):
        return (self.counts - self.rounds * allocation(self.means)).argmin()


class UGapE(RoundRobin):
    def select(self):
        reach = np.sqrt(2 * np.log((1 + np.log(self.rounds)) / 0.05) / self.counts)
        upper = self.means + reach
        second, first = np.argpartition(upper, -2)[-2:]
        gaps = upper[first] - self.means + reach
        gaps[first] += upper[second] - upper[first]
        pick = gaps.argmin()
        return min(pick, second if pick == first else first, key=self.counts.__getitem__)


NAMES = {fb.Bernoulli(): "", UNIT: ", Gaussian(1)", fb.Gaussian(): ", Gaussian()"}
NAMES[fb.Bounded(0, 1)] = ", Bounded"
GAUSSIAN = [T3C, TTTS, TTEI, BestChallenger, TrackAndStop, UGapE, RoundRobin]
RULES = [(T3C, fb.Bernoulli()), (TTTS, fb.Bernoulli()), *((rule, UNIT) for rule in GAUSSIAN)]


@pytest.mark.parametrize(("hand", "model"), RULES)
def test_step(audit, hand, model, n_arms):
    """From Python, and in the simulator. Delta is so small that no search ends."""
    agent = trained(getattr(fb, hand.__name__), n_arms, model, delta=1e-100)
    flips, means = peers.coin_flips(2000), rates(n_arms).tolist()
    steps, size = min(2000, 1_000_000 // n_arms), f"K = {n_arms:,}"
    peers.step_fastbandit(agent, means, flips[:200])  # past the first draws of every arm
    name, few = hand.__name__ + NAMES[model], steps // 10
    peer = Fewer(partial(peers.step_fastbandit, hand(n_arms, model), means, flips[:few]), few)
    ours = peers.step_fastbandit, lambda: (copy.copy(agent), means, flips[:steps])
    audit(STEPS, name, size, ours, {"NumPy": peer}, steps)
    if hand is T3C:
        env = (fb.GaussianBandit if model == UNIT else fb.BernoulliBandit)(means)
        ours = partial(fb.identify, agent, env, 1, 0, 1, 20_000)
        audit(STEPS, f"{name}, identify", size, ours, {"NumPy": peer}, 20_000)


def test_sequential_halving(audit, n_arms):
    def by_hand(budget, rng):
        """A whole round at a time, which only a simulation allows."""
        alive, totals, rounds = np.arange(n_arms), np.zeros(n_arms), (n_arms - 1).bit_length()
        for _ in range(rounds):
            each = budget // rounds // len(alive)
            totals[alive] += rng.normal(means[alive], size=(each, len(alive))).sum(axis=0)
            alive = alive[np.argsort(totals[alive])[len(alive) // 2 :]]

    means = rates(n_arms)
    ours = partial(fb.identify, fb.SequentialHalving(n_arms, ROWS), fb.GaussianBandit(means), 1, 0)
    peer = {"NumPy, by rounds": partial(by_hand, ROWS, np.random.default_rng(0))}
    audit(STEPS, "SequentialHalving, identify", f"K = {n_arms:,}", ours, peer, ROWS)


@pytest.mark.parametrize("model", NAMES, ids=repr)
@pytest.mark.parametrize("hand", [T3C, TTTS])
def test_chances(audit, hand, model, n_arms):
    agent, size = trained(getattr(fb, hand.__name__), n_arms, model), f"K = {n_arms:,}"
    peer = hand(n_arms, model) if model in (UNIT, fb.Bernoulli()) and n_arms <= 1000 else None
    for call in ["decide", "probabilities", "probability_best"][: 3 if hand is T3C else 2]:
        others = peer and {"NumPy": getattr(peer, call)}
        audit(CALLS, f"{hand.__name__}{NAMES[model]}: {call}", size, getattr(agent, call), others)
    if hand is T3C:
        audit(CALLS, f"T3C{NAMES[model]}: summary", size, agent.summary)
        if n_arms <= 1000:
            audit(CALLS, f"T3C{NAMES[model]}: summary with lifts", size, partial(agent.summary, 0))


def test_chances_with_epsilon_and_far_into_the_tail(audit, n_arms):
    size = f"K = {n_arms:,}"
    audit(CALLS, "T3C, epsilon: decide", size, trained(fb.T3C, n_arms, UNIT, epsilon=1).decide)
    audit(
        CALLS,
        "TTEI, all arms tied: decide",
        size,
        fb.TTEI(n_arms, fb.Gaussian(1, prior_variance=1)).decide,
    )
    agent = trained(fb.TTTS, n_arms, fb.Bernoulli())
    agent.update_many([0] * 1000, [1] * 1000)
    audit(CALLS, "TTTS, a sure leader: decide", size, agent.decide)


def test_the_other_calls(audit, n_arms, tmp_path):
    def time(row, ours, theirs=None, steps=1):
        audit(CALLS, row, f"K = {n_arms:,}", ours, theirs and {"NumPy": theirs}, steps)

    agent, hand = trained(fb.T3C, n_arms, fb.Bernoulli()), T3C(n_arms, fb.Bernoulli())
    time("T3C: construct", partial(fb.T3C, n_arms))
    time("T3C: copy", partial(copy.copy, agent))
    time("T3C: pickle and back", lambda: pickle.loads(pickle.dumps(agent)))
    time("T3C: save", partial(fb.save, agent, tmp_path / "agent"))
    time("T3C: load", partial(fb.load, tmp_path / "agent"))
    time(
        "T3C: select_many, a choice", partial(agent.select_many, 5000), Fewer(hand.select, 1), 5000
    )
    half = list(range(0, n_arms, 2))
    time("T3C: select(available)", partial(agent.select, half), hand.select)

    rng = np.random.default_rng(2)
    arms, rewards = rng.integers(n_arms, size=ROWS), rng.binomial(1, 0.4, ROWS).astype(float)
    ours, theirs = (partial(x.update_many, arms, rewards) for x in (agent, hand))
    time("T3C: update_many, a row", ours, theirs, ROWS)
    labels = [f"item {arm}" for arm in range(n_arms)]
    named, places = [labels[arm] for arm in arms], {x: arm for arm, x in enumerate(labels)}
    ours = partial(fb.T3C(labels).update_many, named, rewards)
    time(
        "T3C: update_many with labels, a row",
        ours,
        lambda: hand.update_many(np.array([places[x] for x in named]), rewards),
        ROWS,
    )
    ours = partial(fb.T3C(n_arms, fb.Gaussian()).update_many, arms, rng.normal(size=ROWS))
    time("T3C, Gaussian(): update_many, a row", ours, steps=ROWS)

    means = rates(n_arms)
    time("optimal_allocation", partial(fb.optimal_allocation, means))
    ours = partial(fb.optimal_allocation, means, UNIT)
    time("optimal_allocation, Gaussian(1)", ours, partial(allocation, means))
