"""Searches for the best arm as a competent user of NumPy would write them."""

import numpy as np
import pandas as pd
from scipy import optimize, special

import fastbandit as fb
from bench.width.by_hand import replacing


class Saved:
    """Its arrays go to a file, as safely as ours do."""

    def save(self, path):
        with replacing(path) as file:
            np.savez(file, **{k: v for k, v in vars(self).items() if isinstance(v, np.ndarray)})

    @classmethod
    def load(cls, path):
        agent = cls.__new__(cls)
        with np.load(path) as saved:
            vars(agent).update(saved, rng=np.random.default_rng(0))
        return agent


class RoundRobin(Saved):
    """With the heuristic's cheap test. Rewards other than coins are weighed as normal."""

    def __init__(self, n_arms, model, epsilon=0):
        self.rng, self.rounds, self.epsilon = np.random.default_rng(0), 0, epsilon
        self.coins, self.known = isinstance(model, fb.Bernoulli), bool(getattr(model, "sigma", 0))
        self.learns = not (self.coins or self.known)
        self.student = self.learns and isinstance(model, fb.Gaussian)
        self.counts, self.totals = np.zeros(n_arms), np.zeros(n_arms)
        self.squares = np.zeros(n_arms) if self.learns else None

    def errors(self):
        """The variance of each mean."""
        if self.learns:
            return (self.squares / self.counts - self.means**2) / self.counts
        return 1 / self.counts

    def costs(self, leader):
        means, counts = self.means, self.counts
        if self.coins:
            x = (self.totals[leader] + self.totals) / (counts[leader] + counts)
            costs = (means[leader] > means) * sum(
                n * (special.rel_entr(mean, x) + special.rel_entr(1 - mean, 1 - x))
                for n, mean in [(counts[leader], means[leader]), (counts, means)]
            )
        else:
            errors, gaps = self.errors(), np.maximum(means[leader] + self.epsilon - means, 0)
            costs = gaps * gaps / (2 * (errors[leader] + errors))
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
        if self.learns:
            self.squares += np.bincount(arms, rewards * rewards, len(self.counts))
        self.conclude(len(arms))

    def select(self):
        return self.counts.argmin()


class T3C(RoundRobin):
    def shapes(self):
        if self.coins:
            return self.totals + 1, self.counts - self.totals + 1
        size = self.means * (1 - self.means) / self.errors()
        return size * self.means + 1, size * (1 - self.means) + 1

    def lead(self):
        if self.known:
            noise = self.rng.standard_normal(len(self.means))
            return (self.means + noise / self.counts**0.5).argmax()
        if self.student:
            noise = self.rng.standard_t(self.counts - 2)
            return (self.means + noise * self.errors() ** 0.5).argmax()
        return self.rng.beta(*self.shapes()).argmax()

    def challenge(self, leader):
        return self.costs(leader).argmin()

    def select(self):
        leader = self.lead()
        return leader if self.rng.random() < 0.5 else self.challenge(leader)

    def select_many(self, n):
        """For coins: all the draws at once, and one challenger for each leader that needs one."""
        arms = self.rng.beta(*self.shapes(), (n, len(self.means))).argmax(axis=1)
        ceded = self.rng.random(n) < 0.5
        leaders, places = np.unique(arms[ceded], return_inverse=True)
        arms[ceded] = np.array([self.challenge(leader) for leader in leaders], int)[places]
        return arms

    def below(self, x):
        if self.known:
            return special.ndtr((x - self.means) * np.sqrt(self.counts))
        if self.student:
            return special.stdtr(self.counts - 2, (x - self.means) / np.sqrt(self.errors()))
        return special.betainc(*self.shapes(), x.clip(0, 1))

    def probability_best(self):
        """On a grid, to about 1e-4."""
        reach = 6 * np.sqrt(self.errors()) / (1 + self.coins)
        x = np.linspace((self.means - reach).max(), (self.means + reach).max(), 200)
        below = self.below(x[:, None])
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

    def summary(self, control=None):
        """Robbins's normal mixture, in closed form. Unlike ours, it takes the variance as known."""
        errors, counts = self.errors() / (1 + 3 * self.coins), self.counts
        level = np.log(1 + counts / 10) + 2 * np.log(len(counts) / 0.05)
        squares = errors * (1 + 10 / counts) * level
        columns = {"pulls": counts, "mean": self.means, "probability_best": self.probability_best()}
        columns |= {"low": self.means - squares**0.5, "high": self.means + squares**0.5}
        if control is not None:
            lifts, reach = self.means - self.means[control], np.sqrt(squares + squares[control])
            columns |= {"lift": lifts, "lift_low": lifts - reach, "lift_high": lifts + reach}
        return pd.DataFrame(columns)


