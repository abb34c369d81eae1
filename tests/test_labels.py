"""Labels are matched or refused, row indexes are ignored, and no table library differs."""

import copy
import inspect
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastbandit as fb
from tests.families import AGENTS, cases_of
from tests.support import refused
from tests.test_tables import FRAMES, TABLES

ERRORS = (TypeError, ValueError)
NAMES = ["age", "size", "price"]
CASES = [next(iter(cases_of(cls))) for cls in AGENTS]
every_table = pytest.mark.parametrize("make", TABLES.values(), ids=TABLES)
every_frame = pytest.mark.parametrize("make", FRAMES.values(), ids=FRAMES)


@pytest.fixture(params=CASES, ids=lambda case: case.name)
def case(request):
    return request.param


def history(case, rounds=24):
    """Return the arguments of `update_many` by name, as plain lists."""
    agent, env, rows = case.agent(1), case.env(1), []
    for _ in range(rounds):
        arm, lead = case.choose(agent, env)
        rows.append((*lead, env.pull(arm)))
        agent.update(*rows[-1])
    names = inspect.signature(agent.update_many).parameters
    return {
        name: np.array(x).tolist() for name, x in zip(names, zip(*rows, strict=True), strict=False)
    }


def taught(case, *batches):
    agent = case.agent(2)
    for batch in batches:
        agent.update_many(**batch)
    return case.beliefs(agent)


def takes_raw_contexts(case):
    return isinstance(case.agent(0), fb.ContextualBandit)


def named(rows, order=range(3)):
    return {NAMES[j]: [row[j] for row in rows] for j in order}


def by_arm(values):
    """The ways to label values beyond doubt. The last is what `groupby` gives."""
    nested = pd.MultiIndex.from_arrays([list(values)], names=["arm"])
    return [values, pd.Series(values.values(), nested), pd.Series(values).rename_axis("arm")]


def test_every_agent_learns_alike_from_every_library(case):
    batch, rng = history(case), np.random.default_rng(0)
    flat = {name: x for name, x in batch.items() if np.ndim(x) == 1}
    if takes_raw_contexts(case):  # To such an agent, a name is another feature than a position.
        expected = taught(case, *[batch | {"contexts": named(batch["contexts"])}] * 2)
    else:
        expected = taught(case, batch, batch)
    for kind, make in TABLES.items():
        frame = flat if kind == "records" else make(flat)
        first, second = (
            {
                name: frame[name] if name in flat else make(named(x, order))
                for name, x in batch.items()
            }
            for order in (range(3), rng.permutation(3))
        )
        assert_array_equal(taught(case, first, second), expected, kind)


def test_every_agent_refuses_a_missing_entry_from_every_library(case):
    batch, agent = history(case, 4), case.agent(2)
    for name, values in batch.items():
        if name == "contexts" and takes_raw_contexts(case):  # It accepts missing values there.
            continue
        flat = np.ndim(values) == 1
        holed = {name: [*values[:3], None]} if flat else named([*values[:3], [0, None, 0]])
        forms = [make(holed)[name] if flat else make(holed) for make in FRAMES.values()]
        masked = np.ma.array(values)
        masked[3] = np.ma.masked
        for form in [*forms, masked] + [list(masked), TABLES["records"](holed)] * (not flat):
            call = lambda: agent.update_many(**batch | {name: form})  # noqa: B023, E731
            refused(agent, call, ERRORS, f"row 3.* of {name}")


def test_every_agent_matches_a_batch_by_label_and_ignores_row_numbers(case):
    batch, rng = history(case), np.random.default_rng(1)
    if "arms" in batch:
        rows = rng.permutation(np.unique(batch["arms"], return_index=True)[1])
        batch = {name: [values[i] for i in rows] for name, values in batch.items()}
    expected, n = taught(case, batch), len(batch["rewards"])

    def indexed(index):
        return {
            k: (pd.Series if np.ndim(x) == 1 else pd.DataFrame)(x, index) for k, x in batch.items()
        }

    for index in (rng.permutation(n), 7 * np.arange(n), [f"user {i}" for i in range(n)]):
        assert_array_equal(taught(case, indexed(index)), expected)
    for _ in range(4 * ("arms" in batch)):
        order = rng.permutation(n)
        labelled = {
            k: x.take(order) for k, x in indexed(pd.Index(batch["arms"], name="arm")).items()
        }
        assert_array_equal(taught(case, labelled | {"arms": batch["arms"]}), expected)
        rewards = {"rewards": labelled["rewards"].to_dict()}
        assert_array_equal(taught(case, batch | rewards), expected)


