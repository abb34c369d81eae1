"""The agents that earn while they learn, through every call."""

import copy
import pickle
from functools import partial

import numpy as np
import pytest
from mabwiser.mab import MAB, LearningPolicy
from pymab import policies
from river import bandit, proba

import fastbandit as fb
from bench import peers
from bench.width import Fewer
from bench.width.by_hand import finite as by_hand
from fastbandit.integrations.river import Policy

STEPS, CALLS = "Finite arms: a step from Python", "Finite arms: the other calls"
ROWS = 200_000  # in a batch


@pytest.fixture(params=[7, 3000, 30_000], ids=str)
def n_arms(request):
    return request.param


def chances(n_arms):
    return np.random.default_rng(n_arms).beta(2, 12, n_arms)


def history(n_arms, rows):
    """Arms pulled in turn, and their rewards."""
    arms = np.arange(rows) % n_arms
    return arms, (np.random.default_rng(1).random(rows) < chances(n_arms)[arms]).astype(float)


def thompson(model=None, **options):
    return partial(fb.ThompsonSampling, model=model or fb.Bernoulli(), **options)


def pymab(policy, **options):
    return "pymab", lambda n_arms: policy(n_arms=n_arms, **options)


RULES = {
    "Thompson": (thompson(), *pymab(policies.BernoulliThompsonSamplingPolicy)),
    "Thompson, Gaussian(0.4)": (
        thompson(fb.Gaussian(0.4)),
        *pymab(policies.GaussianThompsonSamplingPolicy, reward_precision=6.25),
    ),
    "Thompson, Gaussian()": (thompson(fb.Gaussian()), "NumPy", by_hand.StudentThompson),
    "Thompson, Poisson()": (thompson(fb.Poisson()), "NumPy", by_hand.PoissonThompson),
    "Thompson, discount": (
        thompson(discount=0.9999),
        *pymab(policies.DiscountedBernoulliThompsonSamplingPolicy, discount_factor=0.9999),
    ),
    "Thompson, window": (
        thompson(window=10**5),
        *pymab(policies.SlidingWindowBernoulliThompsonSamplingPolicy, window_size=10**5),
    ),
    "UCB": (fb.UCB, *pymab(policies.UCBPolicy)),
    "UCB, discount": (
        partial(fb.UCB, discount=0.9999),
        *pymab(policies.DiscountedUCBPolicy, discount_factor=0.9999),
    ),
    "KL-UCB": (fb.KLUCB, *pymab(policies.KLUCBPolicy)),
    "Bayes-UCB": (fb.BayesUCB, *pymab(policies.BernoulliBayesianUCBPolicy)),
    "MOSS": (partial(fb.MOSS, horizon=10**7), *pymab(policies.MOSSPolicy, horizon=10**7)),
    "epsilon-greedy": (fb.EpsilonGreedy, *pymab(policies.EpsilonGreedyPolicy)),
    "softmax": (fb.Softmax, *pymab(policies.SoftmaxPolicy, temperature=0.1)),
    "EXP3": (fb.EXP3, *pymab(policies.EXP3Policy, gamma=0.1)),
}


