"""Offers, options of unequal length, slates, and policies that are not agents."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

import fastbandit as fb

LABELS = ["c", "a", "b"]


@pytest.fixture
def log():
    rng, n = np.random.default_rng(0), 600
    arms = rng.choice(LABELS, n).tolist()
    offers = [[arm for arm in LABELS if arm == shown or rng.random() < 0.5] for shown in arms]
    columns = {"arm": arms, "reward": rng.random(n), "x": rng.random(n), "offer": offers}
    return columns | {"probability": [1 / len(offer) for offer in offers]}


def assert_weighted(table, log, shares):
    """Compare with the plain formulas, given the policy's probabilities as rows x arms."""
    chosen = [row[LABELS.index(arm)] for row, arm in zip(shares, log["arm"], strict=True)]
    weights = np.divide(chosen, log["probability"])
    expected = np.mean(weights * log["reward"]), np.average(log["reward"], weights=weights)
    assert_allclose(table["estimate"][:2], expected)


def assert_near(table, truth):
    assert (np.abs(table["estimate"] - truth) < 4 * table["standard error"] + 1e-9).all()
    assert (table["high"] - table["low"] < 0.4).all()


def test_one_distribution_in_every_form(log):
    shares, by_arm = [0.5, 0.2, 0.3], {"a": 0.2, "b": 0.3, "c": 0.5}
    for policy in shares, np.array(shares), by_arm, pd.Series(by_arm), lambda: shares:
        assert_weighted(fb.evaluate(policy, log, labels=LABELS), log, [shares] * 600)
    for policy in by_arm, pd.Series(by_arm), lambda row: by_arm:
        assert_weighted(fb.evaluate(policy, log), log, [shares] * 600)


def test_a_distribution_for_each_row_in_every_form(log):
    def one(x):
        return [x / 2, 1 - x, x / 2]

    shares, X = np.array([one(x) for x in log["x"]]), log["x"][:, None]
    by_arm = {arm: shares[:, LABELS.index(arm)] for arm in "abc"}
    for policy, contexts in [
        (shares, None),
        (shares.tolist(), X),
        (pl.DataFrame(by_arm), None),
        (lambda row: one(row["x"]), None),
        (lambda row: one(row["x"]), ["x"]),
        (one, "x"),
        (lambda x: one(x[0]), X),
        (lambda x: pd.Series(one(x[0]), LABELS).sort_index(), X),
        (lambda X: np.column_stack(one(X[:, 0])), X),
    ]:
        assert_weighted(fb.evaluate(policy, log, labels=LABELS, contexts=contexts), log, shares)
    assert_weighted(fb.evaluate(pd.DataFrame(by_arm), log), log, shares)


@pytest.mark.parametrize("make", [dict, pd.DataFrame, pl.DataFrame, pa.table])
def test_each_row_has_its_own_offer(log, make):
    agent = fb.ThompsonSampling(LABELS)
    agent.update_many(LABELS, [0, 1, 1])
    shares = [agent.probabilities(offer) for offer in log["offer"]]
    assert_weighted(fb.evaluate(agent, make(log), available="offer"), log, shares)
    flags = np.array([[arm in offer for arm in LABELS] for offer in log["offer"]])
    assert_weighted(fb.evaluate(agent, log, available=flags), log, shares)
    table = fb.evaluate(
        lambda available: agent.probabilities(available),
        make(log),
        available="offer",
        labels=LABELS,
    )
    assert_weighted(table, log, shares)
    rescaled = flags * [0.5, 0.2, 0.3] / (flags @ [0.5, 0.2, 0.3])[:, None]
    table = fb.evaluate([0.5, 0.2, 0.3], log, available=log["offer"], labels=LABELS)
    assert_weighted(table, log, rescaled)


def test_offers_with_a_context(log):
    agent = fb.PerArm(fb.LinearGreedy(1), LABELS)
    agent.update_many(LABELS * 9, np.ones((27, 1)), [1, 2, 3] * 9)
    shares = [
        agent.probabilities([x], offer) for x, offer in zip(log["x"], log["offer"], strict=True)
    ]
    assert_weighted(fb.evaluate(agent, log, contexts=["x"], available="offer"), log, shares)


