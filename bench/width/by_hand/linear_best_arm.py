"""Searches over linear arms, and their designs, as a competent user of NumPy would write them."""

import numpy as np
import pandas as pd
from scipy import optimize, special

from bench.test_linear_best_arm import NumPyT3C
from bench.width.by_hand.best_arm import Saved

DRAWS = 10_000


class LinearT3C(NumPyT3C, Saved):
    """It starts from one reward for each arm."""

    def pull_for(self, leader, rival):
        return (self.arms @ (self.arms[leader] - self.arms[rival])) ** 2 / (1 + self.variances)

    def draws(self, n):
        draws = self.rng.standard_normal((n, self.arms.shape[1])) @ self.arms.T
        draws += self.means
        return draws

    def probability_best(self):
        return np.bincount(self.draws(DRAWS).argmax(axis=1), minlength=len(self.means)) / DRAWS

    def decide(self):
        """Only the chances, with one challenger for each leader."""
        out, leads = np.zeros(len(self.means)), self.probability_best()
        for leader in np.flatnonzero(leads):
            out[self.pull_for(leader, self.weigh(leader).argmin()).argmax()] += leads[leader]
        return out

    def summary(self, control):
        width = np.sqrt(2 * special.gammainccinv(self.arms.shape[1] / 2 + 1, 0.05) + self.log_det)
        means, reach = self.means, width * np.sqrt(self.variances)
        columns = {"estimate": means, "low": means - reach, "high": means + reach}
        lifts = means - means[control]
        reach = width * np.linalg.norm(self.arms - self.arms[control], axis=1)
        columns |= {"lift": lifts, "lift_low": lifts - reach, "lift_high": lifts + reach}
        return pd.DataFrame(columns | {"probability_best": self.probability_best()})


class Labelled(LinearT3C):
    def __init__(self, features, rewards, labels):
        super().__init__(features, rewards)
        self.labels, self.places = np.array(labels), {x: i for i, x in enumerate(labels)}

    def positions(self, labels):
        return np.fromiter(map(self.places.__getitem__, labels), np.intp, len(labels))

    def select_among(self, labels):
        leader = self.draws(1).argmax()
        rival = (self.costs if leader == self.leader else self.weigh(leader)).argmin()
        return labels[self.pull_for(leader, rival)[self.positions(labels)].argmax()]

    def select_pending(self):
        """One choice of a batch: its pull narrows the design at once, as if it had come."""
        self.update(arm := self.select(), self.means[arm])

    def update_many(self, labels, rewards):
        places, n = self.positions(labels), len(self.means)
        counts, totals = np.bincount(places, minlength=n), np.bincount(places, rewards, n)
        root = np.linalg.cholesky(np.eye(self.arms.shape[1]) + self.arms.T * counts @ self.arms)
        self.arms = self.arms @ np.linalg.inv(root).T
        self.means += self.arms @ ((totals - counts * self.means) @ self.arms)
        self.variances = np.einsum("ij,ij->i", self.arms, self.arms)
        self.log_det += 2 * np.log(root.diagonal()).sum()
        self.judge()


class LinearTTTS(LinearT3C):
    """After ten redraws it settles for the nearest rival, where ours keeps to the exact law."""

    def select(self):
        leader = self.draws(1).argmax()
        for _ in range(10):
            if (rival := self.draws(1).argmax()) != leader:
                return self.pull_for(leader, rival).argmax()
        return self.pull_for(leader, self.weigh(leader).argmin()).argmax()

    def decide(self):
        """Only the chances. The leaders' draws, shuffled, serve for the challengers too."""
        n, leaders = len(self.means), self.draws(DRAWS).argmax(axis=1)
        out = np.zeros(n)
        for leader in np.unique(leaders):
            own = leaders == leader
            others = leaders[~own] if not own.all() else [self.weigh(leader).argmin()]
            rivals, counts = np.unique(self.rng.choice(others, own.sum()), return_counts=True)
            gains = (self.arms[leader] - self.arms[rivals]) @ self.arms.T
            out += np.bincount((gains * gains / (1 + self.variances)).argmax(axis=1), counts, n)
        return out / DRAWS


class LinGapE(LinearT3C):
    def select(self):
        steps = self.arms - self.arms[self.leader]
        hopes = self.means + np.sqrt((1400 + self.log_det) * np.einsum("ij,ij->i", steps, steps))
        hopes[self.leader] = -np.inf
        return self.pull_for(self.leader, hopes.argmax()).argmax()


class FixedDesign(LinearT3C):
    def __init__(self, features, rewards):
        super().__init__(features, rewards)
        self.shares, self.excess = np.full(len(rewards), 1 / len(rewards)), np.zeros(len(rewards))

    def select(self):
        self.excess -= self.shares
        self.excess[arm := self.excess.argmin()] += 1
        return arm


class Hedge:
    def __init__(self, shape):
        self.totals, self.slack = np.zeros(shape), 0.01
        self.weights = np.full(shape, 1 / self.totals.size)

    def feed(self, gains):
        rate, top = np.log(gains.size) / self.slack, gains.max()
        mix = np.vdot(self.weights, np.exp(rate * (gains - top))) + 1e-300
        self.slack += max(top + np.log(mix) / rate - np.vdot(self.weights, gains), 0)
        self.totals += gains
        self.weights = np.exp((self.totals - self.totals.max()) * (np.log(gains.size) / self.slack))
        self.weights /= self.weights.sum()


