"""Offers, logged probabilities, slates and minimum shares."""

import copy
import itertools
from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import integrate, sparse, special, stats

import fastbandit as fb
from tests.linear.oracle import KINDS, regression
from tests.stats import assert_frequencies, assert_mean
from tests.support import refused

OPTIONS = np.eye(3)


def taught(make, means, n=300, **options):
    """An agent over OPTIONS and one with an arm for each, with what each is asked about."""
    rng, arms = np.random.default_rng(0), np.arange(n) % 3
    rewards = np.clip(np.take(means, arms) + 0.03 * rng.normal(size=n), 0, 1)
    alone, per_arm = make(3, **options, seed=0), fb.PerArm(make(1), 3, **options, seed=0)
    alone.update_many(OPTIONS[arms], rewards)
    per_arm.update_many(arms, np.ones((n, 1)), rewards)
    return [(alone, OPTIONS), (per_arm, [1.0])]


def chances_of_normals(means, widths):
    def density(x, arm):
        others = np.delete(stats.norm.cdf(x, means, widths), arm)
        return stats.norm.pdf(x, means[arm], widths[arm]) * others.prod()

    ends = np.column_stack([means - 9 * widths, means + 9 * widths])
    return [integrate.quad(density, *ends[arm], (arm,))[0] for arm in range(len(means))]


@pytest.mark.parametrize("kind", KINDS)
def test_an_offer_holds_for_one_choice(kind):
    for agent, x in taught(KINDS[kind], [0.1, 0.5, 0.9], 3000):
        assert (agent.select(x, [0, 1]), agent.select(x)) == (1, 2)
        assert agent.decide(x, available={1, 0}) == (1, pytest.approx(1))
        assert_allclose(agent.probabilities(x, [1, 0, 1]), [0, 1, 0], atol=1e-6)
        assert agent.select_top(x, 3).tolist() == [2, 1, 0]
        assert agent.select_top(x, 1, available=[0, 1]).tolist() == [1]


@pytest.mark.parametrize("available", [[], [3], [-1], [1.7], [True, False, True], "a"])
def test_a_bad_offer_changes_nothing(available):
    frame, errors = pd.DataFrame(OPTIONS, columns=list("abc")), (ValueError, TypeError)
    for agent, x in [(fb.LinearTS(3), frame), (fb.PerArm(fb.LinearTS(3), 3), frame[:1])]:
        for call in (agent.select, agent.decide, agent.probabilities):
            refused(agent, partial(call, x, available), errors, "available")
        refused(agent, partial(agent.select_top, x, 3, [0, 1]), ValueError, "at most 2")


@pytest.mark.parametrize("kind", ["LinearTS", "LogisticTS", "Ensemble++", "particle gain"])
@pytest.mark.parametrize("x", [[1, -0.5, 0], [0.3, 2, 0]])
def test_the_arms_probabilities_are_those_of_independent_normals(kind, x):
    options = {"prior_variance": 2} | ({} if kind == "LogisticTS" else {"sigma": 1})
    agent, (rows, y) = fb.PerArm(KINDS[kind](3, **options), 4, seed=0), regression(30, 3)
    agent.update_many(np.arange(30) % 3, rows, y > 0)
    members = [agent.agent(arm) for arm in range(4)]
    covariances = [
        m.factor @ m.factor.T if hasattr(m, "factor") else m.covariance() for m in members
    ]
    expected = chances_of_normals(agent.mean @ x, np.sqrt(np.dot(covariances, x) @ x))
    assert_allclose(agent.probabilities(x), expected, atol=1e-7)
    arms, chances = zip(*(agent.decide(x) for _ in range(2000)), strict=True)
    assert_allclose(chances, np.take(expected, arms), atol=1e-7)
    assert_frequencies(np.bincount(arms), expected)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("x", [[1, -0.5, 0], [0.3, 2, -4], [0, 0, 0]])
def test_probabilities_match_choices_while_scales_are_learned(kind, x):
    agent, (rows, y) = fb.PerArm(KINDS[kind](3), 4, seed=0), regression(30, 3)
    agent.update_many(np.arange(30) % 3, rows * [1, 1, 0], y > 0)
    chances = agent.probabilities(x, draws=200_000)
    assert_frequencies(np.bincount(agent.select_many([x] * 5000), minlength=4), chances)


@pytest.mark.parametrize("min_share", [0, 0.02])
def test_sampled_probabilities_give_unbiased_weights_even_to_rare_choices(min_share):
    agent = fb.LinearTS(3, 1, 1, prior_mean=[2.5, 0, 0], min_share=min_share, seed=0)
    law = np.array(chances_of_normals(np.array([2.5, 0, 0]), np.ones(3)))  # 3% is under 1 / 16
    rows, chances = np.transpose([agent.decide(OPTIONS, draws=16) for _ in range(40_000)])
    assert_frequencies(np.bincount(rows.astype(int)), min_share + (1 - 3 * min_share) * law)
    assert min_share <= chances.min() > 0
    for row in range(3):
        assert_mean((rows == row) / chances, 1)


@pytest.mark.kernels
@pytest.mark.parametrize(
    "kind", ["LinearTS", "LogisticTS", "Ensemble++", "particle gain", "cube index"]
)
@pytest.mark.parametrize(("dim", "n"), [(3, 70), (19, 7)])
def test_tallied_probabilities_match_choices(kind, dim, n):
    agent, (rows, y) = KINDS[kind](dim, seed=0), regression(n + 20, dim)
    agent.update_many(rows[n:] * (np.arange(dim) > 0), y[n:] > 0)  # the first has no unit yet
    offer = np.vstack([rows[:n], rows[:3]]) * [50, *[1] * (dim - 1)]
    chances = agent.probabilities(offer, draws=200_000)
    choices = [agent.select(offer) for _ in range(8000)]
    assert_frequencies(np.bincount(choices, minlength=n + 3), chances + 1e-6)
    assert_allclose(chances[:3], chances[n:], atol=0.006)