@pytest.mark.parametrize("estimate", [fb.evaluate, fb.replay])
def test_lists_of_options_of_unequal_length(estimate):
    rng, agent = np.random.default_rng(1), fb.LinearGreedy(1)
    agent.update_many([[1], [2]], [1, 2])
    sizes = rng.choice([1, 4], 2000)
    options, arms = [rng.random((size, 1)) for size in sizes], rng.integers(sizes)
    rewards = [rows[arm, 0] for rows, arm in zip(options, arms, strict=True)]
    log = {"rewards": rewards, "probabilities": 1 / sizes, "contexts": options, "seed": 0}
    assert_near(estimate(agent, arms=arms, **log), (1 / 2 + 4 / 5) / 2)
    arms[sizes.argmin()] = 1
    with pytest.raises(ValueError, match=f"row {sizes.argmin()} of arms is 1, which was not"):
        estimate(agent, arms=arms, **log)


@pytest.mark.parametrize("estimate", [fb.evaluate, fb.replay])
@pytest.mark.parametrize("first", [0, 1])
@pytest.mark.parametrize("contexts", [False, True])
def test_an_agent_fills_a_slate_by_position(estimate, first, contexts):
    rng, means = np.random.default_rng(2), np.array([0.1, 0.9, 0.5])
    arms, slots = rng.random((600, 3)).argsort(axis=1)[:, :2].ravel(), np.tile([0, 1], 600)
    log = {"arms": arms, "rewards": rng.random(1200) < means[arms] / (1 + slots), "seed": 0}
    taught, rewards = np.tile(range(3), 20_000), np.tile(means, 20_000)
    if contexts:
        agent, log["contexts"] = fb.PerArm(fb.LinearGreedy(1), 3), np.ones((1200, 1))
        agent.update_many(taught, np.ones((60_000, 1)), rewards)
    else:
        agent = fb.ThompsonSampling(3)
        agent.update_many(taught, rng.random(60_000) < rewards)
    assert_near(estimate(agent, **log, probabilities=1 / 3, positions=slots + first), 1.15 / 2)


def test_probabilities_by_position(log):
    by_position = {1: [0.5, 0.2, 0.3], 2: [0.1, 0.1, 0.8]}
    log |= {"slot": [1, 2] * 300, "id": list(map(str, range(600))), "learned": [None] * 600}
    shares = [by_position[slot] for slot in log["slot"]]
    for policy in by_position, shares, lambda position: by_position[position]:
        assert_weighted(fb.evaluate(policy, log, positions="slot", labels=LABELS), log, shares)


def test_an_offer_may_name_retired_arms(log):
    kept = [i for i, offer in enumerate(log["offer"]) if offer != ["b"]]
    log = pd.DataFrame(log).iloc[kept]
    shares = [
        [(arm in offer) / len(set(offer) - {"b"}) for arm in "ca"] + [0] for offer in log["offer"]
    ]
    assert_weighted(
        fb.evaluate(fb.Uniform(["c", "a"]), log, available="offer", retired=["b"]), log, shares
    )


@pytest.mark.parametrize(
    ("policy", "given", "match"),
    [
        ([0.5, 0.6], {}, "must sum to 1, got 1.1"),
        ([1.5, -0.5], {}, "the policy's probabilities"),
        ([[0.5, 0.5]] * 2, {}, r"shape \(3, 2\)"),
        ([0.5, 0.5], {"labels": [0, 1, 2]}, "3"),
        ("greedy", {}, "agent must be"),
        (fb.Uniform(2), {"labels": [0, 1]}, "an agent has its own"),
        (fb.Uniform(2), {"available": [[0]] * 3}, "row 1 of arms is 1, which was not available"),
        (fb.Uniform(2), {"available": [[0], [], [1]]}, "row 1 of available"),
        (fb.Uniform(2), {"available": [0, 1, 1]}, "row 0 of available"),
        (fb.Uniform(2), {"available": [[0, 1]]}, "3 rewards but 1"),
        ([1, 0], {"available": [[0], [1], [1]]}, "0 for every arm that is available in row 1"),
        (fb.Uniform(2), {"positions": [1, 2, 3]}, "row 2 of positions is beyond"),
        (fb.Uniform(2), {"positions": [1, 1.5, 2]}, "row 1 of positions"),
        ({1: [0.5, 0.5]}, {"positions": [1, 2, 1]}, "no entry for position 2"),
        (fb.Uniform(2), {"slates": [1, 1, 2]}, "needs positions"),
        (fb.Uniform(2), {"reward_range": (0, 0.5)}, "row 1 of rewards"),
        (fb.Uniform(2), {"reward_range": (1, 0)}, "reward_range"),
    ],
)
def test_bad_input_is_refused(policy, given, match):
    with pytest.raises((TypeError, ValueError), match=match):
        fb.evaluate(policy, arms=[0, 1, 1], rewards=[0, 1, 1], probabilities=0.5, **given)
