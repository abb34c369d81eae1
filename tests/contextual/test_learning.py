"""What the defaults learn, on problems whose best choices are known."""

import datetime as dt

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fastbandit as fb


def late_accuracy(draw, n_arms=2, rounds=2000, pay=float):
    """`draw(rng, round)` returns a context and its best arm. Only the last quarter is scored."""
    agent, rng, right = fb.ContextualBandit(n_arms, seed=0), np.random.default_rng(1), []
    for i in range(rounds):
        context, best = draw(rng, i)
        arm = agent.select(context)
        right.append(arm == best)
        agent.update(arm, context, pay(arm == best))
    return np.mean(right[-rounds // 4 :])


@pytest.mark.parametrize(("offset", "scale"), [(0, 1), (2020, 3), (1.7e9, 1e5), (0, 1e-30)])
def test_a_number_may_have_any_scale_and_a_curved_effect(offset, scale):
    def draw(rng, _):
        z = rng.normal()
        return {"x": offset + scale * z, "noise": rng.normal()}, abs(z) < 0.7

    assert late_accuracy(draw) > 0.9


def wild_first_value(rng, i):
    z = rng.normal()
    return {"x": 1e90 if i == 0 else z}, z > 0


def drifting(rng, i):
    z = rng.normal()
    return {"x": z if i < 100 else 1000 + 50 * z}, z > 0


def chessboard(rng, _):
    x, y, noise = rng.normal(size=3)
    return {"x": x, "y": y, "noise": noise}, x * y > 0


def pair_of_categories(rng, _):
    city, device = rng.integers(2, size=2)
    return {"city": "ab"[city], "device": "cd"[device]}, city == device


def numbered_ids(rng, _):
    user = rng.integers(60)
    return {"user": 10**6 + user}, user % 2


def words(rng, _):
    best, filler = rng.integers(2), " ".join(f"w{j}" for j in rng.zipf(1.3, 8))
    return {"query": f"{['Hot', 'iced'][best]}, {filler}"}, best


def weekends(rng, _):
    when = dt.datetime(2024, 1, 1) + dt.timedelta(days=365 * rng.random())
    return {"when": when}, when.weekday() >= 5


def missing(rng, _):
    best = rng.integers(2)
    return {"age": rng.normal(40, 10) if best else None}, best


def embedding(rng, _):
    best = rng.integers(2)
    return {"vector": (rng.normal(size=100) + best / 2) / 1000}, best


def late_key(rng, i):
    best = rng.integers(2)
    return {"old": rng.normal()} | ({"new": ["x", "y"][best]} if i > 500 else {}), best


@pytest.mark.parametrize(
    "draw",
    [
        *(wild_first_value, drifting, chessboard, pair_of_categories, numbered_ids),
        *(words, weekends, missing, embedding, late_key),
    ],
)
def test_each_kind_of_value_is_learned_from(draw):
    assert late_accuracy(draw) > 0.9


@pytest.mark.parametrize(("low", "high"), [(0, 5), (-1, 1), (1e6, 1e6 + 1), (0, 1e-9), (1, 1e90)])
def test_rewards_may_have_any_scale(low, high):
    assert late_accuracy(chessboard, pay=lambda right: high if right else low) > 0.9


def test_what_clicks_taught_survives_a_reward_that_is_not_one():
    agent, contexts = fb.ContextualBandit(2, seed=0), [{"day": "wet"}, {"day": "dry"}]
    agent.update_many([0, 0, 1, 1] * 100, contexts * 200, [1, 0, 0, 1] * 100)
    agent.update(0, contexts[0], 0.9)
    assert_allclose(agent.predict(contexts), np.eye(2), atol=0.25)


@pytest.mark.parametrize("kind", ["clicks", "amounts"])
def test_predictions_are_the_means(kind):
    rng, agent = np.random.default_rng(0), fb.ContextualBandit(2, seed=0)
    means = np.array([[0.1, 0.3], [0.5, 0.2]]) * (1 if kind == "clicks" else 100)
    groups, arms = rng.integers(2, size=(2, 8000))
    truth = means[groups, arms]
    rewards = rng.random(8000) < truth if kind == "clicks" else rng.normal(truth, 50)
    agent.update_many(arms, {"group": np.array(["a", "b"])[groups]}, rewards)
    error = means.max() / np.sqrt(2000)  # The noise is at most the highest mean.
    assert_allclose(agent.predict({"group": ["a", "b"]}), means, atol=4 * error)


def test_a_useless_context_costs_little_at_rare_clicks():
    rates, rounds, runs, lost = [0.02] * 4 + [0.04], 10_000, 12, []
    rng = np.random.default_rng(0)
    contexts = [{"city": f"c{i % 30}", "user": f"u{i}"} for i in rng.integers(999, size=rounds)]
    for seed in range(runs):
        agent = fb.ContextualBandit(5, seed=seed)
        for context, draw in zip(contexts, rng.random(rounds).tolist(), strict=True):
            arm = agent.select(context)
            agent.update(arm, context, draw < rates[arm])
        lost.append(0.02 * (rounds - agent.counts[4]))
    beta = fb.simulate(fb.ThompsonSampling(5), fb.BernoulliBandit(rates), rounds, 200, seed=0)
    assert np.mean(lost) < 1.5 * beta.regret.mean() + 2 * beta.regret.std() / np.sqrt(runs)


def test_an_arm_with_few_rows_and_no_click_keeps_a_share():
    agent = fb.ContextualBandit(2, seed=0)
    agent.update_many([0] * 20_000 + [1] * 100, [{"k": "v"}] * 20_100, [1] * 200 + [0] * 19_900)
    assert 0.05 < agent.probabilities({"k": "v"})[1] < 0.5


def test_a_new_arm_is_tried_after_a_long_log():
    rng, agent = np.random.default_rng(0), fb.ContextualBandit(["poor", "good"], seed=0)
    means = {"poor": 0.3, "good": 0.9, "new": 1.0}
    logged = {"x": rng.normal(size=4000)}
    agent.update_many(["poor", "good"] * 2000, logged, rng.normal([0.3, 0.9] * 2000, 0.03))
    agent.add_arm("new")
    for x in rng.normal(size=1000):
        arm = agent.select({"x": x})
        agent.update(arm, {"x": x}, rng.normal(means[arm], 0.03))
    assert agent.counts[2] > 500


def test_a_new_arm_starts_from_those_like_it():
    rng = np.random.default_rng(0)
    films = {i: {"genre": ["comedy", "horror"][i % 2], "year": 1980 + i} for i in range(40)}
    agent = fb.ContextualBandit(films, seed=0)
    arms, tastes = rng.integers(40, size=4000), rng.integers(2, size=4000)
    rates = 0.1 + 0.4 * (arms % 2 == tastes) + arms / 100
    agent.update_many(arms, {"user": np.array(["ann", "bo"])[tastes]}, rng.random(4000) < rates)
    agent.add_arms({"old": films[0], "recent": films[38], "scary": films[39]})
    found = agent.predict([{"user": "ann"}, {"user": "bo"}])[:, 40:]
    assert_allclose(found, [[0.5, 0.88, 0.49], [0.1, 0.48, 0.89]], atol=0.12)


def test_memory_is_bounded_and_common_features_outlast_rare_ones():
    agent, rng = fb.ContextualBandit(2, max_weights=1024, seed=0), np.random.default_rng(0)
    for i in range(6000):
        context = {
            "kind": "ab"[i % 2],
            "junk": [f"{i}-{j}" for j in range(5)],
            f"n{i}": rng.random(),
        }
        arm = agent.select(context)
        agent.update(arm, context, arm == i % 2)
    data = agent.__getstate__()["data"]
    assert len(data["regression.weights.names"]) <= 1024 + 16
    assert data["smoother.history.values"].shape == (4096, 1024)
    assert agent.predict([{"kind": "a"}, {"kind": "b"}]).argmax(axis=1).tolist() == [0, 1]


@pytest.mark.parametrize("spread", [0, 1])
def test_rare_orders_teach_the_context_as_clicks_do(spread):
    """Ignoring the context would be wrong for half of the visitors."""
    rng, agent, n = np.random.default_rng(0), fb.ContextualBandit(3, seed=0), 30_000
    groups, flips, orders = rng.integers(2, size=n), rng.random(n), rng.lognormal(3, spread, n)
    wrong = []
    for group, flip, order in zip(groups.tolist(), flips, orders, strict=True):
        context = {"group": "uv"[group]}
        arm = agent.select(context)
        agent.update(arm, context, order * (flip < (0.06 if arm == group else 0.02)))
        wrong.append(arm != group)
    assert np.mean(wrong[-10_000:]) < 0.1