class TTTS(T3C):
    def challenge(self, leader):
        while (arm := self.lead()) == leader:
            pass
        return arm

    def probabilities(self):
        """For beta = 1/2."""
        leads = self.probability_best()
        odds = leads / (1 - leads)
        return leads * (1 + odds.sum() - odds) / 2


class SureTTTS(TTTS):
    """For a leader so sure that redraws would never end: its challenger comes from a grid."""

    def decide(self):
        leader, (a, b) = self.lead(), self.shapes()
        x = np.linspace(np.partition(self.means, -2)[-2], self.means[leader], 200)[:, None]
        below = np.log(self.below(x) + 1e-300)
        logs = (a - 1) * np.log(x) + (b - 1) * np.log1p(-x) - special.betaln(a, b) - below
        logs += below.sum(axis=1, keepdims=True)
        logs[:, leader] = -np.inf
        chances = np.exp(logs - logs.max()).sum(axis=0)
        chances /= 2 * chances.sum()
        chances[leader] = 0.5
        return (arm := self.rng.choice(len(chances), p=chances)), chances[arm]


class BestChallenger(T3C):
    def lead(self):
        return self.means.argmax()

    def select(self):
        return self.counts.argmin() if self.counts.min() ** 2 < self.rounds else super().select()


class TTEI(T3C):
    def improvements(self, leader=None):
        if leader is None:
            gains, deviations = self.means - self.means.max(), self.counts**-0.5
        else:
            gains = self.means - self.means[leader]
            gains[leader], deviations = -1e3, np.sqrt(1 / self.counts + 1 / self.counts[leader])
        z = gains / deviations
        return deviations * (z * special.ndtr(z) + np.exp(-z * z / 2) / 2.5066283)

    def lead(self):
        return self.improvements().argmax()

    def challenge(self, leader):
        return self.improvements(leader).argmax()

    def decide(self):
        """Ties break at random, and tied leaders are taken to be alike."""
        leaders = np.flatnonzero((scores := self.improvements()) == scores.max())
        rivals = np.flatnonzero((scores := self.improvements(leaders[0])) == scores.max())
        chances = np.zeros(len(scores))
        chances[rivals] = 0.5 / len(rivals)
        chances[leaders] = (0.5 + chances[leaders].sum()) / len(leaders)
        arms = leaders if self.rng.random() < 0.5 else rivals
        return (arm := arms[self.rng.integers(len(arms))]), chances[arm]


def allocation(means):
    """For Gaussian arms, where one root is enough."""
    best = means.argmax()
    squares = np.delete(means[best] - means + 1e-9, best) ** 2
    top = squares.min() * (1 - 1e-9)
    y = optimize.brentq(lambda y: np.sum((y / (squares - y)) ** 2) - 1, 0, top, xtol=top * 1e-6)
    ratios = np.insert(y / (squares - y), best, 1)
    return ratios / ratios.sum()


def coin_allocation(means):
    """Garivier and Kaufmann's two nested roots, the inner ones all at once by Newton's method."""
    best = means.argmax()
    top, rest = means[best], np.delete(means, best)
    ratios = np.zeros(len(rest))

    def divergence(p, q):
        return p * np.log(p / q) + (1 - p) * np.log((1 - p) / (1 - q))

    def excess(y):
        ratios[:] = y / divergence(rest, top)
        for _ in range(100):
            x = (top + ratios * rest) / (1 + ratios)
            own, other = divergence(top, x), divergence(rest, x)
            steps = (y - own) / other - ratios
            ratios[:] += steps
            if (steps < 1e-4 * ratios).all():
                break
        return (own / other).sum() - 1

    limit = divergence(top, rest).min()
    optimize.brentq(excess, 1e-6 * limit, 0.6 * limit, xtol=limit * 1e-6)
    return np.insert(ratios, best, 1) / (1 + ratios.sum())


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
