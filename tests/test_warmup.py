"""The warm-up counts choices whose rewards have not come yet."""

import copy
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fastbandit as fb
from tests.stats import assert_frequencies
from tests.support import edited, without_caches

# Each has a rule, a model, and the rewards that an arm needs first.
REGRET = [
    (fb.ThompsonSampling, fb.Gaussian(), 4),
    (fb.ThompsonSampling, fb.Gaussian(1), 1),
    (fb.ThompsonSampling, fb.Poisson(), 1),
    *[(cls, fb.Gaussian(), 4) for cls in (fb.UCB, fb.KLUCB, fb.MOSS, fb.BayesUCB)],
    *[(cls, fb.Poisson(), 1) for cls in (fb.KLUCB, fb.Greedy, fb.EpsilonGreedy, fb.Softmax)],
]
TOP_TWO = [(cls, fb.Gaussian(), 4) for cls in (fb.T3C, fb.TTTS, fb.TTEI)]
PLANNERS = [(cls, fb.Gaussian(), 4) for cls in (fb.BestChallenger, fb.TrackAndStop, fb.UGapE)]


def each(cases):
    ids = [f"{cls.__name__}-{type(model).__name__}-{needed}" for cls, model, needed in cases]
    return pytest.mark.parametrize(("cls", "model", "needed"), cases, ids=ids)


def make(cls, model, n_arms, **options):
    return cls(
        n_arms, model=model, seed=0, **options, **{"stopping": None} if is_search(cls) else {}
    )


def is_search(cls):
    return hasattr(cls, "recommend")


def with_a_new_arm(cls, model, rounds=3000, **options):
    agent, arms = make(cls, model, 3, **options), np.arange(rounds) % 3
    agent.update_many(arms, np.random.default_rng(0).poisson(3 + arms))
    agent.add_arm(3)
    return agent


CALLS = {
    "select": lambda agent, n: [agent.select() for _ in range(n)],
    "available": lambda agent, n: [agent.select([1, 2, 3]) for _ in range(n)],
    "select_many": lambda agent, n: agent.select_many(n),
    "decide": lambda agent, n: [agent.decide()[0] for _ in range(n)],
    "select_top": lambda agent, n: np.ravel([agent.select_top(2) for _ in range(n)]),
}


@each(REGRET + TOP_TWO)
@pytest.mark.parametrize("call", CALLS)
def test_a_new_arm_gets_a_share_of_a_batch(cls, model, needed, call):
    arms = CALLS[call](with_a_new_arm(cls, model), 400)
    assert 40 < np.equal(arms, 3).sum() < 160


@each(REGRET + TOP_TWO + PLANNERS)
def test_a_new_arm_gets_a_share_of_a_large_batch_after_long_training(cls, model, needed):
    arms = with_a_new_arm(cls, model, 300_000).select_many(100_000)
    assert 0.15 < np.mean(arms == 3) < 0.3


@each(REGRET + TOP_TWO)
@pytest.mark.parametrize("available", [None, [0, 2, 3], [0, 1], [3, 4]], ids=str)
def test_probabilities_are_those_of_the_next_choice(cls, model, needed, available):
    options = {} if cls in (fb.Greedy, fb.EpsilonGreedy) else {"min_share": 0.02}
    agent = with_a_new_arm(cls, model, 30, **options)
    agent.add_arm(4)
    for _ in range(3 * needed):
        expected = agent.probabilities(available)
        arm, probability = agent.decide(available)
        assert probability == pytest.approx(expected[arm])
        assert expected.sum() == pytest.approx(1)
    agent.select_many(100)
    expected = agent.probabilities(available)
    arms = [agent.select(available) for _ in range(10_000)]
    assert_frequencies(np.bincount(arms, minlength=5), expected)


@each(REGRET + TOP_TWO + PLANNERS)
def test_a_cold_start_is_spread_evenly(cls, model, needed):
    agent = make(cls, model, 5)
    if cls is not fb.EpsilonGreedy:
        assert np.bincount(agent.select_many(5 * needed)).tolist() == [needed] * 5
    assert_frequencies(np.bincount(agent.select_many(10_000)), np.ones(5))


