"""Linear agents and their environments, as one would write them in NumPy."""

import copy
import json
from types import SimpleNamespace

import numpy as np
from scipy import special
from scipy.linalg import lapack

from bench.test_linear import SquareRoot
from bench.width.by_hand import replacing

rng = np.random.default_rng(0)


class Thompson(SquareRoot):
    def __init__(self, agent):
        super().__init__(1)
        self.mean, self.root = agent.mean, np.linalg.cholesky(agent.covariance())

    def sample(self, n):
        return self.mean + self.rng.standard_normal((n, len(self.mean))) @ self.root.T

    def scores(self, features):
        return features @ (self.mean + self.root @ self.rng.standard_normal(len(self.mean)))

    def select_single(self, features):
        """With weights in float64, NumPy would first copy a float32 table to that."""
        weights = self.mean + self.root @ self.rng.standard_normal(len(self.mean))
        return (features @ weights.astype("f4")).argmax()

    def probabilities(self, features, draws):
        winners = (self.sample(draws) @ features.T).argmax(axis=1)
        return np.bincount(winners, minlength=len(features)) / draws

    def decide(self, features):
        chances = self.probabilities(features, 256)
        row = chances.cumsum().searchsorted(self.rng.random())
        return row, chances[row]

    def top(self, features, k):
        scores = -self.scores(features)
        rows = scores.argpartition(k)[:k]
        return rows[scores[rows].argsort()]


class Optimist(Thompson):
    def select(self, features):
        spread = features @ self.root
        return (features @ self.mean + np.sqrt(np.einsum("ij,ij->i", spread, spread))).argmax()


class Greedy(Thompson):
    def select(self, features):
        return (features @ self.mean).argmax()


class Laplace(Thompson):
    def update(self, x, reward):
        chance = special.expit(x @ self.mean)
        weight = np.sqrt(chance * (1 - chance) + 1e-6)
        super().update(weight * x, weight * (x @ self.mean) + (reward - chance) / weight)


class Particles:
    """Ensemble++, with the gain from a covariance or else from the particles."""

    def __init__(self, agent):
        self.mean, self.factor = agent.mean, agent.factor
        self.covariance = agent.covariance() if agent._settings["gain"] == "exact" else None

    def select(self, features):
        index = rng.standard_normal(self.factor.shape[1])
        return (features @ (self.mean + self.factor @ index)).argmax()

    def update(self, x, reward):
        move, noise = x @ self.factor, rng.standard_normal(self.factor.shape[1])
        joint = self.factor @ move if self.covariance is None else self.covariance @ x
        gain = joint / (1 + x @ joint)
        self.mean += gain * (reward - x @ self.mean)
        self.factor += gain[:, None] * (noise / np.sqrt(noise @ noise) - move)
        if self.covariance is not None:
            self.covariance -= gain[:, None] * joint


class SparseParticles:
    """The particle gain, on the columns that a row of a CSR matrix has."""

    def __init__(self, agent):
        self.mean, self.factor = agent.mean, agent.factor

    def scores(self, offer, draws):
        columns, index = offer.indices, rng.standard_normal((self.factor.shape[1], draws))
        weights = self.mean[columns, None] + self.factor[columns] @ index
        return np.add.reduceat(offer.data[:, None] * weights, offer.indptr[:-1])

    def update_many(self, rows, rewards):
        for start, end, reward in zip(rows.indptr, rows.indptr[1:], rewards, strict=False):
            columns = rows.indices[start:end]
            part = SimpleNamespace(
                mean=self.mean[columns], factor=self.factor[columns], covariance=None
            )
            Particles.update(part, rows.data[start:end], reward)
            self.mean[columns], self.factor[columns] = part.mean, part.factor


def root_of(precision):
    """Of its inverse. `np.linalg.inv` does not know a triangle, and takes five times as long."""
    return lapack.dtrtri(lapack.dpotrf(precision.T, overwrite_a=True)[0], overwrite_c=True)[0]


def fit(rows, rewards):
    """By the normal equations, which are quicker than QR and keep half the digits."""
    root = root_of(rows.T @ rows + np.eye(rows.shape[1]))
    return root @ (rewards @ rows @ root), root


def fit_by_qr(rows, rewards):
    """For columns so nearly dependent that the normal equations would lose too many digits."""
    dim = rows.shape[1]
    stacked = np.block([[rows, rewards[:, None]], [np.eye(dim, dim + 1)]])
    triangle = np.linalg.qr(stacked, "r")
    root = lapack.dtrtri(triangle[:dim, :dim])[0]
    return root @ triangle[:dim, dim], root