def test_every_agent_understands_a_mask_by_label(case):
    agent, env = case.agent(1), case.env(1)
    parameters = inspect.signature(agent.select).parameters
    if "available" not in parameters:
        pytest.skip("it takes no `available`")
    lead = [] if next(iter(parameters)) == "available" else [env.features]
    arms, rng = getattr(agent, "arms", range(env.n_arms)), np.random.default_rng(2)
    for _ in range(4):
        flags = {arms[i]: k % 2 == 0 for k, i in enumerate(rng.permutation(len(arms)))}
        listed = [arm for arm in flags if flags[arm]]
        series = pd.Series(flags) if isinstance(arms[0], str) else pd.Series(flags).sort_index()
        forms = [
            listed,
            flags,
            series,
            series.astype("boolean"),
            pl.Series(listed),
            pa.array(listed),
        ]
        twins = [copy.copy(agent) for _ in forms]
        found = [
            [twin.select(*lead, available=form) for _ in range(6)]
            for twin, form in zip(twins, forms, strict=True)
        ]
        assert all(choices == found[0] for choices in found)
        assert set(found[0]) <= set(listed)


@pytest.mark.parametrize(
    ("arms", "available", "message"),
    [
        (["a", "b"], {"a": 0, "b": 3}, r"available\['a'\] must be True or False"),
        (["a", "b"], {"a": True, "c": False}, "'c'"),
        (["a", "b"], {"a": False, "b": False}, "at least one"),
        (["a", "b"], pd.Series({"a": True, "b": None}, dtype="boolean"), r"available\['b'\]"),
        ([1, 0], pd.Series([True, False]), "row numbers"),
        (2, pd.Series([True, False], [1, 0]), "row numbers"),
        (2, pl.Series([True, False]), "whole number"),
        ([0, 1], pa.array([True, False]), "flag"),
    ],
)
def test_a_doubtful_mask_is_refused(arms, available, message):
    agent = fb.UCB(arms, seed=0)
    refused(agent, lambda: agent.select(available), ERRORS, message)


@pytest.mark.parametrize(
    "arms",
    [
        ["a", pd.NA],
        ["a", pd.NaT],
        ["a", np.datetime64("NaT", "D")],
        pd.Series(["a", None], dtype="string"),
        pd.Series(["a", None], dtype=object),
        pl.Series(["a", None]),
        pa.array(["a", None]).dictionary_encode(),
        np.ma.array([4, 5], mask=[0, 1]),
    ],
)
def test_a_missing_value_labels_no_arm(arms):
    agent = fb.UCB(["x", None], seed=0)
    for call in (fb.UCB, agent.add_arms, lambda arms: fb.PerArm(fb.LinearTS(1), arms)):
        refused(agent, lambda call=call: call(arms), ValueError, "label.* arm")


def test_a_near_match_is_sought_only_where_that_is_quick():
    for length, hint in (1, "did you mean 'x10'"), (80, "the arms are"):
        agent = fb.UCB([f"{'x' * length}{i}" for i in (10, 22, 33)])
        with pytest.raises(ValueError, match=hint):
            agent.update("x" * length + "100", 1)


@every_frame
@pytest.mark.parametrize("arms", [["b", "a"], [20, 10], [0.5, 1.5]])
def test_a_column_gives_plain_labels(make, arms):
    found = fb.UCB(make({"arm": arms})["arm"]).arms
    assert (found, type(found[0])) == (arms, type(arms[0]))


@pytest.mark.parametrize("arms", [[20, 10], [1, 0], ["b", "a"], [2.5, 1.5], [True, False]])
@pytest.mark.parametrize("dtype", [None, "category", object])
def test_totals_from_a_groupby(arms, dtype):
    rows = pd.DataFrame({"arm": pd.Series(arms * 2 + arms[:1], dtype=dtype), "y": [1, 8, 2, 6, 3]})
    report = rows.groupby("arm", observed=True)["y"].agg(["count", "sum", "var"])
    model = fb.Gaussian(prior_variance=9)
    expected = fb.ThompsonSampling(arms, model, seed=0)
    expected.update_totals(arms, [3, 2], [6, 14], [1, 2])
    for given in (arms, np.array(arms), iter(arms), pd.Series(arms), pl.Series(arms), report.index):
        agent = fb.ThompsonSampling(arms, model, seed=0)
        agent.update_totals(given, report["count"], report["sum"].to_dict(), report["var"])
        assert (agent.counts.tolist(), agent.means.tolist()) == ([3, 2], [2, 7])
        assert_allclose(agent.probabilities(), expected.probabilities())


