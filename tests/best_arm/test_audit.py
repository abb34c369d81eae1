"""Searches on traffic that breaks their assumptions: moving means, skew and partial offers."""

import contextlib
import pickle
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_equal

import fastbandit as fb
from fastbandit.reproduce.moving_rates import TRAFFIC, Traffic, outcomes, play
from tests.best_arm.support import assert_keeps_delta

AXES = np.eye(3)
UNIT = fb.Gaussian(1.0)


def quietly():
    return warnings.catch_warnings(action="ignore", category=UserWarning)


def notes(agent):
    return " ".join(agent.summary().notes)


@pytest.mark.parametrize("cls", [fb.T3C, fb.TTTS, fb.Race])
@pytest.mark.parametrize("name", list(TRAFFIC)[:5])
def test_delta_holds_while_rates_move(cls, name):
    runs = 15 if name.startswith("5 arms") else 40
    wrong, done = outcomes(cls, TRAFFIC[name], runs, seed=0)
    assert_keeps_delta(wrong, runs, 0.05)
    assert done > runs / 2 or name.startswith("5 arms")


@pytest.mark.parametrize("cls", [fb.T3C, fb.TTTS, fb.Race, fb.TrackAndStop, fb.RoundRobin])
def test_delta_holds_under_random_drifts(cls):
    rng, wrong, done = np.random.default_rng(1), 0, 0
    for seed in range(80):
        steps = rng.standard_t(2, 60) * rng.choice([0.03, 0.1, 0.3])
        levels = np.clip(np.exp(np.cumsum(steps) if seed % 2 else steps), 0.2, 2.5)
        traffic = Traffic((0.3, 0.35, 0.25, 0.3), levels.__getitem__, 300)
        play(agent := cls(4, seed=seed), traffic, rng)
        done += agent.done
        wrong += agent.done and agent.recommend() != 1
    assert_keeps_delta(wrong, 80, 0.05)
    assert done > 50


def test_late_failures_do_not_pass_for_a_tie():
    for cls in fb.T3C, fb.Race:
        late = Traffic((0.1, 0.131, 0.09), lambda day: 1, late_failures=True)
        wrong, done = outcomes(cls, late, 40, seed=0, epsilon=0.03)
        assert_keeps_delta(wrong, 40, 0.05)
        assert done == 40


def test_an_alarm_is_given_once_and_the_search_goes_on_as_a_race():
    rng, agent = np.random.default_rng(0), fb.T3C(3, seed=0)
    counts, totals = np.zeros(3), np.zeros(3)
    with pytest.warns(UserWarning, match="means have moved.*race") as caught:
        while not agent.done:
            if counts.sum() == 500:
                agent = pickle.loads(pickle.dumps(agent))
                live = np.array(agent.summary()["live"])
                assert_allclose(agent.probabilities(), live / live.sum())
            arm = agent.select()
            reward = rng.random() < (0.5, 0.6, 0.45)[arm] * (0.1 if counts.sum() < 150 else 1)
            agent.update(arm, reward)
            counts[arm], totals[arm] = counts[arm] + 1, totals[arm] + reward
    assert len(caught) == 1 and agent.recommend() == 1 and "means have moved" in notes(agent)
    assert_equal(agent.counts, counts)
    assert_allclose(agent.means, totals / counts)


@pytest.mark.parametrize(
    "make", [lambda: fb.T3C(3, UNIT, seed=0), lambda: fb.LinearT3C(AXES, seed=0)]
)
def test_without_a_race_it_starts_again_at_half_the_delta(make):
    rng, agent, arms = np.random.default_rng(0), make(), np.arange(300) % 3
    first, second, third = rng.normal([[0], [2], [2]], 1, (3, 300))
    agent.update_many(arms, first)
    with pytest.warns(UserWarning, match="started again"):
        agent.update_many(arms, second)
    assert_equal(agent.counts, 200)
    assert_allclose(agent.means, (first + second).reshape(-1, 3).mean(axis=0) / 2)
    new = type(agent)(*([AXES] if hasattr(agent, "features") else [3, UNIT]), delta=0.025)
    for search in (agent := pickle.loads(pickle.dumps(agent))), new:
        search.update_many(arms, third)
    assert agent._progress()[:4] == pytest.approx(new._progress()[:4])
    assert_allclose(agent.summary()["low"], new.summary()["low"])
    while not agent.done:
        agent.update(arm := agent.select(), rng.normal(2 + (arm == 2) / 2))
    assert agent.recommend() == 2 and "started again" in notes(agent)


