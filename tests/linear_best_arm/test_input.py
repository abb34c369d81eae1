"""Features and calls as people really have them."""

import copy
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import fastbandit as fb
from tests.embedding import callers
from tests.linear_best_arm.support import EVERY, distances, feed, fit, scattered
from tests.stats import assert_frequencies
from tests.support import refused, restless_threads

LABELS = ["red", "green", "blue"]
FEATURES = np.array([[1, 0], [0, 1], [0.75, 0.5]])


@pytest.fixture(params=EVERY)
def make(request):
    return lambda features=FEATURES, **options: request.param(features, **{"seed": 0, **options})


@given(st.integers(0, 999), st.lists(st.integers(-90, 90), min_size=6, max_size=6))
def test_units_and_redundant_columns_change_nothing(seed, powers):
    features, theta = scattered(9, 3, seed)
    messy = np.c_[features, features[:, 0] + features[:, 1], np.zeros(9), features[:, 2]]
    counts, means = np.arange(1, 10), features @ theta + np.sin(np.arange(9))
    clean, other = (
        feed(fb.LinGapE(x), counts, means) for x in (features, messy * 10.0 ** np.array(powers))
    )
    assert_allclose(other.estimates, clean.estimates, atol=1e-10)
    assert_allclose(other._progress()[:4], clean._progress()[:4], rtol=1e-6)


@pytest.mark.parametrize(
    ("features", "means"),
    [
        ([[1, 1.7e15 + k] for k in range(4)], [0, 1, 2, 3]),  # times, in microseconds
        ([[1e8, 1e8], [1e8, 1e8 + 1], [1e8 + 2, 1e8]], [0, 1, -2]),
        ([[1e17, 1e17], [1, 0], [0, 1]], [0, 1, -1]),
        ([[1, 0], [1, 1], [1, 2]], 1e9 + np.array([0, 1, 2])),
        (np.random.default_rng(0).normal(size=(3, 50)), [0, 2, 1]),
        ([[1, 2, 3], [2, 4, 6], [0, 0, 0]], [-1, -2, 0]),
        ([[1, 1, 0, 1, 0], [1, 1, 0, 0, 1], [1, 0, 1, 1, 0], [1, 0, 1, 0, 1]], [0, 1, 2, 3]),
    ],
)
def test_awkward_features_give_the_right_answer(make, features, means):
    agent = feed(make(features), [2] * len(means), means)
    assert_allclose(agent.estimates, means, atol=1e-5, rtol=0)
    result = fb.identify(
        make(features, delta=1e-4), fb.GaussianBandit(means), 20, 0, max_steps=9999
    )
    assert result.stopped.all()
    assert result.correct.all()


@given(st.integers(0, 999), st.integers(1, 5), st.integers(2, 30), st.sampled_from([0, 1]))
def test_rows_that_share_entries_get_the_least_squares_fit(seed, dim, n_arms, spread):
    rng = np.random.default_rng(seed)
    features = rng.integers(1, 3, (n_arms, dim)) + spread * rng.normal(size=(n_arms, dim))
    counts, means = rng.integers(1, 9, n_arms), rng.normal(size=n_arms)
    theta = np.linalg.lstsq(features * counts[:, None] ** 0.5, means * counts**0.5)[0]
    agent = feed(fb.LinGapE(features, stopping=None), counts, means)
    assert_allclose(agent.estimates, features @ theta, atol=1e-8)


def test_copies_of_the_best_arm_are_all_right_answers(make):
    features = np.r_[FEATURES, [[1, -0.0]], FEATURES[:2]]
    result = fb.identify(make(features, delta=1e-4), fb.LinearBandit(features, [2, 0]), 60, 0)
    assert result.stopped.all()
    assert_frequencies(np.bincount(result.recommended, minlength=6), [1, 0, 0, 1, 1, 0])
    agent = feed(make(features), np.arange(1, 7), np.arange(6.0))
    assert_allclose(agent.estimates, fit(features, agent.counts, agent.means)[0])


