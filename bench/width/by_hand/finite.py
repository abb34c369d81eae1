"""Finite-arm agents as a competent user of NumPy would write them, checks included."""

import numpy as np
import pandas as pd
from scipy import special

from bench.width.by_hand import replacing


class Thompson:
    """Bernoulli rewards. `arms` is a count or a list of labels."""

    def __init__(self, arms, seed=0):
        self.labels = None if isinstance(arms, int) else list(arms)
        self.places = self.labels and {label: place for place, label in enumerate(arms)}
        self.n_arms = len(arms) if self.labels else arms
        self.pulls, self.totals = np.zeros(self.n_arms), np.zeros(self.n_arms)
        self.rng = np.random.default_rng(seed)

    def positions(self, arms):
        if self.labels:
            return np.fromiter(map(self.places.__getitem__, arms), np.intp, len(arms))
        return np.asarray(arms)

    def named(self, positions):
        return [self.labels[place] for place in positions.tolist()] if self.labels else positions

    def shapes(self, among=slice(None)):
        return 1 + self.totals[among], 1 + self.pulls[among] - self.totals[among]

    def draw(self, among=slice(None)):
        return self.rng.beta(*self.shapes(among))

    def select(self, available=None):
        if available is None:
            return self.draw().argmax()
        return available[self.draw(self.positions(available)).argmax()]

    def select_many(self, n):
        return self.named(self.rng.beta(*self.shapes(), (n, self.n_arms)).argmax(axis=1))

    def select_top(self, k):
        draws = -self.draw()
        best = np.argpartition(draws, k)[:k]
        return self.named(best[draws[best].argsort()])

    def update(self, arm, reward):
        self.pulls[arm] += 1
        self.totals[arm] += reward

    def update_many(self, arms, rewards):
        if not (rewards.min() >= 0 and rewards.max() <= 1):
            raise ValueError("a reward is out of range")
        positions = self.positions(arms)
        self.pulls += np.bincount(positions, minlength=self.n_arms)
        self.totals += np.bincount(positions, rewards, self.n_arms)

    def update_totals(self, arms, counts, totals):
        if not ((totals >= 0) & (totals <= counts) & (counts % 1 == 0)).all():
            raise ValueError("a total is out of range")
        positions = self.positions(arms)
        np.add.at(self.pulls, positions, counts)
        np.add.at(self.totals, positions, totals)

    def merge(self, other):
        self.update_totals(other.labels or np.arange(other.n_arms), other.pulls, other.totals)

    def probabilities(self):
        """On a grid of 50 cells, which is good to about 1e-3 at best; ours is good to 1e-8."""
        a, b = self.shapes()
        mean = a / (a + b)
        reach = 5 * np.sqrt(mean * (1 - mean) / (a + b + 1))
        grid = np.linspace((mean - reach).max(), (mean + reach).max(), 51).clip(1e-9, 1)
        below = special.betainc(a[:, None], b[:, None], grid)
        middle = np.maximum(below[:, 1:] + below[:, :-1], 1e-300) / 2
        return (np.diff(below) / middle) @ middle.prod(axis=0)

    def decide(self):
        arm = self.select()
        return arm, self.probabilities()[arm]

    def summary(self):
        columns = {"arm": self.labels or np.arange(self.n_arms), "pulls": self.pulls}
        columns |= {"mean": self.totals / self.pulls, "probability": self.probabilities()}
        return pd.DataFrame(columns)

    def save(self, path):
        with replacing(path) as file:
            np.savez(file, labels=self.labels or [], pulls=self.pulls, totals=self.totals)

    @classmethod
    def load(cls, path):
        with np.load(path) as saved:
            agent = cls(saved["labels"].tolist() or len(pulls := saved["pulls"]))
            agent.pulls, agent.totals = saved["pulls"] if agent.labels else pulls, saved["totals"]
        return agent


class PoissonThompson(Thompson):
    def draw(self):
        return self.rng.standard_gamma(1 + self.totals) / (1 + self.pulls)


class StudentThompson(Thompson):
    """Gaussian rewards of unknown noise, with a normal-inverse-gamma prior."""

    def __init__(self, arms):
        super().__init__(arms)
        self.squares = np.ones(arms)

    def draw(self):
        weight = self.pulls + 1
        means = self.totals / weight
        widths = np.sqrt((self.squares - self.totals * means) / (weight * (weight + 2)))
        return means + widths * self.rng.standard_t(weight + 2)

    def update(self, arm, reward):
        super().update(arm, reward)
        self.squares[arm] += reward * reward


class UCB(Thompson):
    def draw(self, among=slice(None)):
        pulls = self.pulls[among]
        return self.totals[among] / pulls + np.sqrt(2 * np.log(self.pulls.sum()) / pulls)

    def probabilities(self):
        scores = self.draw()
        best = scores == scores.max()
        return best / best.sum()