def test_a_merge_takes_what_was_set_aside():
    agent, total = fb.T3C(2, UNIT), fb.UCB(2, UNIT)
    agent.update(agent.select([0]), 5)
    agent.update_many([0, 1], [1, 2])
    total.merge(agent)
    assert_equal((total.counts, total.means), ([2, 1], [3, 2]))


@pytest.mark.parametrize("stopping", ["theorem", "heuristic", "bayes", None])
def test_the_published_rules_are_not_audited(stopping):
    agent = fb.T3C(2, UNIT, stopping=stopping)
    for level in 0, 0.5:
        agent.update_totals([0, 1], [1000, 1000], [1000 * level] * 2, [1, 1])
    assert "moved" not in notes(agent)


@pytest.mark.parametrize(
    ("make", "means", "runs"),
    [
        (lambda: fb.T3C(3), (0.02, 0.06, 0.02), 150),
        (lambda: fb.UGapE(400), (*np.linspace(0.1, 0.5, 399), 0.9), 4),
        (lambda: fb.T3C(3, fb.Poisson()), (1, 1.5, 0.2), 150),
    ],
)
def test_false_alarms_are_rare(make, means, runs):
    rng, alarms = np.random.default_rng(0), 0
    for seed in range(runs):
        (agent := make()).reseed(seed)
        draw = rng.poisson if isinstance(agent.model, fb.Poisson) else lambda p: rng.random() < p
        with quietly():
            while not agent.done:
                agent.update(arm := agent.select(), draw(means[arm]))
        alarms += bool(agent._cautions())
    assert_keeps_delta(alarms, runs, 0.01)


@pytest.mark.parametrize("cls", [fb.T3C, fb.TTTS, fb.RoundRobin, fb.Race])
def test_a_change_of_shares_between_two_reports(cls):
    agent = cls(["A", "B"])
    agent.update_totals(["A", "B"], [9000, 1000], [450, 40])
    with contextlib.nullcontext() if cls is fb.Race else pytest.warns(UserWarning, match="moved"):
        agent.update_totals(["A", "B"], [5000, 5000], [600, 550])
    assert not agent.done
    for _ in range(20):
        agent.update_totals(["A", "B"], [5000, 5000], [600, 550])
    assert agent.done and agent.recommend() == "A"


SORTED = {
    "coins": (fb.Bernoulli(), lambda rng, mean, n: 1.0 * (rng.random(n) < mean)),
    "known noise": (UNIT, lambda rng, mean, n: rng.normal(mean, 1, n)),
    "unknown noise": (fb.Gaussian(), lambda rng, mean, n: rng.normal(mean, 1, n)),
    "counts": (fb.Poisson(), lambda rng, mean, n: rng.poisson(10 * mean, n)),
}


@pytest.mark.parametrize("name", SORTED)
@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("means", [(0.1, 0.13), (0.13, 0.1, 0.12)])
def test_a_sorted_file_gives_no_verdict(name, order, means):
    rng, (model, draw), n_arms = np.random.default_rng(0), SORTED[name], len(means)
    for n in 300, 1000, 2500:
        agents = [fb.T3C(n_arms, model), fb.RoundRobin(n_arms, model)]
        agents += [fb.Race(n_arms, epsilon=0.02)] * (name == "coins")
        agents += [fb.LinearT3C(np.eye(n_arms))] * (name == "known noise" and n == 300)
        rows = [
            (arm, x) for arm in range(n_arms) for x in sorted(draw(rng, means[arm], n))[::order]
        ]
        for agent in agents:
            with quietly():
                for arm, reward in rows:
                    agent.update(arm, reward)
            assert not agent.done and (agent.counts == n).all()


@pytest.mark.parametrize("spread", [1.5, 2, 2.5])
def test_skewed_rewards_under_unknown_noise(spread):
    rng, wrong, told = np.random.default_rng(0), 0, 0
    for seed in range(60):
        agent, noise = fb.T3C(2, fb.Gaussian(), seed=seed), rng.standard_normal(1500)
        rewards = np.exp([0.5 * noise - 0.125, np.log(1.1) + spread * noise - spread**2 / 2])
        with quietly():
            for row in rewards.T.tolist():
                agent.update(arm := agent.select(), row[arm])
        wrong += agent.done and agent.recommend() == 0
        told += "skewed" in notes(agent)
    assert_keeps_delta(wrong, 60, 0.05)
    assert told > 50