@pytest.mark.parametrize("n_arms", [1, 3])
def test_arms_that_are_all_alike_need_no_search(make, n_arms):
    agent = make([[1, 2]] * n_arms)
    assert agent.done
    for _ in range(9):
        agent.update(agent.select(), 1)
    assert_array_equal(agent.counts, 9 // n_arms)
    assert_allclose(agent.probability_best(), 1 / n_arms, atol=0.02)
    assert "Done" in str(agent.summary())


@pytest.mark.parametrize(
    ("options", "match"),
    [
        ({"features": [[1, 0], [0, np.nan]]}, "row 1, column 1 of features"),
        ({"features": [1, 2, 3]}, "2-dimensional"),
        ({"features": [[1, 2], [3]]}, "different lengths"),
        ({"features": np.zeros((3, 2))}, "all zero"),
        ({"features": np.zeros((0, 2))}, "number of arms"),
        ({"features": np.zeros((2, 0))}, "number of features"),
        ({"features": np.ones((2200, 2200))}, "too many"),
        ({"features": [[0, 1], [0.3, 2], [5, 0], [0.1 + 0.2, 2]]}, "rows 1 and 3 .* rounding"),
        ({"features": [[1e15, 1], [1e15 + 1, 2], [1e15 + 3, 0]]}, "column 0 .* last digits"),
        ({"arms": ["a", "b"]}, "2 arms but 3 rows"),
        ({"arms": ["a", "b", "a"]}, "'a'"),
        ({"delta": 0}, "delta"),
        ({"delta": 1}, "delta"),
        ({"sigma": 0}, "sigma"),
        ({"sigma": None}, "sigma"),
        ({"epsilon": -1}, "epsilon"),
        ({"stopping": "bayes"}, "stopping must be one of"),
        ({"stopping": "theorem"}, "theta_bound"),
        ({"theta_bound": 1}, "theta_bound"),
        ({"stopping": "theorem", "theta_bound": 1, "ridge": 0}, "ridge"),
        ({"ridge": 1}, "would not keep delta"),
        ({"direction": "up"}, "direction"),
        ({"sub_gaussian": "yes"}, "sub_gaussian"),
        ({"model": fb.Bernoulli()}, "no option 'model'"),
    ],
)
def test_bad_settings_are_named(make, options, match):
    with pytest.raises((ValueError, TypeError), match=match):
        make(**options)


@pytest.mark.parametrize(
    ("call", "match"),
    [
        (lambda: fb.LinearT3C(FEATURES, beta=0.5), "only for greedy=False"),
        (lambda: fb.LinearTTTS(FEATURES, greedy=False, beta=1), "beta"),
        (lambda: fb.FixedDesign(FEATURES, weights=[1, 1]), "3 arms but 2 weights"),
        (lambda: fb.FixedDesign(FEATURES, weights=[1, -1, 1]), "row 1 of weights"),
        (lambda: fb.FixedDesign(FEATURES, weights=[0, 0, 0]), "all zero"),
        (lambda: fb.XYStatic(FEATURES, weights=[1, 1, 1]), "its own weights"),
        (lambda: fb.LinGame(np.arange(2001)[:, None]), "at most 2,000"),
        (lambda: fb.identify(fb.LinGame(FEATURES), fb.LinearBandit.random(2, 3)), "features"),
    ],
)
def test_a_rules_own_bad_settings_are_named(call, match):
    with pytest.raises((ValueError, TypeError), match=match):
        call()


def test_features_in_any_container_are_copied(make):
    def play(agent):
        world = fb.LinearBandit(FEATURES, [1, 0])
        return fb.simulate(agent, world, 50, seed=0, trace=True).arms

    own = FEATURES.copy()
    agent = make(own)
    own[:] = 0
    strided = np.repeat(FEATURES, 2, axis=1)[:, ::2]
    for features in [FEATURES.tolist(), pd.DataFrame(FEATURES), FEATURES.astype("f4"), strided]:
        assert_array_equal(play(make(features)), play(agent))


def test_copies_share_nothing_that_changes_or_is_saved(make):
    agent = feed(make(), [3, 2, 1], [1, 0, 0.5])
    saved, twin = pickle.dumps(agent), copy.copy(agent)
    assert pickle.dumps(twin) == saved
    feed(twin, [50, 1, 7], [0, 1, 0.5]).reset(0)
    del twin
    rebuilt = pickle.loads(saved)  # which works out its own geometry
    for search in (agent, rebuilt):
        feed(search, [9, 30, 2], [0, 1, 0.5])
    assert_array_equal(agent.estimates, rebuilt.estimates)


def test_fresh_arms_are_chosen_evenly(make):
    assert_allclose(make(np.eye(5)).probabilities(), 0.2)
    assert_array_equal(np.bincount(make(np.eye(5)).select_many(1000)), 200)
    first = [
        feed(make(seed=seed, features=np.eye(3)), [1] * 3, [0] * 3).select() for seed in range(150)
    ]
    assert_frequencies(np.bincount(first), np.ones(3))


def test_bad_arms_and_rewards_change_nothing(make):
    agent, counted = make(arms=LABELS), make()
    refused(agent, lambda: agent.update("Red", 1), ValueError, "'red'")
    refused(agent, lambda: agent.select(["red", "pink"]), ValueError, "pink")
    refused(agent, lambda: agent.select([]), ValueError, "at least one")
    refused(agent, lambda: agent.update("red", 1e101), ValueError, "reward")
    refused(agent, lambda: agent.update_many(LABELS, [1, np.nan, 0]), ValueError, "row 1")
    refused(agent, lambda: agent.update_many(["red", 0], [1, 0]), ValueError, "row 1")
    refused(agent, lambda: agent.add_arm("pink"), ValueError, "arms are fixed")
    for arm in [-1, 3, 1.7]:
        refused(counted, lambda arm=arm: counted.update(arm, 1), (ValueError, TypeError), "arm")


def test_batches_in_any_container(make):
    arms, rewards = ["red", "blue", "red", "green"], [1, 0, 0.5, 2]
    frame = pd.DataFrame({"arm": pd.Categorical(arms), "reward": rewards}, index=[9, 2, 5, 0])
    states = set()
    for batch in [
        (arms, rewards),
        (np.array(arms), np.float32(rewards)),
        (frame.arm, frame.reward),
    ]:
        agent = make(arms=LABELS)
        agent.update_many(*batch)
        states.add(pickle.dumps(agent))
    assert len(states) == 1
    assert_array_equal(agent.means, [0.75, 2, 0])


@pytest.mark.parametrize("available", [None, [0, 2], [1]])
def test_decide_gives_the_chance_of_its_choice(make, available):
    agent, world = make(), fb.LinearBandit(FEATURES, [1, 0], seed=0)
    for _ in range(15):
        chances, twin = agent.probabilities(available), copy.copy(agent)
        arm, chance = agent.decide(available)
        assert (arm, chance) == (twin.select(available), chances[arm])
        assert arm in (available or range(3))
        assert chances.sum() == pytest.approx(1)
        agent.update(arm, world.pull(arm))
    assert np.isfinite(agent.estimates[available or 0]).all()


def test_threads_lose_nothing(make):
    agent, means = make(), FEATURES @ [1, 0]

    def work(_):
        for _ in range(1000):
            arm = agent.select()
            agent.update(arm, means[arm])
            agent.update_many([0, 1], means[:2])

    with restless_threads(), ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    assert agent.counts.sum() == 12_000
    assert_allclose(agent._fitted()[1] ** 2, np.diag(fit(FEATURES, agent.counts, means)[1]))


@pytest.fixture(scope="module")
def c(tmp_path_factory):
    if sys.platform == "win32":
        pytest.skip("builds with cc")
    return callers.c_callers(tmp_path_factory.mktemp("c"))


def test_c_callers_get_pythons_decisions(make, c):
    means, flips = FEATURES @ [0.9, 0.1], np.random.default_rng(0).random(9000)
    theirs, ours = (make(sigma=0.5, sub_gaussian=True) for _ in range(2))
    found, expected = np.full((2, len(flips)), -1)
    assert c.plain(theirs, means, flips, found) == callers.plain(ours, means, flips, expected) == 0
    assert_array_equal(found, expected)


def test_the_summary_gives_the_fit_and_says_when_it_is_poor():
    features, counts = np.array([[1, 0], [1, 1], [1, 2]]), np.array([50, 100, 150])
    table = feed(fb.LinGame(features, arms=LABELS), counts, [0, 1, 2]).summary()
    frame = pd.DataFrame(table)
    level = 4.7439 + np.log(np.linalg.det(features.T * counts @ features) / 6) / 2
    reach = np.sqrt(2 * level * np.diag(fit(features, counts, counts)[1]))
    assert_allclose(frame.high - frame.estimate, reach, rtol=1e-5)
    assert "'blue' is the best" in table.notes[0]
    assert "does not fit" not in str(table)
    poor = feed(fb.LinGame(features, stopping=None), counts, [0, 2, 1])
    assert "does not fit" in str(poor.summary())


@pytest.mark.parametrize("direction", ["maximize", "minimize"])
def test_the_summary_gives_fitted_lifts_over_a_control(direction):
    features, counts = np.array([[1, 0], [1, 1], [1, 2]]), np.array([50, 100, 150])
    agent = fb.LinearT3C(features, sigma=2, arms=LABELS, direction=direction)
    assert np.isnan(agent.summary(control=LABELS[1])["lift_high"]).all()
    means = np.array([1, 2.1, 3])
    frame = pd.DataFrame(table := feed(agent, counts, means).summary(control=LABELS[1]))
    fitted, covariance = fit(features, counts, means)
    level = 4.7439 + np.log(np.linalg.det(features.T * counts @ features) / 6) / 2
    reach = 2 * np.sqrt(2 * level * distances(covariance, 1))
    assert_allclose(frame.lift, fitted - fitted[1])
    assert_allclose([frame.lift_high - frame.lift, frame.lift - frame.lift_low], [reach] * 2, 1e-5)
    assert f"over the control, arm {LABELS[1]!r}" in str(table)


def test_noise_far_above_sigma_gets_no_verdict():
    agent = fb.LinearT3C(np.eye(2))
    with pytest.warns(UserWarning, match="sigma is too small"):
        agent.update_many([0, 1] * 20, np.random.default_rng(0).normal([0, 30] * 20, 20))
    assert not agent.done


def test_a_model_that_does_not_fit_gets_no_verdict():
    with pytest.warns(UserWarning, match="does not fit"):
        agent = feed(fb.LinearT3C([[1, 0], [1, 1], [1, 2]]), [100] * 3, [0, 5, 4])
    assert not agent.done
    assert "does not fit" in str(agent.summary())
    assert "95%" not in str(agent.summary())


@pytest.mark.filterwarnings("ignore:The model does not fit")
@pytest.mark.parametrize("features", [np.eye(2), np.eye(3), [[1, 0], [0, 1], [0.8, 0.4]]])
def test_a_sigma_far_too_small_does_not_end_a_search_at_once(features):
    world = fb.LinearBandit(features, np.eye(len(features[0]))[0], sigma=10)
    found = fb.identify(fb.LinearT3C(features), world, runs=300, seed=0, max_steps=100)
    assert found.stopped.mean() < 0.01


def test_a_plain_winner_waits_only_for_the_noise_to_be_checked():
    agent = feed(fb.LinearT3C(np.eye(2), seed=0), [1, 1], [0, 100])
    assert "their noise is within sigma" in str(agent.summary())
    while not agent.done:
        arm = agent.select()
        agent.update(arm, 100 * arm)
    assert (agent.recommend(), agent.counts.sum()) == (1, 10)
    line = np.c_[np.ones(10), np.arange(10)]  # here the scatter about the fit shows the noise
    assert feed(fb.LinearT3C(line), [1] * 10, 100 * line[:, 1]).done


def test_a_table_gives_names_to_errors_weights_and_arms():
    frame = pd.DataFrame({"price": [1, 0, 0.7], "size": [0, 1, 0.4]}, index=LABELS)
    theta = pd.Series({"size": 2, "price": -1})
    assert_allclose(fb.LinearBandit(frame, theta).means, [-1, 2, 0.1])
    plans = [fb.optimal_linear_allocation(frame, weights) for weights in (theta, [-1, 2])]
    assert plans[0].time == plans[1].time
    assert fb.LinearT3C(frame, arms=frame.index).arms == LABELS
    assert fb.LinearT3C(frame).arms == [0, 1, 2]
    gapped = frame.replace(0.4, np.nan)
    with pytest.raises(ValueError, match=r"row 2, column 1 \('size'\)"):
        fb.LinearT3C(gapped)
    with pytest.raises(ValueError, match="missing values: use ContextualBandit"):
        fb.simulate(fb.PerArm(fb.LinearTS(2), 3), fb.ClassificationBandit(gapped, LABELS), 5)
