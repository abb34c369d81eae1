"""Reservoir agents and the tabular agent, as a competent user of NumPy would write them."""

import math

import numpy as np
from scipy import special

from bench.width.by_hand import replacing


def brackets(max_resource):
    top = round(math.log(max_resource, 3))
    sizes = {s: math.ceil((top + 1) * 3**s / (s + 1)) for s in range(top, -1, -1)}
    return [
        [(n // 3**i, max_resource // 3 ** (s - i)) for i in range(s + 1)] for s, n in sizes.items()
    ]


def arms_of(plan):
    return sum(rungs[0][0] for rungs in plan)


class Reservoir:
    """Only the bookkeeping of a pull, which is nearly all the work of the rules with quotas."""

    def __init__(self, n_arms, seed=0):
        self.pulls, self.totals = np.zeros(n_arms), np.zeros(n_arms)
        self.alive, self.rng = np.arange(n_arms), np.random.default_rng(seed)

    def play(self, n):
        pulls, totals, alive, rng = self.pulls, self.totals, self.alive, self.rng
        for t in range(n):
            arm = alive[t % len(alive)]
            pulls[arm] += 1
            totals[arm] += rng.random() < 0.5

    def update_many(self, arms, rewards):
        if not (rewards.min() >= 0 and rewards.max() <= 1):
            raise ValueError("a reward is out of range")
        self.pulls += np.bincount(arms, minlength=len(self.pulls))
        self.learn(arms, rewards)

    def recommend(self):
        (most,) = (self.pulls == self.pulls.max()).nonzero()
        return most[self.totals[most].argmax()]

    def save_and_load(self, path):
        with replacing(path) as file:
            np.savez(file, pulls=self.pulls, totals=self.totals, alive=self.alive)
        with np.load(path) as saved:
            twin = type(self)(0)
            vars(twin).update(saved)
        return twin


class Halving(Reservoir):
    def __init__(self, n_arms, eta=2):
        super().__init__(n_arms)
        self.eta, self.quota = eta, 1

    def learn(self, arms, rewards):
        self.totals += np.bincount(arms, rewards, len(self.pulls))
        while len(self.alive) >= self.eta and (pulls := self.pulls[self.alive]).min() >= self.quota:
            kept = len(pulls) // self.eta
            self.alive = self.alive[np.argpartition(-self.totals[self.alive] / pulls, kept)[:kept]]
            self.quota *= self.eta


class SiRI(Reservoir):
    def learn(self, arms, rewards):
        self.totals += np.bincount(arms, rewards, len(self.pulls))
        doubt = np.log(np.maximum(100 * len(self.pulls) ** 2 / self.pulls, 1)) / self.pulls
        self.alive = (self.totals / self.pulls + 2 * (np.sqrt(doubt) + doubt)).argmax(keepdims=True)


class TopTwo(Reservoir):
    def __init__(self, n_arms, cap=1, seed=0):
        super().__init__(n_arms, seed)
        self.cap = cap

    def shapes(self):
        return 1 + self.totals, 1 + self.pulls - self.totals

    def play(self, n):
        """With at most 20 redraws for the challenger."""
        (a, b), cap, rng = self.shapes(), self.cap, self.rng
        masses = special.betainc(a, b, cap)

        def best():
            drawn = rng.beta(a, b)
            if cap < 1:  # by inversion, for the few that are over it
                over = drawn > cap
                drawn[over] = special.betaincinv(a[over], b[over], rng.uniform(0, masses[over]))
            return drawn.argmax()

        for _ in range(n):
            arm = leader = best()
            for _ in range(20 * (rng.random() < 0.5)):
                if (arm := best()) != leader:
                    break
            (a if rng.random() < 0.5 else b)[arm] += 1

    def learn(self, arms, rewards):
        self.totals += np.bincount(arms, self.rng.random(len(arms)) < rewards, len(self.pulls))

    def recommend(self):
        """Under a cap, the likeliest best, on a grid of 50 cells that close in on it."""
        if self.cap == 1:
            return ((1 + self.totals) / (2 + self.pulls)).argmax()
        (a, b), grid = self.shapes(), self.cap * (1 - np.geomspace(0.5, 1e-6, 51))
        below = special.betainc(a[:, None], b[:, None], grid)
        below /= below[:, -1:]
        middle = np.maximum(below[:, 1:] + below[:, :-1], 1e-300) / 2
        return ((np.diff(below) / middle) @ middle.prod(axis=0)).argmax()


class Tabular:
    """It plans by backward induction, knowing that the sea has rows and that moves are certain."""

    def __init__(self, size, seed=0):
        self.size, self.rng, shape = size, np.random.default_rng(seed), (size * size + 1, 2)
        self.spread = self.rng.standard_normal((*shape, 4))
        self.spread /= np.sqrt(np.vecdot(self.spread, self.spread))[..., None]
        self.visits, self.rewards = np.zeros(shape, int), np.zeros(shape)
        self.successors = np.zeros(shape, int)

    def plan(self, gains):
        weights, values = 0.99 * self.visits / (self.visits + 1e-4), np.zeros(len(gains))
        for row in reversed(range(self.size)):
            cells = slice(row * self.size, (row + 1) * self.size)
            gains[cells] += weights[cells] * values[self.successors[cells]]
            values[cells] = gains[cells].max(axis=1)
        return gains

    def values(self):
        return self.plan(self.rewards / (self.visits + 1e-4))

    def play(self):
        spread, visits, rng = self.spread, self.visits, self.rng
        gains = self.plan(np.einsum("sam,sm->sa", spread, rng.standard_normal((len(spread), 4))))
        for state in range(self.size):
            pair, noise = (state, gains[state].argmax()), rng.standard_normal(4)
            n = visits[pair] = visits[pair] + 1
            spread[pair] += (0.01 * noise / np.sqrt(noise @ noise) - spread[pair]) / n
