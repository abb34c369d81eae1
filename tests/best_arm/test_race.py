"""Race: its evidence against the formula, and its promise on traffic that moves."""

import copy

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_equal
from scipy.special import logsumexp, ndtr

import fastbandit as fb
from fastbandit.reproduce import moving_rates
from tests.best_arm.support import assert_keeps_delta
from tests.best_arm.test_bets import BETS, WEIGHTS
from tests.support import restored


def column(table, name):
    return np.asarray(table[name])


@pytest.mark.parametrize("direction", ["maximize", "minimize"])
def test_it_stops_when_the_formula_reaches_the_threshold(direction):
    """Predictions fix the centre, and with two values each the bound from moments is exact."""
    rng, sign = np.random.default_rng(0), 1 if direction == "maximize" else -1
    for seed in range(10):
        race = fb.Race(2, fb.Bounded(-1, 3), 0.02, direction=direction, seed=seed)
        logs, evidence = np.zeros(16), []
        while not race.done:
            arms = race.select_many(40)
            high = rng.random(40) < np.take([0.4, 0.55], arms)
            race.update_many(arms, 4.0 * high - 1, predictions=np.full(40, 0.8))
            logs += np.log1p(np.outer(BETS, (high - 0.45) * (2 * arms - 1))).sum(axis=1)
            evidence.append(logsumexp(logs, b=WEIGHTS))
        assert race.live == [race.recommend()] == [int(sign > 0)]
        assert evidence[-1] >= np.log(1 / 0.02 / 0.99) > max(evidence[:-1])


def test_live_arms_share_the_traffic_equally():
    race = fb.Race(list("abcd"), seed=0)
    race.update_totals(list("abcd"), [2000] * 4, [400, 100, 410, 390])
    assert race.live == ["a", "c", "d"] and not race.done
    assert_allclose(race.probabilities(), [1 / 3, 0, 1 / 3, 1 / 3])
    assert_allclose(race.probabilities(["a", "b", "d"]), [0.5, 0, 0, 0.5])
    assert race.decide()[1] == pytest.approx(1 / 3) and set(race.select_top(3)) == set("acd")
    labels, counts = np.unique(race.select_many(9000), return_counts=True)
    assert labels.tolist() == race.live and np.abs(counts - 3000).max() < 4 * np.sqrt(2000)
    assert race.select(["b"]) == "b"


@pytest.mark.parametrize("feedback", [{}, {"delay": 50}, {"batch": 7}, {"batch": 300}])
def test_epsilon_ends_a_tie_and_keeps_delta(feedback):
    env = fb.BernoulliBandit([0.5, 0.5, 0.399, 0.2])
    result = fb.identify(fb.Race(4, delta=0.2, epsilon=0.1), env, 300, seed=0, **feedback)
    assert result.stopped.all()
    assert_keeps_delta(np.sum(~result.correct), 300, 0.2)