@pytest.mark.parametrize("cls", [fb.ThompsonSampling, fb.UCB, fb.T3C])
def test_slates_from_a_cold_start_take_the_arms_in_turn(cls):
    agent = make(cls, fb.Gaussian(1), 12)
    assert sorted(np.ravel([agent.select_top(3) for _ in range(4)])) == list(range(12))


@each(REGRET + TOP_TWO + PLANNERS)
def test_an_arm_whose_rewards_were_lost_is_tried_again(cls, model, needed):
    agent, rng = with_a_new_arm(cls, model), np.random.default_rng(1)
    agent.select_many(100_000)
    for _ in range(100):
        agent.update(arm := agent.select(), rng.poisson(3 + arm))
    assert agent.counts[3] >= needed


def test_a_forgotten_arm_whose_rewards_were_lost_is_tried_again():
    agent = with_a_new_arm(fb.ThompsonSampling, fb.Gaussian(), window=200)
    rng = np.random.default_rng(1)
    agent.update_many([3] * 4, rng.normal(size=4))
    agent.update_many(np.arange(200) % 3, rng.normal(5, size=200))
    assert (agent.select_many(10_000)[:4] == 3).all()
    assert agent.probabilities()[3] == pytest.approx(2 * 4 / 200)
    for _ in range(1000):
        agent.update(arm := agent.select(), rng.normal(20 if arm == 3 else 5))
    assert agent.probabilities()[3] > 0.5


@pytest.mark.parametrize(
    ("cls", "model"),
    [
        (fb.ThompsonSampling, fb.Gaussian()),
        (fb.ThompsonSampling, fb.Gaussian(1)),
        (fb.Greedy, fb.Gaussian()),
        (fb.Softmax, fb.Gaussian()),
    ],
)
def test_a_window_costs_a_few_pulls_of_a_bad_arm(cls, model):
    agent, rng, pulls = make(cls, model, 2, window=3000), np.random.default_rng(0), []
    for _ in range(60):
        arms = agent.select_many(1000)
        agent.update_many(arms, rng.normal(5 * arms))
        pulls.append(np.sum(arms == 0))
    assert max(pulls[1:]) < 100
    assert 0 < 3 * np.mean(pulls[4:]) < 30


@pytest.mark.parametrize("feedback", [{"batch": 1000}, {"delay": 1000}], ids=str)
def test_the_simulator_counts_pending_choices(feedback):
    agent = fb.ThompsonSampling(2, fb.Gaussian(), window=3000)
    study = fb.simulate(agent, fb.GaussianBandit([0, 5]), 60_000, runs=4, seed=0, **feedback)
    # Half of the first 1,000 pulls are lost in any case, and then there are 20 windows.
    assert (study.regret / 5 < 550 + 20 * 30).all()


@each(REGRET[:4] + TOP_TWO[:1])
def test_prompt_rewards_finish_the_warmup_first(cls, model, needed):
    agent, rng = make(cls, model, 5), np.random.default_rng(0)
    for _ in range(5 * needed):
        lacking = agent.counts < needed
        assert_allclose(agent.probabilities(), lacking / lacking.sum())
        agent.update(agent.select(), rng.poisson(50))
    assert (agent.counts == needed).all()


def test_pending_choices_outlast_a_save_and_a_change_of_arms():
    agent = with_a_new_arm(fb.ThompsonSampling, fb.Gaussian())
    agent.select_many(3)
    changed = copy.copy(agent)
    changed.remove_arm(0)
    for twin in (pickle.loads(pickle.dumps(agent)), without_caches(agent), changed):
        assert twin.decide() == (3, 1)
        assert twin.probabilities()[-1] == 1 / (len(twin.arms) + 1)
    with pytest.raises(ValueError, match="damaged"):
        edited(agent, "warmup_pending", 3, -1)
