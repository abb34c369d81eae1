"""Agents with features and contexts, beside NumPy and the other libraries."""

import copy
import pickle
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, special

import fastbandit as fb
from bench.test_linear import SquareRoot
from bench.width import Fewer

SHAPES = {"d = 7, K = 12": (7, 12), "d = 60, K = 300": (60, 300), "d = 600, K = 3,000": (600, 3000)}
ARMS = {"d = 6, 4 arms": (6, 4), "d = 30, 40 arms": (30, 40), "d = 60, 400 arms": (60, 400)}
shapes, panels = pytest.mark.parametrize("size", SHAPES), pytest.mark.parametrize("size", ARMS)
rng = np.random.default_rng(0)


def data(n, dim):
    """Weak effects, so that many options stay in the running."""
    rows = rng.normal(size=(n, dim))
    return rows, rows @ rng.normal(size=dim) / dim + rng.normal(size=n)


def taught(make, dim, clicks=False):
    agent, (rows, rewards) = make(dim, seed=0), data(3 * dim + 100, dim)
    agent.update_many(rows, rewards > 0 if clicks else rewards)
    return agent


class Thompson(SquareRoot):
    def __init__(self, agent):
        super().__init__(1)
        self.mean, self.root = agent.mean, np.linalg.cholesky(agent.covariance())

    def sample(self, n):
        return self.mean + self.rng.standard_normal((n, len(self.mean))) @ self.root.T

    def scores(self, features):
        return features @ (self.mean + self.root @ self.rng.standard_normal(len(self.mean)))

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


RULES = {
    "LinearTS": (fb.LinearTS, Thompson),
    "LinUCB": (fb.LinUCB, Optimist),
    "LinearGreedy": (fb.LinearGreedy, Greedy),
    "LogisticTS": (fb.LogisticTS, Laplace),
    "Ensemble++": (partial(fb.EnsemblePlusPlus, particles=32), Particles),
    "particle gain": (partial(fb.EnsemblePlusPlus, gain="particles"), Particles),
}


def play(agent, features, rewards):
    for reward in rewards:
        agent.update(features[agent.select(features)], reward)


@shapes
@pytest.mark.parametrize("rule", RULES)
def test_step(audit, size, rule):
    (dim, n), (make, plain) = SHAPES[size], RULES[rule]
    agent, features = taught(make, dim, True), data(n, dim)[0]
    rewards = (rng.random(2 if dim > 100 else 40) < 0.5).astype(float).tolist()
    ours, theirs = (partial(play, who, features, rewards) for who in (agent, plain(agent)))
    audit("Linear agents", f"{rule} step", size, ours, {"NumPy": theirs}, len(rewards))


@shapes
def test_calls(audit, size):
    dim, n = SHAPES[size]
    agent, features = taught(fb.LinearTS, dim), data(n, dim)[0]
    plain, half, draws = Thompson(agent), list(range(0, n, 2)), 20_000 if dim < 100 else 1000
    frame = pd.DataFrame(features, columns=[f"x{j}" for j in range(dim)])
    listed, single, names = features[:100].tolist(), features.astype("f4"), [*frame.columns]
    calls = {
        "select, half available": (
            lambda: agent.select(features, half),
            lambda: half[plain.select(features[half])],
        ),
        "select, float32": (lambda: agent.select(single), lambda: plain.select(single)),
        "select, lists": (lambda: agent.select(listed), lambda: plain.select(np.array(listed))),
        "select, DataFrame": (
            lambda: agent.select(frame),
            lambda: plain.select((frame if [*frame] == names else frame[names]).to_numpy()),
        ),
        "select_top(5)": (lambda: agent.select_top(features, 5), lambda: plain.top(features, 5)),
        "decide": (lambda: agent.decide(features), lambda: plain.decide(features)),
        "probabilities": (
            lambda: agent.probabilities(features, draws=draws),
            lambda: plain.probabilities(features, draws),
        ),
        "predict": (lambda: agent.predict(features), lambda: features @ plain.mean),
        "sample(1000)": (lambda: agent.sample(1000), lambda: plain.sample(1000)),
        "covariance": (agent.covariance, lambda: plain.root @ plain.root.T),
    }
    for row, (ours, theirs) in calls.items():
        audit("Linear agents", row, size, ours, {"NumPy": theirs})


def fit(rows, rewards):
    """By the normal equations, which are quicker than QR and keep half the digits."""
    precision = rows.T @ rows + np.eye(rows.shape[1])
    root = np.linalg.inv(np.linalg.cholesky(precision))
    return root.T @ (root @ (rewards @ rows)), root


