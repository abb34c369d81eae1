"""The agent's calls, its saved form, and the runners that drive it."""

import inspect
import pickle
import signal
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastbandit as fb
from tests.families.contextual import ARMS, ROWS, raw_rows
from tests.support import refused, restless_threads

LABELS = list(ARMS)


def trained(rounds=12, **options):
    agent = fb.ContextualBandit(ARMS, seed=0, **options)
    rewards = np.random.default_rng(0).integers(2, size=rounds)
    agent.update_many((LABELS * 30)[:rounds], ROWS[:rounds], rewards)
    return agent


def test_it_has_the_calls_of_per_arm():
    for name in dir(fb.PerArm):
        if name[0] != "_" and callable(theirs := getattr(fb.PerArm, name)):
            wanted = list(inspect.signature(theirs).parameters)
            ours = list(inspect.signature(getattr(fb.ContextualBandit, name)).parameters)
            assert ours[: len(wanted)] == wanted, name
    agent = trained()
    refused(agent, lambda: agent.merge(trained()), TypeError, "update_many")
    refused(agent, lambda: agent.agent("red"), TypeError, "predict")


@pytest.mark.parametrize("available", [None, ["blue", "red"]])
@pytest.mark.parametrize("options", [{"explore": 3}, {"explore": 0}, {"min_share": 0.2}])
def test_choices_follow_the_probabilities(options, available):
    agent, context, n = trained(**options), ROWS[50], 4000
    expected = agent.probabilities(context, available)
    assert expected.sum() == pytest.approx(1) and (expected[1] == 0 or available is None)
    decisions = [agent.decide(context, available) for _ in range(n)]
    slates = [agent.select_top(context, 2, available)[0] for _ in range(n)]
    for arm, probability in set(decisions):
        assert probability == pytest.approx(expected[LABELS.index(arm)])
    for choices in (
        [arm for arm, _ in decisions],
        [agent.select(context, available) for _ in range(n)],
        *([] if "min_share" in options else [slates]),
        *([] if available else [agent.select_many([context] * n).tolist()]),
    ):
        shares = [choices.count(arm) / n for arm in LABELS]
        assert_allclose(shares, expected, atol=4 * 0.5 / np.sqrt(n))


def test_explore_scales_the_exploration():
    best = trained().predict(ROWS[50]).argmax()
    shares = [trained(explore=x).probabilities(ROWS[50])[best] for x in (0, 1, 10)]
    assert 1 == shares[0] > shares[1] > shares[2]


def test_arms_come_and_go():
    agent = trained(90)
    before = agent.predict(ROWS)
    agent.add_arm("black", {"price": 1e6})
    agent.remove_arm("green")
    assert (agent.arms, agent.counts.tolist()) == (["red", "blue", "black"], [30, 30, 0])
    assert_array_equal(agent.predict(ROWS)[:, :2], before[:, [0, 2]])
    agent.add_arms(["green", "white"])
    assert_array_equal(*agent.predict(ROWS)[:, 3:].T)  # A label that returns is a new arm.
    refused(agent, lambda: agent.add_arms({"pink": {}, "red": {}}), ValueError, "duplicate")
    refused(agent, lambda: agent.update("pink", {}, 1), ValueError, "pink")
    assert_array_equal(pickle.loads(pickle.dumps(agent)).predict(ROWS), agent.predict(ROWS))


def test_a_sorted_log_is_learned_as_a_shuffled_one():
    agent = fb.ContextualBandit(2, seed=0)
    rewards = [1] * 1000 + [0] * 9000 + [1] * 50 + [0] * 950
    agent.update_many([0] * 10_000 + [1] * 1000, [{"k": "v"}] * 11_000, rewards)
    assert_allclose(agent.predict({"k": "v"}), [[0.1, 0.05]], atol=0.01)


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs a timer signal")
def test_an_interrupted_batch_teaches_nothing():
    agent, contexts = trained(), np.random.default_rng(0).normal(size=(20_000, 30))
    before = agent.predict(ROWS)

    def interrupt(*_):
        try:
            agent.select({})
        except RuntimeError:  # So the batch is being learned.
            signal.setitimer(signal.ITIMER_REAL, 0)
            raise KeyboardInterrupt from None

    previous = signal.signal(signal.SIGALRM, interrupt)
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.02, 0.02)
        with pytest.raises(KeyboardInterrupt):
            agent.update_many(["red"] * 20_000, contexts, contexts[:, 0])
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)
    assert agent.counts.sum() == 12
    assert_array_equal(agent.predict(ROWS), before)


def test_threads_lose_no_reward():
    agent = fb.ContextualBandit(ARMS, seed=0)

    def work(thread):
        for i, row in enumerate(ROWS):
            agent.add_arm((thread, i), row)
            agent.update(agent.select(row, LABELS), row | {f"x{i}": i}, i % 2)
            agent.remove_arm((thread, i))

    with restless_threads(), ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    assert (agent.arms, agent.counts.sum()) == (LABELS, 4 * len(ROWS))


def test_a_copy_goes_on_alike_once_its_tables_are_full():
    rng, agent = np.random.default_rng(0), fb.ContextualBandit(3, max_weights=256, seed=0)
    rows = [{"id": f"u{i % 999}", "x": x, "y": x * i} for i, x in enumerate(rng.normal(size=6000))]
    arms, rewards = rng.integers(3, size=6000), [row["x"] ** 2 for row in rows]
    agent.update_many(arms[:4500], rows[:4500], rewards[:4500])
    twin = pickle.loads(pickle.dumps(agent))
    for item in agent, twin:
        for i in range(4500, 6000):
            item.update(arms[i], rows[i], rewards[i])
    assert_array_equal(twin.predict(rows[:50]), agent.predict(rows[:50]))