class LinGame(LinearT3C):
    def __init__(self, features, rewards):
        super().__init__(features, rewards)
        self.rows, self.rounds, self.hedges = self.arms.copy(), len(rewards), {}
        self.excess = np.zeros(len(rewards))

    def moves(self, shares):
        """Of the means, in nature's answer."""
        design = self.rows.T * (shares + 1e-10) @ self.rows
        arms = self.rows @ np.linalg.inv(np.linalg.cholesky(design)).T
        steps, gaps = arms - arms[self.leader], self.means[self.leader] - self.means
        distances = np.einsum("ij,ij->i", steps, steps)
        distances[self.leader] = 1
        costs = gaps * gaps / distances
        costs[self.leader] = np.inf
        rival = costs.argmin()
        return abs(arms @ steps[rival]) * (gaps[rival] / distances[rival])

    def hopes(self, moves):
        level = np.log(self.rounds)
        return np.minimum((moves + np.sqrt(2 * level * self.variances)) ** 2 / 2, level)

    def select(self):
        if self.leader not in self.hedges:
            self.hedges[self.leader] = Hedge(len(self.means))
        hedge = self.hedges[self.leader]
        self.rounds += 1
        self.excess -= hedge.weights
        self.excess[arm := self.excess.argmin()] += 1
        hedge.feed(self.hopes(self.moves(hedge.weights)))
        return arm


class LinGameC(LinGame):
    def __init__(self, features, rewards):
        super().__init__(features, rewards)
        self.excess = np.zeros((len(rewards),) * 2)
        self.hedge = Hedge(self.excess.shape)

    def select(self):
        self.rounds += 1
        self.excess -= self.hedge.weights
        self.excess.flat[pair := self.excess.argmin()] += 1
        shares = self.hedge.weights[self.leader] + 1e-300
        gains = np.tile(self.hopes(0), (len(shares), 1))
        gains[self.leader] = self.hopes(self.moves(shares / shares.sum()))
        self.hedge.feed(gains)
        return pair % len(shares)


def minimax(features, directions):
    """The shares that make the largest variance least, by SLSQP with exact gradients."""
    n = len(features)

    def solved(point):
        return np.linalg.solve(features.T * (point[:n] + 1e-12) @ features, directions.T)

    def slack(point):
        return point[n] - (directions.T * solved(point)).sum(axis=0)

    def slopes(point):
        return np.c_[(features @ solved(point)).T ** 2, np.ones(len(directions))]

    start, last = np.r_[np.full(n, 1 / n), 0], np.eye(n + 1)[n]
    directions = directions / np.sqrt(-slack(start).min())
    limits = [
        {"type": "ineq", "fun": slack, "jac": slopes},
        {"type": "eq", "fun": lambda point: point[:n].sum() - 1, "jac": lambda _: 1 - last},
    ]
    options = {"jac": lambda _: last, "bounds": [(0, None)] * (n + 1), "constraints": limits}
    return optimize.minimize(lambda x: x[n], start + last, method="SLSQP", tol=1e-7, **options).x[
        :n
    ]


def whitened(features, weights):
    return np.linalg.inv(np.linalg.cholesky(features.T * weights @ features)).T


def g_optimal(features):
    """Titterington's multiplicative updates, to our tolerance of 1e-3."""
    weights, dim = np.full(len(features), 1 / len(features)), features.shape[1]
    while True:
        arms = features @ whitened(features, weights)
        variances = np.einsum("ij,ij->i", arms, arms)
        if variances.max() < 1.001 * dim:
            return weights
        weights *= variances / dim


def reweighted(features, directions, tolerance):
    """Multiplicative updates of the shares and of their dual, until the two bounds meet."""
    weights, stress = np.full(len(features), 1 / len(features)), np.ones(len(directions))
    while True:
        root = whitened(features, weights)
        arms, aims = features @ root, directions @ root
        variances = np.einsum("ij,ij->i", aims, aims)
        stress = stress * np.sqrt(variances) + 1e-100
        stress /= stress.sum()
        gains = np.einsum("ij,ij->i", arms @ (aims.T * stress @ aims), arms)
        if (stress @ variances) ** 2 / gains.max() > (1 - tolerance) * variances.max():
            return weights
        weights = weights * np.sqrt(gains) + 1e-100
        weights /= weights.sum()


def xy_optimal(features, solve):
    """Each arm's hardest pair joins those that are solved for, until none is harder than they."""
    weights, pairs = np.full(len(features), 1 / len(features)), set()
    while True:
        arms = features @ whitened(features, weights)
        squares = np.square(arms).sum(axis=1)
        variances = squares + squares[:, None] - 2 * arms @ arms.T
        if pairs and variances.max() < 1.0005 * max(variances[pair] for pair in pairs):
            return weights
        pairs |= {(min(pair), max(pair)) for pair in enumerate(variances.argmax(axis=1).tolist())}
        first, second = np.transpose(list(pairs))
        weights = solve(features, features[first] - features[second]) + 1e-12
