"""Offline estimates against values that are known, on digits turned into logged decisions."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import fastbandit as fb
from tests.stats import LEVEL, assert_mean

datasets = pytest.importorskip("sklearn.datasets")


@pytest.fixture(scope="module")
def digits():
    X, y = datasets.load_digits(return_X_y=True)
    return X.reshape(-1, 4, 2, 4, 2).mean(axis=(2, 4)).reshape(-1, 16) / 16, y


def taught(agent, X, y):
    arms = np.random.default_rng(0).integers(10, size=len(y))
    agent.update_many(arms, X, arms == y)
    return agent


def logged(rng, X, y, shares, n):
    rows = rng.integers(len(y), size=n)
    arms = (rng.random(n)[:, None] > shares[rows].cumsum(axis=1)).sum(axis=1)
    return {
        "arms": arms,
        "rewards": arms == y[rows],
        "probabilities": shares[rows, arms],
        "contexts": X[rows],
    }


def assert_unbiased_and_covering(tables, truth):
    for row in range(len(tables[0]["method"])):
        assert_mean([table["estimate"][row] for table in tables], truth)
        covered = sum(table["low"][row] <= truth <= table["high"][row] for table in tables)
        assert stats.binom.cdf(covered, len(tables), 0.95) > LEVEL


def test_estimates_are_unbiased_and_their_intervals_cover(digits):
    X, y = digits
    target = taught(fb.PerArm(fb.LinearGreedy(16, epsilon=0.2), 10), X, y)
    truth = 0.02 + 0.8 * np.mean(target.predict(X).argmax(axis=1) == y)
    weak = taught(fb.PerArm(fb.LinearGreedy(16), 10), X[:200], y[:200])
    shares = 0.05 + 0.5 * np.eye(10)[weak.predict(X).argmax(axis=1)]
    rng = np.random.default_rng(1)
    tables = [fb.evaluate(target, **logged(rng, X, y, shares, 1500), seed=rng) for _ in range(300)]
    assert_unbiased_and_covering(tables, truth)
    plain, _, robust = np.mean([table["standard error"] for table in tables], axis=0)
    assert robust < plain


def test_replay_matches_a_live_run(digits):
    X, y = digits
    agent, rng = fb.PerArm(fb.LinearTS(16), 10), np.random.default_rng(2)
    shares = 0.07 + 0.3 * np.eye(10)[y]  # a logger that favours the right answer
    tables = [fb.replay(agent, **logged(rng, X, y, shares, 8000), seed=rng) for _ in range(30)]
    length = round(np.mean([table["effective size"][0] for table in tables]))
    assert length == pytest.approx(8000 * 0.07, rel=0.03)
    env = fb.ClassificationBandit(*(np.repeat(part, 20, axis=0) for part in digits))
    live = fb.simulate(agent, env, length, runs=100, seed=0).reward / length
    assert_mean([table["estimate"][0] for table in tables], live.mean(), stats.sem(live))
    assert not agent.counts.any()


MEANS, SHARES = np.array([0.1, 0.3, 0.6]), np.array([0.6, 0.3, 0.1])


def plain_log(rng, n=1500):
    arms = rng.choice(3, n, p=SHARES)
    columns = {"arm": np.array(list("abc"))[arms], "reward": rng.random(n) < MEANS[arms]}
    return pd.DataFrame({**columns, "probability": SHARES[arms]})


def test_plain_arms():
    agent, rng = fb.ThompsonSampling(list("abc")), np.random.default_rng(3)
    agent.update_many(list("abc"), [0, 1, 1])
    tables = [fb.evaluate(agent, plain_log(rng)) for _ in range(300)]
    assert_unbiased_and_covering(tables, agent.probabilities() @ MEANS)
    tables = [fb.replay(fb.Uniform(list("abc")), plain_log(rng), seed=rng) for _ in range(300)]
    assert_unbiased_and_covering(tables, MEANS.mean())


def test_the_formulas_by_hand():
    log = {"arm": [0, 1, 1, 0], "reward": [1, 0, 1, 0], "probability": [0.5, 0.25, 0.5, 1]}
    table = fb.evaluate(fb.Uniform(2), log, predictions=[[0.5, 0.25]] * 4)
    # The weights are 1, 2, 1 and 1/2.
    assert_allclose(table["estimate"], [2 / 4, 2 / 4.5, 0.375 + (0.5 - 0.5 + 0.75 - 0.25) / 4])
    assert_allclose(table["effective size"], 4.5**2 / 6.25)


@pytest.mark.parametrize("offset", [0, 1e9])
def test_a_long_log_matches_the_plain_formulas(offset):
    agent, log = fb.ThompsonSampling(list("abc")), plain_log(np.random.default_rng(7), 23_003)
    agent.update_many(list("abc"), [0, 1, 1])
    shares, arms = agent.probabilities(), log["arm"].map("abc".index).to_numpy(int)
    rewards, folds = log["reward"].to_numpy(float), np.arange(len(log)) % 5
    means = np.empty((len(log), 3))
    for fold, arm in np.ndindex(5, 3):
        others = rewards[(folds != fold) & (arms == arm)]
        means[folds == fold, arm] = np.append(others, rewards[folds != fold].mean()).mean()
    weights = shares[arms] / SHARES[arms]
    plain, normalised = weights * (rewards + offset), np.average(rewards, weights=weights)
    robust = means @ shares + weights * (rewards - means[np.arange(len(log)), arms])
    table = fb.evaluate(agent, log, rewards=rewards + offset)
    expected = plain.mean() - offset, normalised, robust.mean()
    assert_allclose(table["estimate"] - offset, expected, rtol=1e-5)
    influences = plain, weights * (rewards - normalised) / weights.mean(), robust
    assert_allclose(table["standard error"], stats.sem(influences, axis=1), rtol=1e-5)


@pytest.mark.parametrize("shape", [(3,), (4, 3)])
def test_the_model_is_a_ridge_fit_to_the_other_folds(shape):
    rng, n = np.random.default_rng(8), 203
    contexts, arms, rewards = rng.normal(size=(n, *shape)), rng.integers(4, size=n), rng.random(n)
    per_arm, rows = len(shape) == 1, np.arange(n)
    chosen = contexts if per_arm else contexts[rows, arms]
    gaps = contexts - chosen.mean(axis=0)
    standard = gaps / np.sqrt(np.mean(gaps.reshape(-1, 3) ** 2, axis=0))
    design = np.insert(standard / np.sqrt(3), 0, 1, axis=-1)
    design = np.repeat(design[:, None], 4, axis=1) if per_arm else design
    expected = np.empty((n, 4))
    for fold, arm in np.ndindex(5, 4):
        test = rows % 5 == fold
        train, usual = ~test & ((arms == arm) | (not per_arm)), rewards[~test].mean()
        X = design[train, arms[train]]
        weights = np.linalg.solve(X.T @ X + np.eye(4), X.T @ (rewards[train] - usual))
        expected[test, arm] = usual + design[test, arm] @ weights
    agent = fb.PerArm(fb.LinearTS(3), 4) if per_arm else fb.LinearTS(3)
    log = {"arms": arms, "rewards": rewards, "probabilities": 0.25, "seed": 0}
    log["contexts"] = contexts * [1e-3, 1, 1e3] + 100  # the fit must not heed the units
    found, given = fb.evaluate(agent, **log), fb.evaluate(agent, **log, predictions=expected)
    assert_allclose(found["estimate"], given["estimate"], rtol=1e-8)


def test_a_subclass_plays_by_its_own_methods():
    class First(fb.PerArm):
        def select(self, context, available=None):
            return "a"

    agent, log = First(fb.LinearTS(1), list("abc")), plain_log(np.random.default_rng(9))
    log["reward"] = log["arm"] == "a"
    assert fb.replay(agent, log, contexts=np.ones((1500, 1)))["estimate"] == [1]
    assert fb.evaluate(agent, log, contexts=np.ones((1500, 1)))["estimate"][1] == pytest.approx(1)


def test_a_neural_agent_is_judged_too():
    pytest.importorskip("torch")
    from fastbandit import neural

    options = np.tile(np.eye(2), (12, 1, 1))
    log = {"arms": [0, 1] * 6, "rewards": [2] * 12, "probabilities": 0.5, "contexts": options}
    assert fb.evaluate(neural.Greedy(2, seed=0), **log, seed=0)["estimate"][1] == pytest.approx(2)


def test_options_with_features_of_their_own():
    rng, theta = np.random.default_rng(4), np.array([1.0, -1])
    options, arms = rng.normal(size=(3000, 4, 2)), rng.integers(4, size=3000)
    rewards = options[np.arange(3000), arms] @ theta + rng.normal(size=3000)
    agent = fb.LinearGreedy(2)
    agent.update_many(np.eye(2), theta)
    log = {"arms": arms, "rewards": rewards, "probabilities": 0.25, "contexts": options}
    truth = np.sqrt(2) * 1.0294  # the mean of the largest of four standard normals
    for table in fb.evaluate(agent, **log, seed=0), fb.replay(agent, **log, seed=0):
        assert np.all(np.abs(table["estimate"] - truth) < 4 * table["standard error"])


@pytest.mark.parametrize("cls", [fb.LinearTS, fb.EnsemblePlusPlus])
@pytest.mark.parametrize("share", [0, 0.1])
def test_options_are_chosen_as_often_as_select_would(cls, share):
    rng, n = np.random.default_rng(0), 3000
    agent, options = cls(10, min_share=share, seed=0), rng.normal(size=(4, 10))
    agent.update_many(rng.normal(size=(12, 10)) * (np.arange(10) > 0), rng.normal(size=12))
    share_of_first = np.mean([agent.select(options) == 0 for _ in range(16 * n)])
    log = {"arm": np.arange(n) % 4, "reward": np.arange(n) % 4 == 0}
    table = fb.evaluate(
        agent, log, probabilities=0.25, contexts=np.tile(options, (n, 1, 1)), seed=0
    )
    assert abs(table["estimate"][0] - share_of_first) < 4 * np.sqrt(
        share_of_first * (1 - share_of_first) * 5 / (16 * n)
    )


def test_context_columns_match_by_name():
    rng = np.random.default_rng(5)
    log = plain_log(rng).assign(u=rng.normal(size=1500), v=rng.normal(size=1500))
    agent = fb.PerArm(fb.LinearGreedy(2), list("abc"))
    agent.update_many(log["arm"], log[["u", "v"]], log["u"] * (log["arm"] == "a"))
    one, two = (fb.evaluate(agent, log, contexts=list(names), seed=0) for names in ("uv", "vu"))
    assert_allclose(one["estimate"], two["estimate"])
    as_dict = fb.evaluate(agent, dict(log), contexts=["v", "u"], seed=0)
    assert_allclose(one["estimate"], as_dict["estimate"])


def test_options_in_tables_match_by_name():
    rng, agent = np.random.default_rng(6), fb.LinearGreedy(2)
    agent.update_many(pd.DataFrame(np.eye(2), columns=["u", "v"]), [1, -1])
    options, arms = rng.normal(size=(60, 3, 2)), rng.integers(3, size=60)
    log = {"arms": arms, "rewards": options[np.arange(60), arms, 0], "probabilities": 1 / 3}
    tables = [pd.DataFrame(rows[:, ::-1], columns=["v", "u"]) for rows in options]
    one, two = (fb.evaluate(agent, **log, contexts=x, seed=0) for x in (options, tables))
    assert_allclose(one["estimate"], two["estimate"])


@pytest.mark.parametrize(
    ("change", "match"),
    [
        ({"probability": [0.5, 0, 0.5]}, "row 1 of probabilities"),
        ({"reward": [0, np.nan, 1]}, "row 1 of rewards"),
        ({"reward": [0, 1]}, "2 rewards but 3"),
        ({"arm": [0, 1, 2]}, "row 2 of arms"),
    ],
)
def test_a_bad_log_is_refused(change, match):
    log = {"arm": [0, 1, 1], "reward": [0, 1, 1], "probability": [0.5] * 3, **change}
    with pytest.raises(ValueError, match=match):
        fb.evaluate(fb.Uniform(2), log)
    with pytest.raises(ValueError, match="no column 'clicks'"):
        fb.evaluate(fb.Uniform(2), log, rewards="clicks")


def test_a_log_may_be_a_dict_for_each_decision():
    rng = np.random.default_rng(0)
    columns = {"arm": rng.choice(["a", "b"], 50), "reward": rng.random(50), "age": rng.random(50)}
    frame = pd.DataFrame(columns).assign(probability=0.5)
    records, agent = frame.to_dict("records"), fb.PerArm(fb.LinearTS(1, seed=0), ["a", "b"])
    found, expected = (
        fb.evaluate(agent, log, contexts=["age"], seed=0) for log in (records, frame)
    )
    assert_allclose(found["estimate"], expected["estimate"])
    del records[7]["reward"]
    with pytest.raises(TypeError, match="row 7 of rewards"):
        fb.evaluate(agent, records, contexts=["age"])
    with pytest.raises(ValueError, match="name another with arms="):
        fb.evaluate(agent, frame.rename(columns={"arm": "shown"}), contexts=["age"])


def test_a_feature_that_varies_only_in_options_not_chosen_does_no_harm():
    rng, n = np.random.default_rng(0), 3000
    arms, rewards, options = (
        rng.integers(3, size=n),
        rng.random(n) < 0.4,
        rng.normal(size=(n, 3, 3)),
    )
    options[..., 2] = 0.1
    options[7, (arms[7] + 1) % 3, 2] = 1
    agent = fb.LinearGreedy(3)
    agent.update_many(np.eye(3), [0.1, 0.1, 1])
    table = fb.evaluate(agent, arms=arms, rewards=rewards, probabilities=1 / 3, contexts=options)
    assert np.abs(table["estimate"] - 0.4).max() < 4 * np.sqrt(3 * 0.4 / n)


@pytest.mark.parametrize("contexts", [False, True])
def test_a_retired_arms_rows_count_with_no_weight(contexts):
    rng, n = np.random.default_rng(0), 30_000
    log = pd.DataFrame(
        {"arm": rng.choice(list("cab"), n), "probability": 1 / 3, "x": rng.random(n)}
    )
    log["reward"] = rng.random(n) < log.arm.map({"a": 0.2, "b": 0.4, "c": 0.9})
    agent, options = fb.Uniform(["a", "b"]), {"seed": 0}
    if contexts:
        agent = fb.PerArm(fb.LinearGreedy(1, epsilon=1), ["a", "b"])
        options["contexts"] = log.columns[2:3]
    with pytest.raises(ValueError, match="retired="):
        fb.evaluate(agent, log, **options)
    for estimate in (fb.evaluate, fb.replay):
        table = estimate(agent, log, retired=["c"], **options)
        assert (np.abs(table["estimate"] - 0.3) < 4 * table["standard error"]).all()
        assert (table["high"] - table["low"] < 0.03).all()
    dropped = fb.evaluate(agent, log[log.arm != "c"], **options)
    assert "were rows dropped" in repr(dropped)
    assert ((dropped["low"] < 0.3) & (dropped["high"] > 0.3)).all()


@pytest.mark.parametrize("dtype", [object, "string", "category"])
def test_a_column_of_many_labels_reads_as_positions_do(dtype):
    rng, labels = np.random.default_rng(0), [f"arm {i}" for i in range(3000)]
    arms, rewards = rng.permutation(np.arange(9000) % 3000), rng.random(9000)
    counted, named = fb.Greedy(3000), fb.Greedy(labels)
    column = pd.Series(np.array(labels, object)[arms], dtype=dtype)[::-1]
    counted.update_many(arms, arms % 7 == 0)
    named.update_many(column[::-1], arms % 7 == 0)
    log = {"rewards": rewards, "probabilities": 1 / 3000}
    expected = fb.evaluate(counted, arms=arms[::-1], **log)["estimate"]
    assert_allclose(fb.evaluate(named, arms=column, **log)["estimate"], expected, rtol=1e-12)
    column.iloc[77] = None
    with pytest.raises(ValueError, match="row 77 of arms"):
        fb.evaluate(named, arms=column, **log)


def test_a_table_of_predictions_is_matched_by_name():
    agent, log = fb.Uniform(["a", "b"]), {"arm": ["a", "b", "b"], "reward": [0, 1, 1]}
    table = pd.DataFrame({"b": [1.0] * 3, "a": [0.0] * 3})
    assert fb.evaluate(agent, log, probabilities=0.5, predictions=table)["estimate"][2] == 0.5
    with pytest.raises(ValueError, match="a column for each arm"):
        fb.evaluate(agent, log, probabilities=0.5, predictions=table.rename(columns={"a": "A"}))