def wild_level(t):
    return (0.05, 0.9, 0.3)[t % 2 + (t // 37) % 2]


@pytest.mark.parametrize("lost", [(0, 0), (0.3, 0.3), (0.1, 0.6)])
def test_equal_arms_under_a_level_that_jumps_with_every_visitor(lost):
    """Arm 0 counts as the best, so each win for arm 1 is an error."""
    rng, wrong = np.random.default_rng(1), 0
    for seed in range(300):
        race = fb.Race(2, delta=0.1, seed=seed)
        for t, (coin, kept) in enumerate(rng.random((800, 2)).tolist()):
            if kept >= lost[arm := race.select()]:
                race.update(arm, coin < wild_level(t))
        wrong += race.done and race.recommend() == 1
    assert_keeps_delta(wrong, 300, 0.1)


def feed_by_arm(race, how, arms, rewards):
    for arm in np.unique(arms):
        own = rewards[arms == arm].tolist()
        if how == "totals":
            race.update_totals([arm], [len(own)], [sum(own)])
        elif how == "batches":
            race.update_many([arm] * len(own), own)
        else:
            for reward in own:
                race.update(arm, reward)


@pytest.mark.parametrize("how", ["rows", "batches", "totals"])
@pytest.mark.parametrize("is_own", [True, False])
def test_one_arms_day_at_a_time(how, is_own):
    def race_of(rates, seed):
        race = fb.Race(2, seed=seed)
        for day in range(10):
            arms = race.select_many(400) if is_own else (rng.random(400) < 0.1 + day / 12) * 1
            bought = rng.random(400) < np.take(rates, arms) * (3 if 3 <= day < 6 else 1)
            feed_by_arm(race, how, arms, bought)
        return race

    rng = np.random.default_rng(2)
    equal = [race_of([0.2, 0.2], seed) for seed in range(100)]
    for arm in 0, 1:
        assert_keeps_delta(sum(race.live == [arm] for race in equal), 100, 0.05)
    assert race_of([0.2, 0.3], 0).live == [1]


def test_a_first_period_of_totals_keeps_delta_and_can_end_the_race():
    rng, wrong = np.random.default_rng(3), 0
    for _ in range(1000):
        race = fb.Race(2, delta=0.2)
        race.update_totals([0, 1], [3000, 600], rng.binomial([3000, 600], 0.02))
        wrong += race.live == [1]
    assert_keeps_delta(wrong, 1000, 0.2)
    race = fb.Race(2)
    race.update_totals([0, 1], [20_000, 20_000], [200, 280])  # These differ by 3.7 errors.
    assert race.live == [1]


def test_a_covariate_halves_the_samples_and_a_bad_one_keeps_delta():
    rng, model = np.random.default_rng(4), fb.Bounded(0, 100, clip=True)
    plain, helped = (
        np.log([moving_rates.samples(fb.Race(2, model, seed=k), draw, 50, rng) for k in range(300)])
        for draw in (moving_rates.with_covariate(0.7, given) for given in (False, True))
    )
    error = np.sqrt(np.pi / 2 * (plain.var() + helped.var()) / 300)  # A median's error is larger.
    assert abs(np.median(helped) - np.median(plain) - np.log(0.51)) < 3 * error
    wrong = 0
    for seed in range(200):
        race = fb.Race(2, delta=0.1, seed=seed)
        for _ in range(10):
            bought = rng.random(100) < 0.3
            race.update_many(race.select_many(100), bought, predictions=5 - 9.0 * bought)
        wrong += race.live == [1]
    assert_keeps_delta(wrong, 200, 0.1)


@pytest.mark.parametrize("direction", ["maximize", "minimize"])
def test_the_lifts_are_covered_while_the_level_moves(direction):
    rng, lifts, missed = np.random.default_rng(5), np.array([0, 2, -1.5, 0.3]), 0
    for seed in range(40):
        race = fb.Race(4, fb.Bounded(0, 20), direction=direction, seed=seed)
        for level in rng.uniform(4, 14, 12):
            arms = race.select_many(500)
            race.update_many(arms, level + lifts[arms] + rng.uniform(-2, 2, 500))
        assert len(race.live) < 3
        table = race.summary(control=(control := seed % 4))
        low, lift, high = (column(table, name) for name in ("lift_low", "lift", "lift_high"))
        truth = lifts - lifts[control]
        missed += not ((low <= truth) & (truth <= high)).all()
        assert (low <= lift).all() and (lift <= high).all() and (high - low < 8).all()
        assert np.flatnonzero(column(table, "live")).tolist() == race.live
    assert_keeps_delta(missed, 40, 0.05)


def test_bad_input_changes_nothing():
    with pytest.raises(ValueError, match="known range"):
        fb.Race(2, fb.Gaussian(1.0))
    race = fb.Race(2, seed=0)
    before = race._arrays
    for name, call in [
        ("prediction", lambda: race.update(0, 1, prediction=np.nan)),
        ("reward", lambda: race.update(0, 2, prediction=0.5)),
        ("row 1 of predictions", lambda: race.update_many([0, 1], [1, 0], predictions=[0, np.inf])),
        ("1 predictions", lambda: race.update_many([0, 1], [1, 0], predictions=[0])),
    ]:
        with pytest.raises(ValueError, match=name):
            call()
    assert_equal(race._arrays, before)


def test_predictions_mean_the_same_by_row_and_survive_saving():
    rng = np.random.default_rng(6)
    race = fb.Race(3, seed=0)
    for step in range(4000):
        guess = rng.random()
        if step == 1001:
            twins = [restored(fb.Race, race.__getstate__()), copy.copy(race)]
        arm = race.select()
        reward = rng.random() < guess * (1, 0.9, 0.7)[arm]
        race.update(arm, reward, prediction=guess)
        for twin in twins if step > 1000 else ():
            twin.update_many([twin.select()], [reward], predictions=[guess])
    assert 2 not in race.live
    for twin in twins:
        assert_equal(twin.__getstate__()["data"], race.__getstate__()["data"])


def test_the_probability_of_being_best_compares_like_with_like():
    race = fb.Race(["A", "B"])
    race.update_totals(["A", "B"], [9000, 1000], [450, 40])
    race.update_totals(["A", "B"], [5000, 5000], [600, 550])
    # B is 0.01 worse in both periods, in 6,000 pairs, though its pooled mean is far higher.
    error = np.sqrt(np.sum(race.means * (1 - race.means)) / 6000)
    assert race.probability_best() == pytest.approx(ndtr([0.01, -0.01] / error), rel=0.01)