@pytest.mark.parametrize("rule", RULES)
def test_step(audit, rule, n_arms):
    """Both have had at least one reward from each arm, so that neither is still warming up."""
    make, name, make_peer = RULES[rule]
    agent, peer, means = make(n_arms, seed=0), make_peer(n_arms), chances(n_arms).tolist()
    agent.update_many(*history(n_arms, 30 * n_arms))
    rows = zip(*(column.tolist() for column in history(n_arms, max(n_arms, 200))), strict=True)
    for arm, reward in rows:
        peer.update(action=arm, reward=reward) if name == "pymab" else peer.update(arm, reward)
    flips, few = (
        peers.coin_flips(200 if rule == "Thompson, discount" else 5000),
        max(3, 3000 // n_arms),
    )
    step = peers.step_pymab if name == "pymab" else peers.step_fastbandit
    ours, theirs = (
        partial(peers.step_fastbandit, agent, means, flips),
        partial(step, peer, means, flips[:few]),
    )
    audit(STEPS, rule, f"K = {n_arms:,}", ours, {name: Fewer(theirs, len(flips[:few]))}, len(flips))


class Pair:
    """Our agent and the one by hand, after the same 30 rewards an arm."""

    def __init__(self, audit, n_arms, labelled, ours=fb.ThompsonSampling, hand=by_hand.Thompson):
        self.labels = [f"item {arm}" for arm in range(n_arms)] if labelled else None
        self.arms, self.all = self.labels or n_arms, self.labels or list(range(n_arms))
        self.ours, self.hand = ours(self.arms, seed=0), hand(self.arms)
        self.audit, self.size, self.kind = audit, f"K = {n_arms:,}", ", labels" * labelled
        arms, rewards = history(n_arms, 30 * n_arms)
        self.data = self.named(arms), rewards
        self.ours.update_many(*self.data)
        self.hand.update_many(*self.data)

    def named(self, positions):
        return [self.labels[place] for place in positions] if self.labels else positions

    def time(self, row, ours, peers, steps=1):
        self.audit(CALLS, row + self.kind, self.size, ours, peers, steps)

    def time_method(self, row, method, *arguments, steps=1, **others):
        ours, hand = (partial(getattr(x, method), *arguments) for x in (self.ours, self.hand))
        self.time(row, ours, {"NumPy": hand, **others}, steps)

    def mabwiser(self):
        agent = MAB(list(self.all), LearningPolicy.ThompsonSampling(), seed=0)
        agent.fit([], [])
        return agent


@pytest.fixture(params=[False, True], ids=["counted", "labelled"])
def pair(request, audit, n_arms):
    return Pair(audit, n_arms, request.param)


def test_construction(pair):
    others = {"MABWiser": pair.mabwiser}
    if not pair.labels:
        others["pymab"] = lambda: (
            policies.BernoulliThompsonSamplingPolicy(n_arms=pair.arms),
            np.random.default_rng(),
        )
    pair.time("construction", partial(fb.ThompsonSampling, pair.arms), others)


def test_choosing(pair, n_arms):
    if pair.labels:
        means, flips = (
            dict(zip(pair.labels, chances(n_arms).tolist(), strict=True)),
            peers.coin_flips(5000),
        )
        agent, peer = copy.copy(pair.ours), policies.BernoulliThompsonSamplingPolicy(n_arms=n_arms)
        theirs = Fewer(partial(peers.step_pymab, peer, list(means.values()), flips[:100]), 100)
        pair.time(
            "a step", partial(peers.step_fastbandit, agent, means, flips), {"pymab": theirs}, 5000
        )
    pair.time_method("select(available), half the arms", "select", pair.all[::2])
    n = max(20, 20_000 // n_arms)
    pair.time_method("select_many, each", "select_many", n, steps=n)
    pair.time_method("select_top(3)", "select_top", 3)


def test_learning(pair, n_arms):
    arms, rewards = history(n_arms, ROWS)
    arms = pair.named(np.random.default_rng(0).permutation(arms))
    pair.time_method("update_many of 32, each", "update_many", arms[:32], rewards[:32], steps=32)
    pair.time_method(f"update_many of {ROWS:,}, each", "update_many", arms, rewards, steps=ROWS)
    shares = np.random.default_rng(2).random(ROWS)
    pair.time_method("the same, real rewards", "update_many", arms, shares, steps=ROWS)
    counts = np.full(n_arms, 10.0)
    pair.time_method(
        "update_totals", "update_totals", pair.named(np.arange(n_arms)), counts, counts / 5
    )
    ours, hand = copy.copy(pair.ours), copy.deepcopy(pair.hand)
    pair.time("merge", partial(pair.ours.merge, ours), {"NumPy": partial(pair.hand.merge, hand)})


def test_reading(audit, n_arms):
    pair = Pair(audit, n_arms, False)
    pair.time_method("probabilities()", "probabilities")
    pair.time_method("decide()", "decide")
    pair.time(
        "summary(), printed",
        lambda: repr(pair.ours.summary()),
        {"pandas": lambda: repr(pair.hand.summary())},
    )
    pair = Pair(audit, n_arms, False, fb.UCB, by_hand.UCB)
    pair.time_method("UCB: probabilities()", "probabilities")
    pair.time_method("UCB: decide()", "decide")
    pair.time_method("UCB: select(available)", "select", pair.all[::2])


def test_changing_arms(pair, n_arms):
    def one_by_one(agent, labels):
        for label in labels:
            agent.add_arm(label)
        for label in reversed(labels):
            agent.remove_arm(label)

    def at_once(labels):
        pair.ours.add_arms(labels)
        pair.ours.remove_arms(labels)

    new = [f"new {i}" if pair.labels else n_arms + i for i in range(100)]
    ours, theirs = (partial(one_by_one, agent) for agent in (pair.ours, pair.mabwiser()))
    pair.time(
        "add and remove an arm", partial(ours, new[:1]), {"MABWiser": partial(theirs, new[:1])}
    )
    pair.time("add and remove 100 arms", partial(at_once, new), {"MABWiser": partial(theirs, new)})


def test_saving(pair, tmp_path):
    ours, theirs, peer = tmp_path / "ours", tmp_path / "theirs", pair.mabwiser()
    pair.time("save", partial(fb.save, pair.ours, ours), {"NumPy": partial(pair.hand.save, theirs)})
    pair.time("load", partial(fb.load, ours), {"NumPy": partial(pair.hand.load, theirs)})
    both_ways = [lambda x=x: pickle.loads(pickle.dumps(x)) for x in (pair.ours, peer)]
    pair.time("pickle and back", both_ways[0], {"MABWiser": both_ways[1]})


def test_river(pair):
    def step(policy):
        policy.update(policy.pull(pair.all), False)

    ours, theirs = Policy(pair.ours, seed=0), bandit.ThompsonSampling(proba.Beta(), seed=0)
    pair.time("a step as a River policy", partial(step, ours), {"River": partial(step, theirs)})