def test_gaussian_rewards_wait_only_for_twenty_each():
    result = fb.identify(fb.T3C(3, fb.Gaussian()), fb.GaussianBandit([0, 0, 4]), 300, seed=0)
    assert result.counts.min() == 20 and np.quantile(result.samples, 0.9) < 70


ON_PHONES = {
    "T3C": lambda: fb.T3C(3),
    "TTTS": lambda: fb.TTTS(3),
    "Race": lambda: fb.Race(3),
    "theorem": lambda: fb.T3C(3, stopping="theorem"),
    "known noise": lambda: fb.TrackAndStop(3, fb.Gaussian(0.5)),
    "game": lambda: fb.LinGame(AXES, sigma=0.5, sub_gaussian=True),
    "linear": lambda: fb.LinearT3C(AXES, sigma=0.5, sub_gaussian=True),
}


@pytest.mark.parametrize("name", ON_PHONES)
def test_an_arm_that_phones_cannot_show(name):
    """Phones convert half as well, so the arm that they lack has the best mean reward."""
    rng, wrong = np.random.default_rng(0), 0
    for seed in range(10):
        (agent := ON_PHONES[name]()).reseed(seed)
        visitors = 0
        with quietly():
            while not agent.done:
                assert visitors < 30_000
                on_phone, visitors = rng.random() < 0.6, visitors + 1
                arm = agent.select([0, 1] if on_phone else None)
                agent.update(arm, rng.random() < (0.5, 0.75, 0.6)[arm] / (1 + on_phone))
        wrong += agent.recommend() != 1
        assert agent.counts.sum() == visitors and "available" in notes(agent)
    assert_keeps_delta(wrong, 10, 0.05)


@pytest.mark.parametrize("cls", [fb.T3C, fb.Race])
def test_partial_offers_with_late_rewards_give_a_warning_and_no_verdict(cls):
    rng, agent = np.random.default_rng(0), cls(3, seed=0)
    with pytest.warns(UserWarning, match="available") as caught:
        for _ in range(10):
            on_phone = rng.random(500) < 0.6
            arms = np.array([agent.select([0, 1] if phone else None) for phone in on_phone])
            rates = np.take((0.5, 0.75, 0.6), arms) / (1 + on_phone)
            agent.update_many(arms, rng.random(500) < rates)
    assert len(caught) == 1 and not agent.done and agent.counts.sum() == 5000
    while not agent.done:
        arms = agent.select_many(500)
        agent.update_many(arms, rng.random(500) < np.take((0.5, 0.75, 0.6), arms))
    assert agent.recommend() == 1


def test_a_race_need_not_offer_its_dropped_arms():
    race = fb.Race(3, seed=0)
    race.update_totals([0, 1, 2], [1000] * 3, [500, 500, 100])
    while not race.done:
        race.update(arm := race.select([0, 1]), arm)
    assert race.live == [1] and "available" not in notes(race)


def test_a_linear_model_is_trusted_where_an_arm_is_seldom_pulled():
    """The manual says so. Here "new" has a mean of 2.2, though its features give 1.99."""
    rng, features = np.random.default_rng(0), [[1, 0], [0, 1], [0.995, 0.1]]
    for agent, is_right in (fb.LinearT3C(features, seed=0), False), (fb.T3C(3, UNIT, seed=0), True):
        while not agent.done:
            agent.update(arm := agent.select(), rng.normal((2, 0, 2.2)[arm]))
        assert (agent.recommend() == 2) == is_right


@pytest.mark.filterwarnings("ignore:The means have moved")
@pytest.mark.parametrize("order", [(0, 1, 2), (2, 0, 1)])
@pytest.mark.parametrize("by_row", [False, True])
def test_an_alarm_between_two_arms_reports_does_not_pair_different_days(order, by_row):
    """The level keeps rising, so a day's lag would make the best arm, 0, look the worst."""
    rng, rates, n = np.random.default_rng(0), np.array([0.11, 0.1, 0.1]), 5000
    for _ in range(5):
        agent = fb.T3C(3, delta=0.001, seed=rng)
        for day in range(9):
            for arm in order:
                rewards = rng.random(n) < rates[arm] * (1 if day < 2 else day - 0.5)
                if by_row:
                    for reward in rewards.tolist():
                        agent.update(arm, reward)
                else:
                    agent.update_totals([arm], [n], [rewards.sum()])
        assert agent.done and agent.recommend() == 0
