"""The calls that all finite-arm agents share, on input as people really have it."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from fractions import Fraction
from inspect import signature
from itertools import repeat

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import fastbandit as fb
from fastbandit.finite import FiniteAgent
from tests.families import AGENTS
from tests.stats import assert_frequencies
from tests.support import refused, restless_threads

LABELS = ["red", "green", "blue"]
REQUIRED = {
    "SequentialHalving": {"budget": 10_000, "model": fb.Bernoulli()},
    "TTEI": {"model": fb.Gaussian(1)},
}
PLAIN = [
    cls for cls in AGENTS if issubclass(cls, FiniteAgent) and "arms" in signature(cls).parameters
]


@pytest.fixture(params=PLAIN)
def make(request):
    def make(arms=LABELS, **options):
        return request.param(arms, **REQUIRED.get(request.param.__name__, {}), **options, seed=0)

    return make


def test_fresh_arms_are_chosen_evenly(make):
    assert_frequencies(np.bincount(make(5).select_many(1000)), np.ones(5))
    agent = make(5)
    assert_frequencies(np.bincount([agent.select() for _ in range(1000)]), np.ones(5))
    assert_allclose(make(5).probabilities(), 0.2)


def test_one_arm(make):
    agent = make(["only"])
    for _ in range(20):
        assert agent.decide() == ("only", pytest.approx(1))
        agent.update("only", 1)


@pytest.mark.parametrize(
    "labels",
    [
        [10, 20, 30],
        np.array([10, 20, 30]),
        pd.Index([10, 20, 30]),
        range(10, 40, 10),
        {10: 0, 20: 0, 30: 0},
    ],
)
def test_labels_are_not_positions(make, labels):
    agent = make(labels)
    assert agent.arms == [10, 20, 30]
    assert type(agent.select()) is int
    assert set(agent.select_many(100)) == {10, 20, 30}
    agent.update(np.int64(20), 1)
    assert agent.counts.tolist() == [0, 1, 0]
    refused(agent, lambda: agent.update(1, 1), ValueError, "not a label")


def test_a_mask_is_not_taken_for_labels():
    agent = fb.Uniform([0, 1, 5])
    for mask in ([True, False, True], np.array([True, False, True])):
        refused(agent, lambda mask=mask: agent.select(mask), TypeError, "row 0 of available.*flag")
    assert fb.Uniform([False, True]).select(np.array([True])) is True


def test_an_endless_iterator_is_refused(monkeypatch):
    monkeypatch.setattr("fastbandit_core.base.checks.MAX_ARMS", 100)
    agent = fb.Uniform(2)
    refused(agent, lambda: agent.select(repeat(0)), ValueError, "available is an iterator")
    refused(agent, lambda: agent.update_many([0], repeat(0)), ValueError, "rewards is an iterator")
    refused(agent, lambda: fb.Uniform(repeat(0)), ValueError, "arms is an iterator")


def test_labels_of_any_hashable_kind(make):
    labels = [("a", 1), None, 2.5, "x", len]
    agent = make(labels)
    agent.update_many(agent.select_many(200), np.ones(200))
    assert agent.arms == labels
    assert agent.counts.all()


@pytest.mark.parametrize(
    ("arms", "error", "match"),
    [
        (["a", "b", "a"], ValueError, "'a' is a duplicate"),
        ("abc", TypeError, "string"),
        ({"a", "b"}, TypeError, "order"),
        ([[1], [2]], TypeError, "hashable"),
        ([1.0, np.nan], ValueError, "NaN"),
        ([1.0, np.float32("nan")], ValueError, "NaN"),
        ([], ValueError, "at least 1"),
        (0, ValueError, "at least 1"),
        (2.5, TypeError, "whole number"),
        (True, TypeError, "whole number"),
        (None, TypeError, "whole number"),
        (10**12, ValueError, "at most"),
        (range(10**12), ValueError, "at most"),
    ],
)
def test_bad_arms_are_refused(make, arms, error, match):
    with pytest.raises(error, match=match):
        make(arms)


@pytest.mark.parametrize("arm", [-1, 3, 1.7, 10**30, "1", None, True, np.int8(-1)])
def test_an_arm_out_of_range_is_refused(make, arm):
    agent = make(3)
    refused(agent, lambda: agent.update(arm, 1), (ValueError, TypeError), "arm must be")
    refused(agent, lambda: agent.update_many([0, arm], [1, 1]), (ValueError, TypeError), "row 1")
    refused(agent, lambda: agent.select([arm]), (ValueError, TypeError), "available")


def test_a_misspelt_label_gets_a_suggestion(make):
    agent = make()
    refused(agent, lambda: agent.update("Red", 1), ValueError, "did you mean 'red'")
    refused(agent, lambda: agent.update_many(["red", "gren"], [1, 1]), ValueError, "row 1.*'green'")


def test_many_labels_are_not_searched_for_a_suggestion():
    class Label(str):
        def __str__(self):
            read.append(self)
            return self

    read = []
    agent = fb.ThompsonSampling([Label(f"item-{i}") for i in range(10_000)])
    agent.remove_arm("item-7")
    with pytest.raises(ValueError, match="'item-7', which is not a label; the arms are"):
        agent.update("item-7", 1)
    assert not read


@pytest.mark.parametrize("reward", [2.5, -1])
def test_a_reward_out_of_range_points_to_gaussian(make, reward):
    agent = make()
    if isinstance(agent, fb.TTEI):
        pytest.skip("it takes Gaussian models alone")
    if isinstance(agent, fb.GradientBandit):  # Its default model takes any reward.
        agent = make(model=fb.Bernoulli())
    refused(agent, lambda: agent.update("red", reward), ValueError, r"\[0, 1\].*Gaussian\(\)")
    refused(agent, lambda: agent.update_many(LABELS, [1, 0, reward]), ValueError, "row 2")


def test_rewards_of_any_real_type(make):
    agent = make(6)
    for arm, x in enumerate([0.3, True, np.float32(1), np.True_, Decimal("0.5"), Fraction(1, 4)]):
        agent.update(arm, x)
    assert_allclose(agent.means, [0.3, 1, 1, 1, 0.5, 0.25])


@pytest.mark.parametrize(
    "convert",
    [
        tuple,
        iter,
        lambda x: dict(enumerate(x)).values(),
        lambda x: np.array(x, np.uint8),
        lambda x: np.array(x, ">i4"),
        lambda x: np.array(x, np.float32),
        lambda x: np.array(x, object),
        lambda x: np.repeat(x, 2)[::2],
        lambda x: pd.Series(x, index=[9, 3, 5, 1]),
        lambda x: pd.Series(x, dtype="Int64"),
        lambda x: pd.Series(x, dtype="category"),
    ],
)
def test_a_batch_in_any_container(make, convert):
    clean, agent = make(3), make(3)
    clean.update_many([0, 2, 2, 0], [1.0, 0.0, 1.0, 1.0])
    agent.update_many(convert([0, 2, 2, 0]), convert([1, 0, 1, 1]))
    assert pickle.dumps(agent) == pickle.dumps(clean)
    assert_array_equal(agent.means, [1, np.nan, 0.5])


@pytest.mark.parametrize(
    "rewards",
    [
        pd.Series([1, None, 0], dtype="Int64"),
        pd.Series([1, None, 0], dtype="boolean"),
        np.ma.array([1, 1, 0], mask=[0, 1, 0]),
    ],
)
def test_a_missing_reward_is_refused(make, rewards):
    agent = make()
    refused(agent, lambda: agent.update_many(LABELS, rewards), (ValueError, TypeError), "row 1")


def test_an_arm_missing_from_a_first_batch_keeps_its_prior():
    rows = pd.DataFrame({"arm": ["red", "blue"], "reward": [True, False]})
    agent = fb.ThompsonSampling(LABELS)
    agent.update_many(rows["arm"], rows["reward"])
    # The integrals for Beta(2, 1), Beta(1, 1) and Beta(1, 2).
    assert_allclose(agent.probabilities(), [0.6, 0.3, 0.1], atol=1e-8)


@pytest.mark.parametrize("available", [None, ["blue", "red", "blue"]])
def test_decide_gives_the_chances_that_it_chooses_with(make, available):
    agent = make()
    agent.update_many(LABELS * 4, [1, 1, 0, 0, 1, 1, 1, 0, 0, 0, 1, 0.5])
    counts, expected = np.zeros((2, 3))
    for _ in range(1500):
        chances = agent.probabilities(available)
        arm, probability = agent.decide(available)
        assert probability == pytest.approx(chances[LABELS.index(arm)])
        counts[LABELS.index(arm)] += 1
        expected += chances
    assert_frequencies(counts, expected)
    assert available is None or counts[1] == 0


def test_availability_lasts_for_one_choice():
    agent = fb.Greedy(3)
    agent.update_many([0, 1, 2], [0.2, 0.4, 0.9])
    assert (agent.select(available=[0, 1]), agent.select()) == (1, 2)
    refused(agent, lambda: agent.select([]), ValueError, "at least one")


def test_threads_lose_no_update(make):
    agent = make(3)

    def work(_):
        for _ in range(500):
            agent.update(agent.select(), 0.5)
            agent.update_many([0, 1], [0.5, 0.5])

    with restless_threads(), ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    assert agent.counts.sum() == 6000


def test_rewards_near_a_billion_lose_nothing():
    noise = np.random.default_rng(0).normal(size=200_000).round(4)
    arms = np.arange(len(noise)) % 2
    for model in (fb.Gaussian(1), fb.Gaussian()):
        near, far = fb.ThompsonSampling(2, model), fb.ThompsonSampling(2, model)
        near.update_many(arms, noise)
        far.update_many(arms, noise + 1e9)
        assert_allclose(far.means - 1e9, [noise[::2].mean(), noise[1::2].mean()], atol=2e-7)
        assert_allclose(far.probabilities(), near.probabilities(), atol=1e-4)


@given(st.lists(st.tuples(st.sampled_from(LABELS), st.floats(-1e90, 1e90)), max_size=40))
def test_counts_and_means_match_exact_arithmetic(rows):
    agent = fb.ThompsonSampling(LABELS, fb.Gaussian(), seed=0)
    for row in rows:
        agent.update(*row)
    for arm, label in enumerate(LABELS):
        rewards = [Fraction(reward) for name, reward in rows if name == label]
        assert agent.counts[arm] == len(rewards)
        if rewards:
            slack = 1e-28 * float(max(map(abs, rewards))) + 1e-320
            assert agent.means[arm] == pytest.approx(
                float(sum(rewards) / len(rewards)), 1e-15, slack
            )
    assert agent.probabilities().sum() == pytest.approx(1)
    assert agent.select() in LABELS


@pytest.mark.parametrize(
    ("build", "match"),
    [
        (lambda: fb.Gaussian(0), "sigma"),
        (lambda: fb.Gaussian(1, prior_variance=0), "prior_variance"),
        (lambda: fb.Gaussian(1, prior_variance=np.inf), "prior_variance"),
        (lambda: fb.Gaussian(1, prior_mean=3), "needs a prior_variance"),
        (lambda: fb.Bernoulli([1, -1]), "row 1 of alpha"),
        (lambda: fb.Bernoulli([1, np.nan, 2]), "row 1 of alpha"),
        (lambda: fb.Bounded(1, 1), "high - low"),
        (lambda: fb.Poisson(rate=-1), "rate"),
        (lambda: fb.Poisson(rate=[0, 1e-320, 1]), "rate"),
        (lambda: fb.ThompsonSampling(3, fb.Bernoulli([1, 2])), "2 entries.*3 arms"),
        (lambda: fb.ThompsonSampling(3, fb.Bernoulli), "model"),
        (lambda: fb.ThompsonSampling(3, min_share=0.4), "min_share"),
        (lambda: fb.ThompsonSampling(3, discount=0), "discount"),
        (lambda: fb.ThompsonSampling(3, discount=0.9, window=5), "not both"),
        (lambda: fb.ThompsonSampling(3, seed=-1), "seed"),
        (lambda: fb.ThompsonSampling(3, seed="0"), "seed must be"),
        (lambda: fb.UCB(10, window=10), "window of 10"),
        (lambda: fb.EpsilonGreedy(3, 1.5), "epsilon"),
        (lambda: fb.Softmax(3, 0), "temperature"),
        (lambda: fb.EXP3(3, model=fb.Gaussian()), "Bounded"),
    ],
)
def test_bad_settings_are_refused_at_construction(build, match):
    with pytest.raises((ValueError, TypeError), match=match):
        build()


def test_clipping():
    agent = fb.ThompsonSampling(2, fb.Bounded(0, 10, clip=True))
    agent.update_many([0, 1], [500, -3])
    assert agent.means.tolist() == [10, 0]