def test_a_shuffled_frame_pairs_by_position_though_its_index_holds_the_arms():
    frame = pd.DataFrame({"arm": [2, 0, 1], "n": [4, 4, 4], "y": [1, 0, 0.5]}).sort_values("arm")
    assert frame.index.tolist() == [1, 2, 0]
    agent = fb.Greedy(frame["arm"], fb.Bernoulli(frame["y"] + 1))
    assert agent.model == fb.Bernoulli([1, 1.5, 2])
    for arms in (frame["arm"], frame["arm"].tolist(), frame["arm"].to_numpy()):
        agent.update_many(arms, frame["y"])
    agent.update_totals(frame["arm"], frame["n"], 4 * frame["y"])
    assert_array_equal(agent.means, [0, 0.5, 1])


@pytest.mark.parametrize(
    ("arms", "values", "message"),
    [
        ([20, 10], pd.Series({10: 1, 20: 1}), "may be row numbers"),
        (["b", "a"], pd.Series({"a": 1, "c": 1}), "no entry for the arm 'b'"),
        (["b", "a"], {"a": 1, "b": 1, "c": 1}, "an entry for 'c'"),
        (["b", "a"], pd.Series([1, 1, 1], ["a", "b", "a"]), "repeats"),
        ([20, 10], {"10": 1, "20": 1}, "no entry for the arm 20"),
    ],
)
def test_labels_that_do_not_fit_are_refused(arms, values, message):
    agent = fb.UCB(arms, seed=0)
    for call in (
        lambda: agent.update_many(arms, values),
        lambda: agent.update_totals(arms, [5, 5], values),
        lambda: fb.UCB(arms, model=fb.Bernoulli(values)),
        lambda: fb.FixedDesign(np.eye(2), arms=arms, weights=values),
        lambda: fb.evaluate(agent, arms=arms, rewards=values, probabilities=0.5),
    ):
        refused(agent, call, ValueError, message)


MODELS = {
    "Bernoulli": lambda x: fb.Bernoulli(x, x),
    "Bounded": lambda x: fb.Bounded(0, 5, beta=x),
    "Gaussian": lambda x: fb.Gaussian(1, prior_mean=x, prior_variance=x),
    "Student": lambda x: fb.Gaussian(prior_mean=x, prior_variance=2),
    "Poisson": lambda x: fb.Poisson(x, x),
}


@pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)
@pytest.mark.parametrize(("a", "b", "c", "d"), ["abcd", (10, 20, 30, 40)])
def test_priors_by_label(model, a, b, c, d):
    expected = fb.ThompsonSampling([b, a, d, c], model([2, 1, 4, 3]), seed=0)
    for first, later in zip(by_arm({a: 1, b: 2}), by_arm({c: 3, d: 4}), strict=True):
        shared = pickle.loads(pickle.dumps(model(first)))
        assert hash(shared) == hash(model(first))
        assert fb.ThompsonSampling([a, b], shared).model == model([1, 2])
        agent = fb.ThompsonSampling([b, a], shared, seed=0)
        refused(agent, lambda x=agent, p=later: x.add_arm(c, model(p)), ValueError, "entry for")
        agent.add_arms([d, c], model(later))
        assert agent.model == expected.model
        assert_allclose(agent.probabilities(), expected.probabilities())


def test_every_agent_with_a_model_takes_a_prior_by_label():
    takers = [cls for cls in AGENTS if "model" in inspect.signature(cls).parameters]
    assert len(takers) > 10
    for cls in takers:
        needs = {"budget": 30} if "budget" in inspect.signature(cls).parameters else {}
        model = MODELS["Gaussian" if cls is fb.TTEI else "Bernoulli"]
        agent = cls(["b", "c", "a"], model=model(pd.Series({"a": 1, "b": 2, "c": 3})), **needs)
        assert agent.model == model([2, 3, 1])