@shapes
@pytest.mark.parametrize("rule", ["LinearTS", "LogisticTS", "Ensemble++", "particle gain"])
def test_batch(audit, size, rule):
    (dim, _), (make, plain) = SHAPES[size], RULES[rule]
    rows, rewards = data(3000 if dim > 100 else 10_000, dim)
    rewards, stepper = (rewards > 0).astype(float), plain(make(dim))
    by_row = Fewer(lambda: [stepper.update(rows[i], rewards[i]) for i in range(20)], 20)
    theirs = partial(fit, rows, rewards) if rule == "LinearTS" else by_row
    ours = (lambda agent: agent.update_many(rows, rewards)), lambda: (make(dim),)
    audit("Linear agents", f"{rule} update_many, a row", size, ours, {"NumPy": theirs}, len(rows))


@shapes
def test_simulate(audit, size):
    dim, n = SHAPES[size]
    rounds = max(200_000 // (n + dim * dim // 20), 150)
    for name, env in {
        "fixed options": fb.LinearBandit.random(dim, n),
        "changing options": fb.LinearBandit.random(dim, n, changing=True),
        "QuadraticBandit": fb.QuadraticBandit(dim, n, pool=2 * n),
        "NetworkBandit": fb.NetworkBandit(dim, n, pool=2 * n),
        "SphereBandit": fb.SphereBandit(dim),
    }.items():
        ours = partial(fb.simulate, fb.LinearTS(dim), env, rounds, seed=0)
        audit("Linear agents", f"simulate, {name}, a round", size, ours, steps=rounds)


def quadratic_means(dim, pool):
    options = rng.standard_normal((pool, dim))
    options /= np.linalg.norm(options, axis=1)[:, None]
    return np.square(options @ rng.standard_normal((dim, dim))).sum(axis=1)


@shapes
def test_quadratic_bandit(audit, size):
    dim, n = SHAPES[size]
    ours, theirs = partial(fb.QuadraticBandit, dim, 10, pool=n), partial(quadratic_means, dim, n)
    audit("Linear agents", "make a QuadraticBandit", size, ours, {"NumPy": theirs})


def keeping(audit, title, size, make, agent, path):
    other = copy.copy(agent)
    fb.save(agent, path)
    for row, call in {
        "construct": make,
        "copy": lambda: copy.copy(agent),
        "pickle and back": lambda: pickle.loads(pickle.dumps(agent)),
        "save": lambda: fb.save(agent, path),
        "load": lambda: fb.load(path),
        "merge": lambda: agent.merge(other),
    }.items():
        audit(title, row, size, call)


@shapes
def test_keeping(audit, size, tmp_path):
    dim = SHAPES[size][0]
    make = partial(fb.LinearTS, dim)
    keeping(audit, "Linear agents", size, make, taught(fb.LinearTS, dim), tmp_path / "agent")


@pytest.mark.parametrize("dim", [1000, 10**5, 10**6])
def test_sparse(audit, dim):
    agent = fb.EnsemblePlusPlus(dim, gain="particles", seed=0)
    rows = sparse.random_array((2000, dim), density=30 / dim, rng=rng).tocsr()
    offer, row, rewards = rows[:20], rows[[0]], rng.random(2000)
    mean, factor = agent.mean, agent.factor

    def scores(draws):
        columns, starts = offer.indices, offer.indptr[:-1]
        weights = mean[columns, None] + factor[columns] @ rng.standard_normal((32, draws))
        return np.add.reduceat(offer.data[:, None] * weights, starts)

    title, size = "Particle gain, 20 sparse options of 30 nonzeros", f"d = {dim:,}"
    audit(title, "select", size, lambda: agent.select(offer), {"NumPy": lambda: scores(1).argmax()})
    decide = {"NumPy": lambda: np.bincount(scores(256).argmax(axis=0))}
    audit(title, "decide", size, lambda: agent.decide(offer), decide)
    audit(title, "update", size, lambda: agent.update(row, 1.0))
    audit(title, "update_many, a row", size, lambda: agent.update_many(rows, rewards), steps=2000)


def logged(dim, n_arms, n):
    contexts, rewards = data(n, dim)
    labels = [f"arm {i}" for i in range(n_arms)]
    return labels, np.array(labels, object)[np.arange(n) % n_arms], contexts, (rewards > 0) * 1.0


class Stacked:
    """Every arm's posterior in one array."""

    def __init__(self, dim, n_arms):
        self.means, self.roots = data(n_arms, dim)[0] / dim, np.tile(np.eye(dim), (n_arms, 1, 1))

    def laws(self, x):
        spreads = x @ self.roots
        return self.means @ x, np.sqrt(np.einsum("ij,ij->i", spreads, spreads))

    def select(self, x):
        means, widths = self.laws(x)
        return (means + widths * rng.standard_normal(len(means))).argmax()

    def update(self, arm, x, reward):
        self.mean, self.root = self.means[arm], self.roots[arm]
        SquareRoot.update(self, x, reward)

    def probabilities(self, x):
        means, widths = self.laws(x)
        grid = np.linspace((means - 6 * widths).max(), (means + 6 * widths).max(), 100)
        z = (grid[:, None] - means) / widths
        below = special.ndtr(z)
        chances = below.prod(axis=1) @ (np.exp(-z * z / 2) / (widths * below))
        return chances / chances.sum()


@panels
def test_per_arm_calls(audit, size, tmp_path):
    dim, n_arms = ARMS[size]
    labels, arms, contexts, rewards = logged(dim, n_arms, 50 * n_arms)
    make = partial(fb.PerArm, fb.LinearTS(dim), labels)
    agent, counted, plain = make(), fb.PerArm(fb.LinearTS(dim), n_arms), Stacked(dim, n_arms)
    agent.update_many(arms, contexts, rewards)
    counted.update_many(np.arange(len(arms)) % n_arms, contexts, rewards)
    x, half, some = contexts[0], labels[::2], contexts[:200]
    listed, series = x.tolist(), pd.Series(x, [f"x{j}" for j in range(dim)])

    def step(who, x):
        who.update(who.select(x), x, rng.random())

    for row, (ours, theirs) in {
        "decide": (lambda: agent.decide(x), lambda: plain.probabilities(x)),
        "probabilities": (lambda: agent.probabilities(x), lambda: plain.probabilities(x)),
        "select, half available": (lambda: agent.select(x, half), lambda: plain.select(x)),
        "select, a list": (lambda: agent.select(listed), lambda: plain.select(np.array(listed))),
        "select, a Series": (lambda: agent.select(series), lambda: plain.select(series.to_numpy())),
        "select_top(3)": (lambda: agent.select_top(x, 3), lambda: plain.select(x)),
        "predict, 200 rows": (lambda: agent.predict(some), lambda: some @ plain.means.T),
        "step, counted arms": (lambda: step(counted, x), lambda: step(plain, x)),
        "step, labels": (lambda: step(agent, x), lambda: step(plain, x)),
    }.items():
        audit("PerArm", row, size, ours, {"NumPy": theirs})
    audit("PerArm", "summary", size, lambda: agent.summary(x))
    audit("PerArm", "add and remove an arm", size, lambda: (agent.add_arm(0), agent.remove_arm(0)))
    world = fb.ClassificationBandit(contexts, arms)
    audit("PerArm", "simulate, a round", size, lambda: fb.simulate(agent, world, 1000), steps=1000)
    keeping(audit, "PerArm", size, make, agent, tmp_path / "agent")


@panels
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("rule", ["TS", "UCB"])
def test_per_arm_batches(audit, size, rule):
    mab, online = (pytest.importorskip(x) for x in ("mabwiser.mab", "contextualbandits.online"))
    dim, n_arms = ARMS[size]
    labels, arms, contexts, rewards = logged(dim, n_arms, max(5000, 50 * n_arms))
    places, some = np.arange(len(arms)) % n_arms, contexts[: 100_000 // n_arms]
    agent = fb.PerArm((fb.LinearTS if rule == "TS" else fb.LinUCB)(dim), labels)
    first = mab.MAB(labels, getattr(mab.LearningPolicy, f"Lin{rule}")(alpha=1.0))
    second = getattr(online, f"Lin{rule}")(n_arms, beta_prior=None, njobs=1)
    peers = {
        "MABWiser": partial(first.partial_fit, arms.astype(str), rewards, contexts),
        "contextualbandits": partial(second.partial_fit, contexts, places, rewards),
    }
    ours = partial(agent.update_many, arms, contexts, rewards)
    audit("PerArm", f"{rule} update_many, a row", size, ours, peers, len(arms))
    peers = {
        "MABWiser": lambda: first.predict(some),
        "contextualbandits": lambda: second.predict(some),
    }
    audit(
        "PerArm",
        f"{rule} select_many, a row",
        size,
        lambda: agent.select_many(some),
        peers,
        len(some),
    )
