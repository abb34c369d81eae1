"""The searches for the best of finitely many arms, through every call."""

import copy
import pickle
from functools import partial

import numpy as np
import pytest

import fastbandit as fb
from bench import peers
from bench.width import Fewer
from bench.width.by_hand.best_arm import (
    T3C,
    TTEI,
    TTTS,
    BestChallenger,
    RoundRobin,
    SureTTTS,
    TrackAndStop,
    UGapE,
    allocation,
    coin_allocation,
)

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


def by_hand(rule, n_arms, model, **options):
    agent = rule(n_arms, model, **options)
    agent.update_many(*history(n_arms, model))
    return agent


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
    peer = Fewer(
        partial(peers.step_fastbandit, by_hand(hand, n_arms, model), means, flips[:few]), few
    )
    ours = peers.step_fastbandit, lambda: (copy.copy(agent), means, flips[:steps])
    audit(STEPS, name, size, ours, {"NumPy": peer}, steps)
    if hand is T3C:
        env = (fb.GaussianBandit if model == UNIT else fb.BernoulliBandit)(means)
        ours = partial(fb.identify, agent, env, 1, 0, 1, 20_000)
        audit(STEPS, f"{name}, identify", size, ours, {"NumPy": peer}, 20_000)


def test_sequential_halving(audit, n_arms):
    def by_rounds(budget, rng):
        """A whole round at a time, which only a simulation allows."""
        alive, totals, rounds = np.arange(n_arms), np.zeros(n_arms), (n_arms - 1).bit_length()
        for _ in range(rounds):
            each = budget // rounds // len(alive)
            totals[alive] += rng.normal(means[alive], size=(each, len(alive))).sum(axis=0)
            alive = alive[np.argsort(totals[alive])[len(alive) // 2 :]]

    means = rates(n_arms)
    ours = partial(fb.identify, fb.SequentialHalving(n_arms, ROWS), fb.GaussianBandit(means), 1, 0)
    peer = {"NumPy, by rounds": partial(by_rounds, ROWS, np.random.default_rng(0))}
    audit(STEPS, "SequentialHalving, identify", f"K = {n_arms:,}", ours, peer, ROWS)


@pytest.mark.parametrize("model", NAMES, ids=repr)
@pytest.mark.parametrize("hand", [T3C, TTTS])
def test_chances(audit, hand, model, n_arms):
    agent, size = trained(getattr(fb, hand.__name__), n_arms, model), f"K = {n_arms:,}"
    peer = by_hand(hand, n_arms, model)
    calls = {"decide": (), "probabilities": ()}
    if hand is T3C:
        calls |= {"probability_best": (), "summary": (), "summary with lifts": (0,)}
    for row, arguments in calls.items():
        ours, theirs = (partial(getattr(x, row.split()[0]), *arguments) for x in (agent, peer))
        audit(CALLS, f"{hand.__name__}{NAMES[model]}: {row}", size, ours, {"NumPy": theirs})


def test_chances_with_epsilon_and_far_into_the_tail(audit, n_arms):
    def time(row, agent, peer):
        audit(CALLS, f"{row}: decide", f"K = {n_arms:,}", agent.decide, {"NumPy": peer.decide})

    peer = by_hand(T3C, n_arms, UNIT, epsilon=1)
    time("T3C, epsilon", trained(fb.T3C, n_arms, UNIT, epsilon=1), peer)
    peer = TTEI(n_arms, UNIT)
    peer.update_many(np.arange(n_arms), np.zeros(n_arms))  # the prior
    time("TTEI, all arms tied", fb.TTEI(n_arms, fb.Gaussian(1, prior_variance=1)), peer)
    both = trained(fb.TTTS, n_arms, fb.Bernoulli()), by_hand(SureTTTS, n_arms, fb.Bernoulli())
    for agent in both:
        agent.update_many([0] * 1000, [1] * 1000)
    time("TTTS, a sure leader", *both)


def round_trip(agent):
    return pickle.loads(pickle.dumps(agent))


def test_the_other_calls(audit, n_arms, tmp_path):
    def time(row, ours, theirs=None, steps=1):
        audit(CALLS, row, f"K = {n_arms:,}", ours, theirs and {"NumPy": theirs}, steps)

    agent, hand = trained(fb.T3C, n_arms, fb.Bernoulli()), by_hand(T3C, n_arms, fb.Bernoulli())
    path, other = tmp_path / "agent", tmp_path / "peer"
    time("T3C: construct", partial(fb.T3C, n_arms), partial(T3C, n_arms, fb.Bernoulli()))
    time("T3C: copy", partial(copy.copy, agent), partial(copy.deepcopy, hand))
    time("T3C: pickle and back", *(partial(round_trip, x) for x in (agent, hand)))
    time("T3C: save", partial(fb.save, agent, path), partial(hand.save, other))
    time("T3C: load", partial(fb.load, path), partial(T3C.load, other))
    few = min(5000, 200_000 // n_arms)
    theirs = Fewer(partial(hand.select_many, few), few)
    time("T3C: select_many, a choice", partial(agent.select_many, 5000), theirs, 5000)
    half = list(range(0, n_arms, 2))
    theirs = by_hand(T3C, len(half), fb.Bernoulli()).select  # as many arms as are on offer
    time("T3C: select(available)", partial(agent.select, half), theirs)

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
    both, rewards = [rule(n_arms, fb.Gaussian()) for rule in (fb.T3C, T3C)], rng.normal(size=ROWS)
    ours, theirs = (partial(x.update_many, arms, rewards) for x in both)
    time("T3C, Gaussian(): update_many, a row", ours, theirs, ROWS)

    means = rates(n_arms)
    time(
        "optimal_allocation", partial(fb.optimal_allocation, means), partial(coin_allocation, means)
    )
    ours = partial(fb.optimal_allocation, means, UNIT)
    time("optimal_allocation, Gaussian(1)", ours, partial(allocation, means))