@pytest.mark.parametrize("unit", [1, 1e-90])
def test_the_chances_of_two_contenders_are_exact(unit):
    agent = fb.LinearTS(3, 1, 1, prior_mean=[2.5, 0, -20], seed=0)
    upset = stats.norm.sf(2.5 / np.sqrt(2))
    assert_allclose(agent.probabilities(unit * OPTIONS), [1 - upset, upset, 0], rtol=1e-12)
    found = dict(agent.decide(unit * OPTIONS) for _ in range(300))
    assert found == pytest.approx({0: 1 - upset, 1: upset})


def test_scores_whose_squares_vanish_still_get_their_chances():
    agent = fb.LinearTS(2, 1, 1, prior_mean=[1, 0], seed=0)
    wins = np.rint(20_000 * agent.probabilities(1e-200 * np.eye(2)))
    assert_frequencies(wins, stats.norm.cdf([0.5**0.5, -(0.5**0.5)]))


@pytest.mark.parametrize("k", [0, 1, 7, 200])
def test_a_slate_is_in_order_and_breaks_ties_evenly(k):
    scores = np.random.default_rng(0).integers(20, size=200)
    agent = fb.LinearGreedy(1, sigma=1, prior_variance=1, prior_mean=[1], seed=0)
    slates = np.array([agent.select_top(scores[:, None], k) for _ in range(500)])
    assert (scores[slates] == np.sort(scores)[::-1][:k]).all()
    assert all(len(set(slate)) == k for slate in slates)
    for column in slates.T[-1:]:
        tied = scores == scores[column[0]]
        assert_frequencies(np.bincount(column, minlength=200)[tied], np.ones(tied.sum()))


def test_rules_that_draw_no_weights_give_exact_probabilities():
    for agent, x in taught(partial(fb.LinearGreedy, epsilon=0.3), [0.2, 0.4, 0.9]):
        found = dict(agent.decide(x) for _ in range(200))
        assert found == pytest.approx({0: 0.1, 1: 0.1, 2: 0.8})


@pytest.mark.parametrize("kind", KINDS)
def test_every_option_keeps_its_minimum_share(kind):
    for agent, x in taught(KINDS[kind], [0.9, 0.1, 0.1], 3000, min_share=0.1):
        assert_allclose(agent.probabilities(x), [0.8, 0.1, 0.1])
        assert_frequencies(np.bincount([agent.select(x) for _ in range(3000)]), [8, 1, 1])
        assert dict(agent.decide(x) for _ in range(99)) == pytest.approx({0: 0.8, 1: 0.1, 2: 0.1})


def test_a_share_that_cannot_be_met_is_refused():
    inner = fb.LinearTS(3, min_share=0.4)
    refused(inner, partial(inner.select, OPTIONS), ValueError, "min_share")
    refused(inner, inner.direction, ValueError, "sphere")
    assert inner.select(OPTIONS, [0, 2]) in (0, 2)
    agent = fb.PerArm(inner, 2)
    refused(agent, partial(agent.add_arm, 2), ValueError, "min_share")
    with pytest.raises(ValueError, match="min_share"):
        fb.PerArm(fb.LinearTS(3), 3, min_share=0.4)


def pair_counts(agent, x):
    pairs = np.array([agent.select_top(x, 2) for _ in range(6000)])
    return np.bincount(3 * pairs[:, 0] + pairs[:, 1], minlength=9)


def test_a_thompson_slate_is_the_top_of_one_draw():
    make = partial(fb.LinearTS, sigma=1, prior_variance=1)
    (alone, _), _ = cases = taught(make, [0.2, 0.4, 0.9], 6)
    order = np.random.default_rng(0).normal(alone.mean, 3**-0.5, (10**6, 3)).argsort()
    for agent, x in cases:
        assert_frequencies(
            pair_counts(agent, x), np.bincount(3 * order[:, 2] + order[:, 1], None, 9)
        )


def test_a_softmax_slate_draws_without_replacement():
    make = partial(fb.LinearGreedy, epsilon=0.3, temperature=0.3)
    for agent, x in taught(make, [0.2, 0.4, 0.9]):
        first = special.softmax(agent.predict(x).ravel() / 0.3)
        second = 0.8 * np.outer(1 / (1 - first), first) + 0.3 / 3  # Only the last slot explores.
        pairs = first[:, None] * second * (1 - np.eye(3))
        assert_frequencies(pair_counts(agent, x), pairs.ravel())


def test_sparse_offers_are_decided_as_dense_ones():
    agent, (rows, y) = fb.EnsemblePlusPlus(6, gain="particles", seed=0), regression(9, 6)
    agent.update_many(rows, y)
    twin, offer = copy.copy(agent), sparse.coo_array(rows)
    for call, available in itertools.product(["select", "decide"], [None, [7, 1, 4]] * 10):
        assert_allclose(
            getattr(agent, call)(offer, available), getattr(twin, call)(rows, available)
        )
    assert_array_equal(agent.select_top(offer, 4), twin.select_top(rows, 4))


def test_arms_made_from_one_unseeded_agent_differ():
    inner = fb.LinearTS(3)
    first, second = (fb.PerArm(inner, 5).select_many(np.ones((50, 3))) for _ in range(2))
    assert (first != second).any()
    inner.reseed(1)
    assert_array_equal(*(fb.PerArm(inner, 5).select_many(np.ones((50, 3))) for _ in range(2)))
