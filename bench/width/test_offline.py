"""`evaluate` and `replay` on long logs, beside the same estimates in plain NumPy."""

from functools import partial

import numpy as np
import pandas as pd
import pytest

import fastbandit as fb
from bench.width import Fewer

TITLE = "Offline evaluation: time per logged row"
K, DIM, FOLDS, DRAWS = 9, 11, 5, 16
LABELS = [f"item {arm}" for arm in range(K)]
FEW = 3000  # rows for a peer that loops in Python


@pytest.fixture(scope="module", params=[10_000, 100_000, 1_000_000], ids=str)
def log(request):
    rng, n = np.random.default_rng(0), request.param
    arms, contexts = rng.integers(K, size=n), rng.standard_normal((n, DIM))
    rewards = (contexts[np.arange(n), arms] + rng.standard_normal(n) > 1).astype(float)
    return {"arm": arms, "reward": rewards, "probability": np.full(n, 1 / K), "x": contexts}


def estimates(log, chances, logged, chosen):
    weights, rewards = chances / log["probability"], log["reward"]
    plain = weights * rewards
    normalised = plain.sum() / weights.sum()
    terms = plain, (plain - weights * normalised), chosen + weights * (rewards - logged)
    return [(term.mean(), term.std()) for term in terms], weights.sum() ** 2 / (weights @ weights)


def evaluate_plain(agent, log):
    shares, arms = agent.probabilities(), log["arm"]
    if isinstance(log, pd.DataFrame):
        arms = pd.Index(LABELS).get_indexer(arms)
        log = {name: log[name].to_numpy() for name in ("reward", "probability")}
    folds = np.arange(len(arms)) % FOLDS
    cells = folds * K + arms
    totals, counts = (np.bincount(cells, x).reshape(FOLDS, K) for x in (log["reward"], None))
    means = (totals.sum(axis=0) - totals) / (counts.sum(axis=0) - counts)
    return estimates(log, shares[arms], means.ravel()[cells], (means @ shares)[folds])


def cross_fitted(features, rewards):
    parts = [(features[fold::FOLDS], rewards[fold::FOLDS]) for fold in range(FOLDS)]
    grams, sums = np.array([X.T @ X for X, _ in parts]), np.array([y @ X for X, y in parts])
    return np.linalg.solve(grams.sum(0) - grams + np.eye(DIM), (sums.sum(0) - sums)[..., None])


def from_choices(log, choices, expected):
    rows = np.arange(len(expected))
    chances, chosen = (choices == log["arm"]).mean(axis=0), expected[rows, choices].mean(axis=0)
    return estimates(log, chances, expected[rows, log["arm"]], chosen)


def evaluate_per_arm(thompson, log):
    """LinUCB or linear Thompson sampling, with each arm's mean and deviation worked out once."""
    X, arms, rng = log["x"], log["arm"], np.random.default_rng(0)
    centres = X @ rng.standard_normal((DIM, K))
    scaled = (X @ root for root in rng.standard_normal((K, DIM, DIM)))
    widths = np.sqrt(np.column_stack([np.einsum("ij,ij->i", x, x) for x in scaled]))
    draws = (rng.standard_normal(widths.shape) for _ in range(DRAWS)) if thompson else [1]
    choices = np.array([(centres + widths * z).argmax(axis=1) for z in draws])
    fits = [cross_fitted(X[arms == arm], log["reward"][arms == arm]) for arm in range(K)]
    expected = np.empty((len(X), K))
    for fold, weights in enumerate(np.concatenate(fits, axis=2)):
        expected[fold::FOLDS] = X[fold::FOLDS] @ weights
    return from_choices(log, choices, expected)


def evaluate_options(log):
    options, rng = log["x"], np.random.default_rng(0)
    root, choices = rng.standard_normal((DIM, DIM)), np.empty((DRAWS, len(options)), int)
    for first in range(0, len(options), 500):  # so that the draws stay in the cache
        some = options[first : first + 500]
        scores = (some @ root) @ rng.standard_normal((len(some), DIM, DRAWS))
        choices[:, first : first + 500] = scores.argmax(axis=1).T
    expected = np.empty((len(options), K))
    fits = cross_fitted(options[np.arange(len(options)), log["arm"]], log["reward"])
    for fold, weights in enumerate(fits):
        expected[fold::FOLDS] = options[fold::FOLDS] @ weights[:, 0]
    return from_choices(log, choices, expected)


def replay_plain(log):
    rng, counts, choice = np.random.default_rng(0), np.ones((2, K)), None
    for arm, reward in zip(log["arm"][:FEW].tolist(), log["reward"][:FEW].tolist(), strict=True):
        choice = int(rng.beta(*counts).argmax()) if choice is None else choice
        if choice == arm:
            counts[int(1 - reward), arm] += 1
            choice = None


def replay_per_arm(log):
    """LinUCB, with Sherman and Morrison's update."""
    inverses, sums, weights = np.tile(np.eye(DIM), (K, 1, 1)), *np.zeros((2, K, DIM))
    for arm, x, reward in zip(log["arm"][:FEW], log["x"], log["reward"], strict=False):
        gains = inverses @ x
        if (weights @ x + np.sqrt(gains @ x)).argmax() == arm:
            inverses[arm] -= np.outer(gains[arm], gains[arm] / (1 + gains[arm] @ x))
            sums[arm] += reward * x
            weights[arm] = inverses[arm] @ sums[arm]


def time(audit, row, log, ours, peer):
    n = len(log["arm"])
    audit(TITLE, row, f"{n:,} rows", ours, {"NumPy": peer}, n)


@pytest.mark.parametrize("labelled", [False, True])
def test_without_contexts(audit, log, labelled):
    agent, kind = fb.ThompsonSampling(LABELS if labelled else K), ", DataFrame of labels" * labelled
    table = {name: log[name] for name in ("arm", "reward", "probability")}
    if labelled:
        table = pd.DataFrame({**table, "arm": np.array(LABELS, object)[log["arm"]]})
    ours, peer = partial(fb.evaluate, agent, table), partial(evaluate_plain, agent, table)
    time(audit, "evaluate" + kind, log, ours, peer)
    peer = Fewer(partial(replay_plain, log), FEW)
    time(audit, "replay" + kind, log, partial(fb.replay, agent, table), peer)


@pytest.mark.parametrize("rule", [fb.LinUCB, fb.LinearTS])
def test_a_context_for_all_arms(audit, log, rule):
    agent = fb.PerArm(rule(DIM), K)
    agent.update_many(*(log[name][:500] for name in ("arm", "x", "reward")))
    ours = partial(fb.evaluate, agent, log, contexts=log["x"])
    peer = partial(evaluate_per_arm, rule is fb.LinearTS, log)
    time(audit, f"evaluate, PerArm({rule.__name__})", log, ours, peer)
    if rule is fb.LinUCB:
        ours, peer = partial(fb.replay, agent, log, contexts=log["x"]), partial(replay_per_arm, log)
        time(audit, "replay, PerArm(LinUCB)", log, ours, Fewer(peer, FEW))


def test_options(audit, log):
    log = {**log, "x": np.random.default_rng(1).standard_normal((len(log["arm"]), K, DIM))}
    ours = partial(fb.evaluate, fb.LinearTS(DIM), log, contexts=log["x"])
    time(audit, "evaluate, LinearTS on options", log, ours, partial(evaluate_options, log))
