"""Agents with features and contexts, beside NumPy and the other libraries."""

import copy
import pickle
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import fastbandit as fb
from bench.width import Fewer
from bench.width.by_hand import linear as by_hand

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


RULES = {
    "LinearTS": (fb.LinearTS, by_hand.Thompson),
    "LinUCB": (fb.LinUCB, by_hand.Optimist),
    "LinearGreedy": (fb.LinearGreedy, by_hand.Greedy),
    "LogisticTS": (fb.LogisticTS, by_hand.Laplace),
    "Ensemble++": (partial(fb.EnsemblePlusPlus, particles=32), by_hand.Particles),
    "particle gain": (partial(fb.EnsemblePlusPlus, gain="particles"), by_hand.Particles),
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
    plain, half, draws = (
        by_hand.Thompson(agent),
        list(range(0, n, 2)),
        20_000 if dim < 100 else 1000,
    )
    frame = pd.DataFrame(features, columns=[f"x{j}" for j in range(dim)])
    listed, single, names = features[:100].tolist(), features.astype("f4"), [*frame.columns]
    calls = {
        "select, half available": (
            lambda: agent.select(features, half),
            lambda: half[plain.select(features[half])],
        ),
        "select, float32": (lambda: agent.select(single), lambda: plain.select_single(single)),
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


@shapes
@pytest.mark.parametrize("rule", ["LinearTS", "LogisticTS", "Ensemble++", "particle gain"])
def test_batch(audit, size, rule):
    (dim, _), (make, plain) = SHAPES[size], RULES[rule]
    rows, rewards = data(3000 if dim > 100 else 10_000, dim)
    rewards, stepper = (rewards > 0).astype(float), plain(make(dim))
    by_row = Fewer(lambda: [stepper.update(rows[i], rewards[i]) for i in range(20)], 20)
    theirs = partial(by_hand.fit, rows, rewards) if rule == "LinearTS" else by_row
    ours = (lambda agent: agent.update_many(rows, rewards)), lambda: (make(dim),)
    audit("Linear agents", f"{rule} update_many, a row", size, ours, {"NumPy": theirs}, len(rows))


@shapes
def test_ill_conditioned_batch(audit, size):
    dim = SHAPES[size][0]
    rows, rewards = data(3000 if dim > 100 else 10_000, dim)
    rows[:, -1] = rows[:, 0] + 1e-6 * rows[:, -1]
    ours = (lambda agent: agent.update_many(rows, rewards)), lambda: (fb.LinearTS(dim),)
    peers = {"NumPy": partial(by_hand.fit_by_qr, rows, rewards)}
    audit("Linear agents", "LinearTS update_many, ill-conditioned", size, ours, peers, len(rows))


@shapes
def test_simulate(audit, size):
    dim, n = SHAPES[size]
    rounds = max(200_000 // (n + dim * dim // 20), 150)
    linear, pool = partial(by_hand.linear_offers, dim, n), by_hand.pool_offers
    for name, (env, offers) in {
        "fixed options": (fb.LinearBandit.random(dim, n), partial(linear, False)),
        "changing options": (fb.LinearBandit.random(dim, n, changing=True), partial(linear, True)),
        "QuadraticBandit": (
            fb.QuadraticBandit(dim, n, pool=2 * n),
            partial(pool, by_hand.quadratic, dim, n),
        ),
        "NetworkBandit": (
            fb.NetworkBandit(dim, n, pool=2 * n),
            partial(pool, by_hand.network, dim, n),
        ),
        "SphereBandit": (fb.SphereBandit(dim), None),
    }.items():
        ours = partial(fb.simulate, fb.LinearTS(dim), env, rounds, seed=0)
        # A pool is made once in a run, so its share of a round depends on how many there are.
        few = min(rounds, 20 if name == "changing options" and dim > 100 else 1000)
        theirs = (
            partial(by_hand.simulate, dim, offers, few)
            if offers
            else partial(by_hand.simulate_sphere, dim, few)
        )
        peers = {"NumPy": Fewer(theirs, few)}
        audit("Linear agents", f"simulate, {name}, a round", size, ours, peers, rounds)


@shapes
def test_quadratic_bandit(audit, size):
    dim, n = SHAPES[size]
    ours = partial(fb.QuadraticBandit, dim, 10, pool=n)
    theirs = partial(by_hand.make_pool, by_hand.quadratic, dim, n)
    audit("Linear agents", "make a QuadraticBandit", size, ours, {"NumPy": theirs})


def keeping(make, agent, duplicate, save, load, path):
    other = duplicate(agent)
    save(agent, path)
    return {
        "construct": make,
        "copy": lambda: duplicate(agent),
        "pickle and back": lambda: pickle.loads(pickle.dumps(agent)),
        "save": lambda: save(agent, path),
        "load": lambda: load(path),
        "merge": lambda: agent.merge(other),
    }


def audit_keeping(audit, title, size, makers, agents, folder):
    """`makers` and `agents` each hold ours and then the peer's."""
    kind = type(agents[1])
    ours = keeping(makers[0], agents[0], copy.copy, fb.save, fb.load, folder / "ours")
    theirs = keeping(makers[1], agents[1], copy.deepcopy, kind.save, kind.load, folder / "theirs")
    for row in ours:
        audit(title, row, size, ours[row], {"NumPy": theirs[row]})


@shapes
def test_keeping(audit, size, tmp_path):
    dim = SHAPES[size][0]
    makers = partial(fb.LinearTS, dim), partial(by_hand.Kept, dim)
    agents = taught(fb.LinearTS, dim), by_hand.Kept(dim).fit(*data(3 * dim + 100, dim))
    audit_keeping(audit, "Linear agents", size, makers, agents, tmp_path)


@pytest.mark.parametrize("dim", [1000, 10**5, 10**6])
def test_sparse(audit, dim):
    agent = fb.EnsemblePlusPlus(dim, gain="particles", seed=0)
    rows = sparse.random_array((2000, dim), density=30 / dim, rng=rng).tocsr()
    offer, row, rewards = rows[:20], rows[[0]], rng.random(2000)
    plain = by_hand.SparseParticles(agent)
    title, size = "Particle gain, 20 sparse options of 30 nonzeros", f"d = {dim:,}"
    for name, (ours, theirs) in {
        "select": (lambda: agent.select(offer), lambda: plain.scores(offer, 1).argmax()),
        "decide": (
            lambda: agent.decide(offer),
            lambda: np.bincount(plain.scores(offer, 256).argmax(axis=0)),
        ),
        "update": (lambda: agent.update(row, 1.0), lambda: plain.update_many(row, [1.0])),
    }.items():
        audit(title, name, size, ours, {"NumPy": theirs})
    ours, theirs = (partial(who.update_many, rows, rewards) for who in (agent, plain))
    audit(title, "update_many, a row", size, ours, {"NumPy": theirs}, len(rewards))


def logged(dim, n_arms, n):
    contexts, rewards = data(n, dim)
    labels = [f"arm {i}" for i in range(n_arms)]
    return labels, np.array(labels, object)[np.arange(n) % n_arms], contexts, (rewards > 0) * 1.0


@panels
def test_per_arm_calls(audit, size):
    dim, n_arms = ARMS[size]
    labels, arms, contexts, rewards = logged(dim, n_arms, 50 * n_arms)
    make = partial(fb.PerArm, fb.LinearTS(dim), labels)
    agent, counted = make(), fb.PerArm(fb.LinearTS(dim), n_arms)
    plain = by_hand.Stacked(dim, n_arms).fit(contexts, rewards)
    agent.update_many(arms, contexts, rewards)
    counted.update_many(np.arange(len(arms)) % n_arms, contexts, rewards)
    x, half, some = contexts[0], labels[::2], contexts[:200]
    listed, series = x.tolist(), pd.Series(x, [f"x{j}" for j in range(dim)])

    def step(who, x):
        who.update(who.select(x), x, rng.random())

    def come_and_go(who):
        who.add_arm(-1)
        who.remove_arm(-1)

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
        "summary": (lambda: agent.summary(x), lambda: plain.summary(x)),
        "add and remove an arm": (lambda: come_and_go(agent), lambda: come_and_go(plain)),
    }.items():
        audit("PerArm", row, size, ours, {"NumPy": theirs})
    world, classes = fb.ClassificationBandit(contexts, arms), np.arange(len(arms)) % n_arms
    ours = partial(fb.simulate, agent, world, 1000)
    theirs = partial(by_hand.simulate_classes, plain, contexts, classes, 1000)
    audit("PerArm", "simulate, a round", size, ours, {"NumPy": theirs}, 1000)


@panels
def test_per_arm_keeping(audit, size, tmp_path):
    dim, n_arms = ARMS[size]
    labels, arms, contexts, rewards = logged(dim, n_arms, 50 * n_arms)
    makers = partial(fb.PerArm, fb.LinearTS(dim), labels), partial(by_hand.Stacked, dim, n_arms)
    agents = makers[0](), makers[1]().fit(contexts, rewards)
    agents[0].update_many(arms, contexts, rewards)
    audit_keeping(audit, "PerArm", size, makers, agents, tmp_path)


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