def test_the_names_and_shapes_of_its_data(tmp_path):
    agent = fb.ContextualBandit({"a": {"genre": "folk"}, "b": None}, seed=0)
    fb.save(agent, tmp_path / "new")
    assert (tmp_path / "new").stat().st_size < 20_000
    agent.update_many(["b"] * 3, {"x": [0.25] * 3}, [0, 1, 0])
    shapes = {name: array.shape for name, array in agent.__getstate__()["data"].items()}
    scalars = {
        "": "seeded context_gain error_variance plain_error_variance",
        "arms.": "overall_count overall_mean overall_m2 centre strength noise",
        "arm_features.": "issued",
        "regression.": "is_probit weights.slots",
        "smoother.": "low high mean_square_gradient history.added",
    }
    groups = [
        *((prefix, names, ()) for prefix, names in scalars.items()),
        ("", "rng", (4, 8)),
        ("", "prior_losses regression.intercept_means regression.intercept_variances", (4,)),
        ("regression.", "score_moments", (4, 4)),
        ("arms.", "counts means m2", (2,)),
        ("arm_features.", "serials", (2,)),
        ("arm_features.", "starts", (3,)),
        ("arm_features.", "names values", (1,)),
        ("arm_features.", "number_names centres scales", (0,)),
        ("regression.weights.", "names updates", (4,)),
        ("regression.weights.", "means variances", (4, 4)),
        ("smoother.mixture.", "mean d", (8,)),
        ("smoother.mixture.", "u", (28,)),
        ("smoother.history.", "names counts last_added centres scales weights relevance", (1,)),
        ("smoother.history.", "arms rewards", (3,)),
        ("smoother.history.", "values", (3, 1)),
    ]
    assert shapes == {p + name: shape for p, names, shape in groups for name in names.split()}


def test_a_raw_table_runs_in_a_study():
    table = pd.DataFrame(ROWS)
    env = fb.ClassificationBandit(table, np.arange(90) % 3)
    agents = {"raw": fb.ContextualBandit(3), "blind": fb.ThompsonSampling(3)}
    for name, low, high in ("raw", 0, 40), ("blind", 150, 250):
        found = fb.simulate(agents[name], env, 300, runs=2, seed=0, batch=5, delay=3)
        assert low < found.regret.mean() < high
    with pytest.raises(ValueError, match="use ContextualBandit"):
        fb.simulate(fb.PerArm(fb.LinearTS(1), 3), env, 10)
    with pytest.raises(ValueError, match=r"X\[0\]\['size'\]"):
        fb.ClassificationBandit(table.assign(size=np.inf), np.arange(90) % 3)
    assert pickle.loads(pickle.dumps(raw_rows(0))).features == raw_rows(0).features


def test_a_study_keeps_the_names_of_numeric_columns():
    table, agent = pd.DataFrame({"x": [-1.0, 1.0] * 50}), fb.ContextualBandit(2, seed=0)
    agent.update_many([0, 0, 1, 1] * 25, table, [1, 0, 0, 1] * 25)
    assert fb.simulate(agent, fb.ClassificationBandit(table, table.x), 50, seed=0).regret == 0


class Weather:
    """It changes one dict in place, which a delayed reward must not see."""

    n_arms = 2

    def __init__(self):
        self.rng, self.features = np.random.default_rng(0), {"sky": ["rain"]}

    def pull(self, arm):
        reward = arm == (self.features["sky"] == ["sun"])
        self.features["sky"][0] = ["rain", "sun"][self.rng.integers(2)]
        return reward


def test_a_users_environment_may_give_dicts():
    found = fb.simulate(fb.ContextualBandit(2), Weather(), 400, runs=2, seed=0, delay=7)
    assert found.reward.min() > 360


@pytest.mark.parametrize("form", [pd.DataFrame, pl.DataFrame, list])
def test_evaluate_and_replay_read_raw_columns(form):
    rng, n = np.random.default_rng(0), 2000
    skies, arms = rng.integers(2, size=(2, n))
    rewards = rng.random(n) < np.where(skies == arms, 0.8, 0.2)
    rows = [
        {"sky": ["rain", "sun"][sky], "note": None, "arm": int(arm), "reward": float(reward)}
        for sky, arm, reward in zip(skies, arms, rewards, strict=True)
    ]
    agent = fb.ContextualBandit(2, seed=0)
    log, options = form(rows), {"probabilities": 0.5, "seed": 0}
    found = fb.replay(agent, log, contexts=["sky", "note"], **options)
    assert abs(found["estimate"][0] - 0.8) < 4 * 0.4 / np.sqrt(n / 2) + 0.02  # Learning costs some.
    agent.update_many([0, 0, 1, 1] * 50, {"sky": ["rain", "sun"] * 100}, [1, 0, 0, 1] * 50)
    found = fb.evaluate(agent, log, contexts=["sky", "note"], **options)
    assert_allclose(found["estimate"], 0.8, atol=4 * np.sqrt(1 / n))
    nested = form([row | {"context": {"sky": row["sky"]}} for row in rows])
    again = fb.evaluate(agent, nested, contexts="context", **options)
    assert_allclose(again["estimate"], found["estimate"])
