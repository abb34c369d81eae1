"""Features as people have them, and what is refused."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import fastbandit as fb
from tests.linear.oracle import posterior, regression
from tests.stats import assert_frequencies
from tests.support import refused

X = np.random.default_rng(0).integers(0, 2, (90, 3)).astype(float)
Y = X @ [0.5, 0.1, 0.3]
FRAME = pd.DataFrame(X, columns=["age", "size", "price"])
AGENTS = [fb.LinearTS, fb.LinUCB, fb.LinearGreedy, fb.LogisticTS, fb.EnsemblePlusPlus]
FORMS = {
    "list": np.ndarray.tolist,
    "fortran": np.asfortranarray,
    "strided": lambda a: np.repeat(a, 2, axis=-1)[..., ::2],
    "reversed": lambda a: a[::-1].copy()[::-1],
    "unaligned": lambda a: np.frombuffer(b"x" + a.tobytes(), offset=1).reshape(a.shape),
    "pandas": lambda a: pd.DataFrame(a).convert_dtypes() if a.ndim == 2 else pd.Series(a),
    "sparse": lambda a: sparse.coo_array(np.atleast_2d(a)),
    **{t: lambda a, t=t: a.astype(t) for t in ["f4", ">f8", "i1", "?", "O", "longdouble"]},
}


def history(form):
    agent = fb.LinearTS(3, seed=0)
    agent.update_many(form(X), Y)
    agent.update(form(X[4]), 3)
    return [*agent.mean, *(agent.select(form(X)) for _ in range(20))]


@pytest.mark.parametrize("form", FORMS)
def test_any_form_gives_the_same_result(form):
    assert history(FORMS[form]) == history(np.array)


@pytest.mark.kernels
@pytest.mark.parametrize("cls", AGENTS)
@pytest.mark.parametrize(("dtype", "order"), [("f8", "F"), ("f4", "C"), ("f4", "F")])
@pytest.mark.parametrize(("n", "dim"), [(7, 9), (8, 1), (9, 3), (16, 8), (43, 21)])
def test_tables_are_scored_where_they_lie(cls, dtype, order, n, dim):
    plain, agent, (rows, y) = cls(dim, seed=0), cls(dim, seed=0), regression(30, dim)
    names = [f"x{j}" for j in range(dim)]
    plain.update_many(rows, y > 0)
    agent.update_many(pd.DataFrame(rows, columns=names), y > 0)
    table = regression(n, dim, seed=1)[0].astype(dtype, order)
    clean, frame = table.astype(float, "C"), pd.DataFrame(table, columns=names, copy=False)
    for given in (table, frame, frame[names[::-1]]):
        assert_allclose(agent.predict(given), plain.predict(clean), rtol=1e-11)
        assert all(agent.select(given) == plain.select(clean) for _ in range(10))
    before, table[-1, -1] = pickle.dumps(agent), np.nan
    for call in (agent.select, agent.predict):
        with pytest.raises(ValueError, match=f"row {n - 1}, column {dim - 1}"):
            call(table)
    assert pickle.dumps(agent) == before


@pytest.mark.parametrize("cls", AGENTS)
def test_the_available_rows_are_as_a_table_of_their_own(cls):
    plain, agent, (rows, y) = cls(11, seed=0), cls(11, seed=0), regression(30, 11)
    plain.update_many(rows, y > 0)
    agent.update_many(rows, y > 0)
    some = np.arange(1, 30, 3)
    assert all(agent.select(rows, some) == some[plain.select(rows[some])] for _ in range(30))
    assert_array_equal(agent.select_top(rows, 4, some), some[plain.select_top(rows[some], 4)])
    for draws in (1, 200):
        expected = plain.probabilities(rows[some], draws=draws)
        assert_allclose(agent.probabilities(rows, some, draws)[some], expected)


def test_columns_are_matched_by_name():
    plain, named = fb.LinearTS(3, seed=0), fb.LinearTS(3, seed=0)
    shuffled = FRAME[["price", "age", "size"]]
    named.select(FRAME)
    plain.select(X)
    named = pickle.loads(pickle.dumps(named))
    for agent, rows in [(plain, X), (named, shuffled)]:
        agent.update_many(rows, Y)
    plain.update(X[4], 2)
    named.update(shuffled.iloc[4], 2)
    plain.update_many(X[:9], Y[:9])
    named.update_many([(shuffled if i % 2 else FRAME).iloc[i] for i in range(9)], Y[:9])
    assert_array_equal(named.mean, plain.mean)
    assert named.select(shuffled) == plain.select(X)
    with pytest.raises(ValueError, match="'cost'"):
        named.select(FRAME.rename(columns={"price": "cost"}))
    with pytest.raises(ValueError, match="same name"):
        named.select(FRAME[["age", "age", "size"]])


@pytest.mark.kernels
@pytest.mark.parametrize("cls", AGENTS)
@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize(("dim", "column"), [(3, 1), (13, 0), (13, 6), (13, 12)])
def test_a_bad_feature_is_named_and_changes_nothing(cls, bad, dim, column):
    rows = np.ones((6, dim))
    rows[4, column] = bad
    agent, per_arm = cls(dim, seed=0), fb.PerArm(cls(dim, seed=0), 2)
    before = pickle.dumps((agent, per_arm))
    for call in [
        lambda: agent.select(rows),
        lambda: agent.select(pd.DataFrame(rows)),
        lambda: agent.select(rows.astype("f4")),
        lambda: agent.select(rows, [0, 4]),
        lambda: agent.select_top(rows, 2),
        lambda: agent.decide(rows),
        lambda: agent.predict(rows),
        lambda: agent.probabilities(rows),
        lambda: agent.update_many(rows, np.ones(6)),
        lambda: per_arm.select_many(rows),
        lambda: per_arm.update_many([0] * 6, rows, np.ones(6)),
    ]:
        with pytest.raises(ValueError, match=f"row 4, column {column}"):
            call()
    for call in [lambda: agent.update(rows[4], 1), lambda: per_arm.select(rows[4])]:
        with pytest.raises(ValueError, match=str(bad)):
            call()
    assert pickle.dumps((agent, per_arm)) == before


@pytest.mark.parametrize(
    "make",
    [
        *AGENTS,
        partial(fb.LinearGreedy, temperature=1),
        partial(fb.EnsemblePlusPlus, index="cube"),
    ],
)
def test_a_refusal_leaves_the_stream_wherever_it_stood(make):
    agent, rows = make(5, seed=0), np.eye(5)
    for _ in range(70):
        refused(agent, partial(agent.select, rows * np.nan), ValueError, "features")
        agent.select(rows)


@pytest.mark.parametrize("bad", [np.nan, 1e101, None, "cheap"])
def test_a_bad_feature_is_named_by_its_column(bad):
    frame = pd.DataFrame({"price": [1, bad], "age": [2.0, 3], "size": [True, False]})
    agent = fb.LinearTS(3)
    agent.select(FRAME)
    with pytest.raises((TypeError, ValueError), match=r"^row 1, column 0 \('price'\) of features"):
        agent.select(frame)
    for row in (frame.iloc[1], [*frame.itertuples(index=False)][1]):
        with pytest.raises((TypeError, ValueError), match=r"^column 0 \('price'\) of x"):
            agent.update(row, 1)


def test_lists_of_any_numbers_are_read_as_arrays_are():
    agent = fb.LinearTS(2, 1, 1, prior_mean=[1, 0.5])
    for rows in ([[1, 2.5], [-3, 10**20]], [[1, 2], (3, True)], [np.float32(2), 1], [4, -0.5]):
        assert_array_equal(agent.predict(rows), np.atleast_2d(np.array(rows, float)) @ [1, 0.5])
    for rows, match in [([[1, 2], [3]], "lengths"), ([[1, 2], [3, np.nan]], "row 1, column 1")]:
        with pytest.raises(ValueError, match=match):
            agent.select(rows)


def test_a_flat_context_is_one_row():
    assert fb.PerArm(fb.LinearTS(3), 2).select((1, 2, 3)) in (0, 1)
    assert fb.PerArm(fb.LinearTS(3), 2).select_many((1, 2, 3)).shape == (1,)
    assert fb.LinearTS(3).select((1, 2, 3)) == 0
    narrow = fb.PerArm(fb.LinearTS(1), 2)
    for call in (narrow.select, narrow.select_many, fb.LinearTS(1).select):
        with pytest.raises(ValueError, match=r"1 feature to a row, got shape \(3,\)"):
            call((1, 2, 3))


@pytest.mark.parametrize(
    "features",
    [[], np.empty((0, 3)), np.ones((2, 2, 3)), [[1, 2, 3], [1]], 1.0, None, "abc", [["a"] * 3]],
)
def test_what_is_no_offer_is_refused(features):
    with pytest.raises((ValueError, TypeError), match="features"):
        fb.LinearTS(3).select(features)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *[
            ("prior_variance", v)
            for v in (0, np.inf, -1, [1, 0], [1], [[1, 2], [2, 1]], [[1, 0], [1, 1]])
        ],
        *[("sigma", 0), ("discount", 0), ("discount", 1.1), ("prior_mean", [1, 2])],
        *[("particles", 0), ("gain", "kalman"), ("index", "ball"), ("perturbation", "member")],
    ],
)
def test_bad_settings_are_refused(name, value):
    with pytest.raises(ValueError, match=name):
        fb.EnsemblePlusPlus(2, **{name: value})


def test_limits_name_the_way_out():
    with pytest.raises(ValueError, match='gain="particles"'):
        fb.LinearTS(10**6)
    with pytest.raises(ValueError, match=r"\[0, 1\]"):
        fb.LogisticTS(1).update([1], 2)
    with pytest.raises(ValueError, match="PerArm"):
        fb.simulate(fb.LinearTS(3), fb.ClassificationBandit(X, Y > 0), 5)


@pytest.mark.parametrize("cls", AGENTS)
def test_fresh_arms_are_chosen_evenly(cls):
    inner = cls(3, 4000, seed=0) if cls is fb.EnsemblePlusPlus else cls(3, seed=0)
    agent = fb.PerArm(inner, 4)
    assert_frequencies(np.bincount([agent.select([1, 2, 3]) for _ in range(1000)]), [1] * 4)
    assert_frequencies(np.bincount(agent.select_many([[1, 2, 3]] * 1000)), [1] * 4)


def test_each_arm_is_its_own_regression_and_an_absent_one_keeps_its_prior():
    frame = FRAME.assign(arm=np.where(np.arange(90) % 4, "a", "c"), reward=Y)[::-1]
    agent = fb.PerArm(fb.LinearTS(3, 0.5, 2), ["a", "b", "c"])
    agent.update_many(frame["arm"], frame[FRAME.columns], frame["reward"])
    for arm in "abc":
        rows = frame[frame["arm"] == arm]
        mean, covariance = posterior(
            rows[FRAME.columns].values, rows["reward"].values, 0.5, 2 * np.eye(3)
        )
        assert_allclose(agent.agent(arm).mean, mean, atol=1e-12)
        assert_allclose(agent.agent(arm).covariance(), covariance, atol=1e-12)


@pytest.mark.kernels
@pytest.mark.parametrize("n_arms", [1, 5, 16, 35])
@pytest.mark.parametrize("n", [0, 1, 150])
def test_each_arm_predicts_by_its_own_weights(n_arms, n):
    agent, (rows, y) = fb.PerArm(fb.LinearTS(11), n_arms), regression(150, 11)
    agent.update_many(np.arange(150) % n_arms, rows, y)
    assert_allclose(agent.predict(rows[:n]), rows[:n] @ agent.mean.T, atol=1e-12)


def test_every_arm_starts_as_a_taught_model_and_keeps_its_data_as_others_come_and_go():
    model = fb.LinearTS(3, 1, 1)
    model.update_many(X[:10], Y[:10])
    model.note = "kept"
    agent = fb.PerArm(model, ["a", "b", "c"])
    agent.update_many(["c"] * 80, X[10:], Y[10:])
    agent.add_arm("d")
    agent.remove_arm("b")
    agent = pickle.loads(pickle.dumps(agent))
    for arm, n in {"a": 10, "c": 90, "d": 10}.items():
        assert_allclose(agent.agent(arm).mean, posterior(X[:n], Y[:n], 1, np.eye(3))[0])
    assert agent.agent("d").note == "kept"


def test_arms_are_chosen_as_independent_draws_would():
    agent, (rows, y) = fb.PerArm(fb.LinearTS(5, 3, 1, seed=0), 3), regression(30, 5)
    agent.update_many(np.arange(30) % 3, rows, y)
    x, rng = rows[0], np.random.default_rng(0)
    widths = [np.sqrt(x @ agent.agent(arm).covariance() @ x) for arm in range(3)]
    expected = np.bincount(rng.normal(agent.mean @ x, widths, (10**6, 3)).argmax(axis=1))
    assert_frequencies(np.bincount(agent.select_many([x] * 10_000)), expected)
    assert_frequencies(np.bincount([agent.select(x) for _ in range(10_000)]), expected)
    assert_frequencies(agent.probabilities(x) * 20_000, expected)
    assert {agent.select(x, [2, 0]) for _ in range(300)} == {0, 2}


def test_a_seeded_agent_seeds_its_arms_differently():
    first, second = (fb.PerArm(fb.EnsemblePlusPlus(3, seed=5), 2) for _ in range(2))
    assert_array_equal(first.select_many(X), second.select_many(X))
    assert (first.agent(0).factor != first.agent(1).factor).all()


def test_threads_lose_no_row():
    agent, (rows, y) = fb.LinearTS(5, 1, 1), regression(8000, 5)

    def work(part):
        agent.update_many(pd.DataFrame(rows[part[:100]]), y[part[:100]])
        for i in part[100:]:
            agent.select(rows[:9].tolist())
            agent.update(rows[i].tolist(), y[i])

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, np.split(np.arange(8000), 40)))
    assert_allclose(agent.mean, posterior(rows, y, 1, np.eye(5))[0])


def test_named_tuples_are_matched_by_name():
    table = pd.DataFrame({"a": [1.0, 0, 2], "b": [0.0, 1, 5]})
    agent = fb.LinearTS(2)
    agent.update_many(table, [1, -1, 0])
    rows = list(table[["b", "a"]].itertuples(index=False))
    np.testing.assert_array_equal(agent.predict(rows), agent.predict(table))
    np.testing.assert_array_equal(agent.predict(rows[2]), agent.predict(table[2:]))