@pytest.mark.parametrize("cls", [fb.LinearTS, fb.LinUCB, fb.LogisticTS, fb.EnsemblePlusPlus])
def test_a_linear_prior_by_name_meets_its_columns(cls, tmp_path):
    rng = np.random.default_rng(3)
    X, y, mean, root = rng.random((9, 3)), rng.random(9), rng.random(3), rng.random((3, 3))
    frame, full = pd.DataFrame(X, columns=NAMES), root @ root.T + np.eye(3)
    table, diagonal = pd.DataFrame(full, NAMES, NAMES), pd.Series(full.diagonal(), NAMES)
    for plain, labelled in [
        (full, table.iloc[[1, 2, 0], ::-1]),
        (full, pl.DataFrame(table.iloc[::-1, ::-1].to_dict("list"))),
        (full.diagonal(), diagonal[::-1]),
        (full.diagonal(), diagonal[::-1].to_dict()),
    ]:
        expected = cls(3, prior_mean=mean, prior_variance=plain, seed=0)
        agent = cls(3, prior_mean=pd.Series(mean, NAMES), prior_variance=labelled, seed=0)
        fb.save(agent, tmp_path / "agent")
        agent = fb.load(tmp_path / "agent")
        agent.reset(0)
        expected.update_many(X, y)
        agent.update_many(frame.iloc[:, ::-1], y)
        assert_allclose(agent.predict(frame), expected.predict(X), rtol=1e-12)
    each = fb.PerArm(fb.LinearTS(2, 1, 1, prior_mean={"u": 1, "v": 0}), 2)
    assert_array_equal(each.predict({"v": 5, "u": 3}), [[3, 3]])
    with pytest.raises(ValueError, match="prior_variance has no entry for the column 'w'"):
        cls(2, prior_mean={"u": 1, "w": 0}, prior_variance={"u": 1, "v": 1})


@every_table
def test_a_batch_that_lacks_a_dummy_names_it(make):
    agent = fb.LinearTS(3, seed=0)
    agent.update_many(make({"Oslo": [1, 0], "Rome": [0, 1], "Lima": [0, 0]}), [1, 0])
    agent, second = pickle.loads(pickle.dumps(agent)), make({"Lima": [1], "Oslo": [0]})
    refused(agent, lambda: agent.update_many(second, [1]), ValueError, "lacks the column 'Rome'")


def test_rows_with_names():
    agent = fb.LinearTS(2, 1, 1, prior_mean={"u": 1, "v": 10})
    assert_array_equal(agent.predict([{"v": 1, "u": 2}, pd.Series({"u": 3, "v": 4})]), [12, 43])
    for rows, message in [
        ([[1, 2], pd.Series({"v": 1, "u": 2})], "row 0 of features has no names"),
        ([{"u": 1, "v": 2}, {"u": 1}], r"row 1, column 1 \('v'\)"),
        ({"u": 1, "v": "two"}, r"column 1 \('v'\)"),
        (pl.DataFrame({"u": [1.0], "v": pl.Series([1]).cast(pl.Date)}), "column 'v'"),
        (pl.LazyFrame({"u": [1], "v": [2]}), "collect"),
    ]:
        refused(agent, lambda rows=rows: agent.predict(rows), ERRORS, message)


FEATURES = {"price": [1.0, 0.0, 0.7], "size": [0.0, 1.0, 0.4]}
ROWS = np.array(list(FEATURES.values())).T


@every_table
def test_tables_of_fixed_features(make):
    table = make(FEATURES)
    assert_array_equal(fb.LinearT3C(table).features, ROWS)
    assert_array_equal(fb.optimal_design(table).weights, fb.optimal_design(ROWS).weights)
    assert_array_equal(fb.ChangingBandit(table, 5).means, ROWS[0])
    for theta in by_arm({"size": 2, "price": -1}):
        assert_allclose(fb.LinearBandit(table, theta).means, [-1, 2, 0.1])
        plan = fb.optimal_linear_allocation(table, theta)
        assert plan.time == fb.optimal_linear_allocation(ROWS, [-1, 2]).time
    with pytest.raises(ValueError, match="theta has no entry for the column 'price'"):
        fb.LinearBandit(table, pd.Series({"size": 2, "cost": -1}))


@pytest.mark.parametrize("cls", [cls for cls in AGENTS if "linear_best_arm" in cls.__module__])
def test_a_linear_search_matches_rows_of_features_to_its_arms(cls):
    frame, arms = pd.DataFrame(FEATURES, ["a", "b", "c"]), ["c", "a", "b"]
    expected = pickle.dumps(cls(ROWS[[2, 0, 1]], arms=arms, seed=0))
    for features in (frame, frame.T.to_dict("list"), frame.reset_index(drop=True).take([2, 0, 1])):
        assert pickle.dumps(cls(features, arms=arms, seed=0)) == expected


def test_a_designs_weights_by_label():
    frame, weights = pd.DataFrame(FEATURES, ["a", "b", "c"]), pd.Series({"c": 0, "b": 1, "a": 3})
    for arms in (None, frame.index):
        found = fb.FixedDesign(frame, arms=arms, weights=weights)._settings["weights"]
        assert_array_equal(found, [3, 1, 0])