class Kept:
    """Some posteriors: a mean and a root to choose by, and the sums that a merge adds."""

    ARRAYS = "means", "roots", "grams", "sums", "counts", "totals"

    def __init__(self, dim, n=1):
        self.means, self.sums = np.zeros((n, dim)), np.zeros((n, dim))
        self.roots, self.grams = np.tile(np.eye(dim), (n, 1, 1)), np.zeros((n, dim, dim))
        self.counts, self.totals, self.rng = np.zeros(n), np.zeros(n), np.random.default_rng()

    def arrays(self):
        return {name: getattr(self, name) for name in self.ARRAYS}

    def fit(self, rows, rewards):
        """The rows go to the posteriors in turn."""
        n = len(self.means)
        for i in range(n):
            X, y = rows[i::n], rewards[i::n]
            self.grams[i], self.sums[i] = X.T @ X, y @ X
            self.counts[i], self.totals[i] = len(y), y.sum()
        return self.solve()

    def solve(self):
        prior = np.eye(self.means.shape[1])
        for i, gram in enumerate(self.grams):
            root = self.roots[i] = root_of(gram + prior)
            self.means[i] = root @ (self.sums[i] @ root)
        return self

    def merge(self, other):
        for name in self.ARRAYS[2:]:
            getattr(self, name)[...] += getattr(other, name)
        self.solve()

    def save(self, path):
        """As data only, and whole or not at all."""
        rest = json.dumps([getattr(self, "labels", None), self.rng.bit_generator.state])
        with replacing(path) as file:
            np.savez(file, rest=rest, **self.arrays())

    @classmethod
    def load(cls, path):
        self = cls.__new__(cls)
        with np.load(path) as saved:
            vars(self).update(saved)
        self.rng = np.random.default_rng(0)
        self.labels, self.rng.bit_generator.state = json.loads(vars(self).pop("rest").item())
        return self


class Stacked(Kept):
    """Every arm's posterior in one array."""

    def __init__(self, dim, n_arms):
        super().__init__(dim, n_arms)
        self.labels = list(range(n_arms))

    def add_arm(self, label):
        for name, array in Kept(self.means.shape[1], 1).arrays().items():
            setattr(self, name, np.concatenate([getattr(self, name), array]))
        self.labels.append(label)

    def remove_arm(self, label):
        place = self.labels.index(label)
        for name, array in self.arrays().items():
            setattr(self, name, np.delete(array, place, 0))
        del self.labels[place]

    def summary(self, x):
        with np.errstate(invalid="ignore"):
            means = self.totals / self.counts
        return self.labels.copy(), self.counts.copy(), means, self.means @ x, self.probabilities(x)

    def laws(self, x):
        spreads = x @ self.roots
        return self.means @ x, np.sqrt(np.einsum("ij,ij->i", spreads, spreads))

    def select(self, x):
        means, widths = self.laws(x)
        return (means + widths * rng.standard_normal(len(means))).argmax()

    def update(self, arm, x, reward):
        SquareRoot.update(SimpleNamespace(mean=self.means[arm], root=self.roots[arm]), x, reward)

    def probabilities(self, x):
        means, widths = self.laws(x)
        grid = np.linspace((means - 6 * widths).max(), (means + 6 * widths).max(), 100)
        z = (grid[:, None] - means) / widths
        below = special.ndtr(z)
        chances = below.prod(axis=1) @ (np.exp(-z * z / 2) / (widths * below))
        return chances / chances.sum()


def units(n, dim):
    rows = rng.standard_normal((n, dim))
    return rows / np.linalg.norm(rows, axis=1)[:, None]


def quadratic(options):
    return np.square(options @ rng.standard_normal((options.shape[1],) * 2)).sum(axis=1)


def network(options):
    for width in (50, 50):
        weights = rng.normal(0, 0.1, (options.shape[1], width))
        options = np.maximum(options @ weights + rng.uniform(-0.1, 0.1, width), 0)
    return special.expit(options @ rng.standard_normal(50))


def make_pool(function, dim, size):
    options = units(size, dim)
    return options, function(options)


def linear_offers(dim, n, changing):
    theta = rng.standard_normal(dim)
    while True:
        features = units(n, dim)
        offer = features, features @ theta
        yield offer
        while not changing:
            yield offer


def pool_offers(function, dim, n):
    options, means = make_pool(function, dim, 2 * n)
    while True:
        rows = rng.choice(2 * n, n, replace=False)
        yield options[rows], means[rows]


def simulate(dim, offers, rounds):
    agent, regrets = SquareRoot(dim), []
    for noise, (features, means) in zip(rng.standard_normal(rounds), offers(), strict=False):
        row = agent.select(features)
        agent.update(features[row], means[row] + noise)
        regrets.append(means.max() - means[row])
    return np.cumsum(regrets)


def simulate_sphere(dim, rounds):
    agent, theta, means = SquareRoot(dim), rng.standard_normal(dim), []
    for noise in rng.standard_normal(rounds):
        x = agent.mean + agent.root @ rng.standard_normal(dim)
        x /= np.sqrt(x @ x)
        means.append(x @ theta)
        agent.update(x, means[-1] + noise)
    return np.cumsum(np.linalg.norm(theta) - means)


def simulate_classes(agent, contexts, classes, rounds):
    agent, regrets = copy.deepcopy(agent), []
    for row in rng.integers(len(classes), size=rounds):
        arm = agent.select(contexts[row])
        regrets.append(arm != classes[row])
        agent.update(arm, contexts[row], 1.0 - regrets[-1])
    return np.cumsum(regrets)