@every_frame
def test_a_data_set(make):
    def draws(X, y):
        env = fb.ClassificationBandit(X, y, seed=0)
        return env.classes.tolist(), [(*env.features, env.pull(0)) for _ in range(6)]

    assert draws(make(FEATURES), make({"y": [*"bab"]})["y"]) == draws(ROWS, [*"bab"])
    for y in (["b", "a", None], [1, 0, None]):
        with pytest.raises(ERRORS, match="missing"):
            fb.ClassificationBandit(ROWS, make({"y": y})["y"])
    with pytest.raises(ValueError, match="missing"):
        fb.ClassificationBandit(ROWS, np.ma.array([1, 0, 1], mask=[0, 0, 1]))


def test_means_and_their_noise_by_label():
    plan = fb.optimal_allocation([0, 1], fb.Gaussian(), sigma=[1, 9])
    for means, sigma in zip(by_arm({20: 0, 10: 1}), by_arm({10: 9, 20: 1}), strict=True):
        found = fb.optimal_allocation(means, fb.Gaussian(), sigma=sigma)
        assert_array_equal(found.weights, plan.weights)
        env = fb.GaussianBandit(means, sigma, seed=0)
        assert env.pull(1) == fb.GaussianBandit([0, 1], [1, 9], seed=0).pull(1)
        assert fb.simulate(fb.UCB([20, 10], model=fb.Gaussian()), env, 5, 1).counts.sum() == 5
        for other in (env, fb.ChangingBandit([{20: 0, 10: 1}], 5)):
            with pytest.raises(ValueError, match="one order"):
                fb.simulate(fb.UCB([10, 20], model=fb.Gaussian()), other, 5)


def test_a_study_refuses_columns_that_the_agent_knows_in_another_order():
    agent = fb.LinearTS(2, 1, 1, prior_mean={"size": 2, "price": -1})
    frame = pd.DataFrame(FEATURES)
    for player, world, rest in [
        (agent, fb.LinearBandit, [1, 1]),
        (fb.PerArm(agent, 2), fb.ClassificationBandit, [0, 1, 1]),
    ]:
        assert fb.simulate(player, world(frame[["size", "price"]], rest), 5, 1).counts.sum() == 5
        with pytest.raises(ValueError, match="one order"):
            fb.simulate(player, world(frame, rest), 5)


@every_table
@pytest.mark.parametrize("arms", [["b", "a"], [20, 10]])
def test_logs_and_predictions(make, arms):
    rng = np.random.default_rng(4)
    X, guesses, chosen = rng.random((40, 3)), rng.random((40, 2)), rng.choice(arms, 40).tolist()
    log = {"arm": chosen, "reward": rng.random(40).tolist(), "probability": [0.5] * 40}
    agent = fb.PerArm(fb.LinearGreedy(3, epsilon=0.2), arms, seed=0)
    agent.update_many(chosen, named(X), X[:, 0] * (np.array(chosen) == arms[0]))
    table = make(log | named(X.tolist(), [2, 0, 1]))
    predictions = make({str(arms[j]): guesses[:, j].tolist() for j in (1, 0)})
    found = fb.evaluate(agent, table, contexts=NAMES[::-1], predictions=predictions, seed=0)
    expected = fb.evaluate(agent, log, contexts=X, predictions=guesses, seed=0)
    assert_array_equal(found["estimate"], expected["estimate"])
    found = fb.replay(agent, table, contexts=NAMES[::-1], seed=0)
    assert_array_equal(found["estimate"], fb.replay(agent, log, contexts=X, seed=0)["estimate"])
    with pytest.raises(ValueError, match="no column 'click'"):
        fb.evaluate(agent, table, rewards="click", contexts=X)
    with pytest.raises(ValueError, match="a column for each arm"):
        fb.evaluate(agent, log, contexts=X, predictions=make(named(X.tolist(), [0, 1])))


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table])
def test_a_log_with_a_column_of_options(make):
    rng = np.random.default_rng(5)
    options, agent = rng.random((30, 2, 3)), fb.LinearGreedy(3, epsilon=0.2, seed=0)
    log = {"arm": rng.integers(2, size=30), "reward": rng.random(30), "probability": [0.5] * 30}
    agent.update_many(options[:, 0], log["reward"])
    found = fb.evaluate(
        agent, make(log | {"options": options.tolist()}), contexts="options", seed=0
    )
    expected = fb.evaluate(agent, log, contexts=options, seed=0)
    assert_array_equal(found["estimate"], expected["estimate"])
