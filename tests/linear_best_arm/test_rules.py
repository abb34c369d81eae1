"""The fit and the sampling rules, against plain NumPy readings of their definitions."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import special, stats

import fastbandit as fb
from fastbandit.reproduce._linear_best_arm import hard
from tests.linear_best_arm.support import ADAPTIVE, costs, distances, feed, fit, greedy, scattered
from tests.stats import assert_frequencies
from tests.support import edited

pytestmark = pytest.mark.kernels


@given(st.integers(0, 999), st.integers(1, 11), st.sampled_from([0, 2.0]), st.sampled_from([1, -1]))
def test_the_fit_and_the_statistic(seed, dim, ridge, sign):
    features, theta = scattered(13, dim, seed)
    direction = "maximize" if sign > 0 else "minimize"
    agent = fb.LinGapE(features, 0.1, 3, 0.2, None, ridge=ridge, direction=direction)
    rng = np.random.default_rng(seed)
    for size in [1, 2, 1, 30, 1, 3, 1, 1]:
        arms = np.r_[rng.integers(13, size=size), np.arange(13 * (size == 30))]
        agent.update_many(arms, features[arms] @ theta + rng.normal(size=len(arms)))
    means, covariance = fit(features, agent.counts, agent.means, ridge)
    assert_allclose(agent.estimates, means, atol=1e-9)
    assert_allclose(agent._fitted()[1], 3 * np.sqrt(np.diag(covariance)))
    assert agent.recommend() == np.argmax(sign * means)
    expected = costs(sign * means, 9 * covariance, agent.recommend(), 0.2)
    assert agent._progress()[1] == pytest.approx(expected.min())


@pytest.mark.parametrize("unit", [1e-30, 1e-6, 1e6, 1e30])
def test_a_ridge_far_from_the_features_scale(unit):
    features, counts, means = unit * scattered(5, 3)[0], np.arange(1, 6), np.arange(5.0)
    agent = feed(fb.LinGapE(features, stopping=None, ridge=1), counts, means)
    assert_allclose(agent.estimates, fit(features, counts, means, 1)[0])


def test_rounding_does_not_build_up():
    features, theta = hard(3, 0.01, 1)
    agent, world = (
        fb.LinearT3C(features, stopping=None, seed=0),
        fb.LinearBandit(features, theta, seed=0),
    )
    for _ in range(50_000):
        arm = agent.select()
        agent.update(arm, world.pull(arm))
    means, covariance = fit(features, agent.counts, agent.means)
    assert_allclose(agent.estimates, means, atol=1e-12)
    assert agent._progress()[1] == pytest.approx(costs(means, covariance, means.argmax()).min())


def test_arms_with_no_reward_are_fitted_once_the_others_fix_them():
    agent = fb.LinGame([[1, 0, 0], [0, 1, 0], [1, 1, 0], [0, 1, 1]])
    agent.update(0, 1e9)
    assert_allclose(agent.estimates, [1e9, np.nan, np.nan, np.nan])
    agent.update(1, 3)
    assert_allclose(agent.estimates, [1e9, 3, 1e9 + 3, np.nan], atol=1e-3, rtol=0)
    assert "and 1 more have no rewards" in str(agent.summary())


def test_lingape_counts_pending_pulls():
    features, theta = scattered(8, 3)
    counts = np.arange(1.0, 9)
    agent = feed(fb.LinGapE(features, 0.1, stopping=None), counts.astype(int), features @ theta / 9)
    means, width = agent.estimates, np.sqrt(2 * np.log((1 + np.log(36)) / 0.1))
    for arm in agent.select_many(200):
        _, covariance = fit(features, counts, means)
        hopes = means + width * np.sqrt(distances(covariance, means.argmax()))
        hopes[means.argmax()] = -np.inf
        assert arm == greedy(covariance, means.argmax(), hopes.argmax())
        counts[arm] += 1


class AdaHedge:
    def __init__(self, size):
        self.totals, self.slack = np.zeros(size), 0.01

    def weights(self):
        return special.softmax(np.log(len(self.totals)) / self.slack * self.totals)

    def feed(self, gains):
        rate, weights = np.log(len(gains)) / self.slack, self.weights()
        weights[weights < np.exp(-100) * weights.max()] = 0
        self.slack += max(special.logsumexp(rate * gains, b=weights) / rate - weights @ gains, 0)
        self.totals += gains


@pytest.mark.parametrize("joint", [False, True])
@pytest.mark.parametrize("ridge", [0, 1])
def test_the_games_follow_their_definitions(joint, ridge):
    features, theta = scattered(4, 2, 1)
    world, n = fb.LinearBandit(features, theta / 4, seed=0), 4
    agent = (fb.LinGameC if joint else fb.LinGame)(features, stopping=None, ridge=ridge, seed=0)
    feed(agent, [3, 5, 7, 9], world.means)
    learners = [AdaHedge(n * n)] * n if joint else [AdaHedge(n) for _ in range(n)]
    excess = np.zeros((n if joint else 1, n))
    if joint:  # the first pairs tie, and the agent's draw among one arm's answers is not seen
        excess[:] = np.random.default_rng(0).uniform(0, 1e-3, (n, n))
        agent = edited(agent, "rule.excess", ..., excess)
    for _ in range(300):
        means, covariance = fit(features, agent.counts, agent.means, ridge)
        leader, level = means.argmax(), np.log(agent.counts.sum())
        weights = learners[leader].weights().reshape(-1, n)
        excess -= weights
        arm = agent.select()
        assert excess[:, arm].min() <= excess.min() + 1e-5
        excess[excess[:, arm].argmin(), arm] += 1
        assert joint or -np.log(n) <= excess.min() <= excess.max() <= 1

        row = leader if joint else 0
        _, trial = fit(features, weights[row] / weights[row].sum() + 1e-10 / n, means)
        rival = costs(means, trial, leader).argmin()
        moves = np.zeros_like(weights)
        moves[row] = (trial[leader] - trial[rival]) / distances(trial, leader)[rival]
        reach = np.abs(moves) * (means[leader] - means[rival])
        reach += np.sqrt(2 * level * np.diag(covariance))
        learners[leader].feed(np.minimum(reach**2 / 2, level).ravel())
        agent.update(arm, world.pull(arm))


def top_two_law(cls, features, counts, means, epsilon, beta, draws=400_000):
    means, covariance = fit(features, counts, means)
    rng, n = np.random.default_rng(0), len(means)
    sample = rng.multivariate_normal(means, covariance, draws, method="eigh", check_valid="ignore")
    winners, law = sample.argmax(axis=1), np.zeros(n)
    leads = np.bincount(winners, minlength=n) / draws
    for leader in np.flatnonzero(leads):
        if cls is fb.LinearT3C:
            cost = costs(means, covariance, leader, epsilon)
            rivals = 1.0 * (cost == cost.min())
        else:
            upsets = sample.max(axis=1) > sample[:, leader] + epsilon
            rivals = np.bincount(winners[upsets], minlength=n)
        for rival in np.flatnonzero(rivals):
            chance = leads[leader] * rivals[rival] / rivals.sum()
            if beta is None:
                law[greedy(covariance, leader, rival)] += chance
            else:
                law[[leader, rival]] += chance * np.array([beta, 1 - beta])
    return leads, law


@pytest.mark.parametrize("cls", [fb.LinearT3C, fb.LinearTTTS])
@pytest.mark.parametrize("beta", [None, 0.3])
@pytest.mark.parametrize(("pulls", "epsilon"), [(1, 0), (6, 0), (3, 0.2)])
def test_the_top_two_laws(cls, beta, pulls, epsilon):
    features = scattered(6, 3, 4)[0]
    counts, means = pulls * np.array([3, 1, 4, 1, 5, 2]), features @ [0.2, 0.1, -0.3]
    agent = cls(features, 0.1, 1, epsilon, None, greedy=beta is None, beta=beta, seed=0)
    feed(agent, counts, means)
    leads, law = top_two_law(cls, features, counts, means, epsilon, beta)
    assert_frequencies(np.rint(agent.probability_best() * 10_000), leads + 1e-6)
    assert_frequencies(np.rint(agent.probabilities() * 10_000), law + 1e-6)


@pytest.mark.parametrize("cls", [fb.LinearT3C, fb.LinearTTTS])
def test_chances_are_exact_between_two_contenders(cls):
    counts, means = [40, 10, 10], [0.3, 0, -50]
    plain = feed(cls(np.eye(3), stopping=None, greedy=False, beta=0.3, seed=0), counts, means)
    lead = stats.norm.cdf(0.3 / np.sqrt(1 / 40 + 1 / 10))
    assert_allclose(plain.probability_best(), [lead, 1 - lead, 0], rtol=1e-9)
    first = 0.3 * lead + 0.7 * (1 - lead)
    assert_allclose(plain.probabilities(), [first, 1 - first, 0], rtol=1e-9)
    even = feed(cls(np.eye(3), stopping=None, seed=0), [10] * 3, means)
    assert_allclose(even.probabilities(), [0.5, 0.5, 0], rtol=1e-12)
    assert feed(cls(np.eye(3), seed=0), counts, means).decide() == (1, pytest.approx(1, 1e-12))


@pytest.mark.parametrize("cls", [fb.LinearT3C, fb.LinearTTTS])
@pytest.mark.parametrize("available", [None, range(0, 60, 2)])
def test_tallied_chances_match_choices_among_many_close_arms(cls, available):
    features = scattered(60, 12)[0]
    features[2] = features[0]
    agent = cls(features, stopping=None, greedy=available is None, seed=0)
    feed(agent, [1] * 60, features[:, 0] / 9)
    tallies = [agent.reseed(seed) or agent.probabilities(available) for seed in range(12)]
    assert_allclose(np.sum(tallies, axis=1), 1)
    if available is None:  # a greedy choice is pending, and changes the next
        counts = fb.simulate(agent, fb.GaussianBandit(np.zeros(60)), 1, 5000, 0).counts.sum(axis=0)
    else:
        counts = np.bincount([agent.select(available) for _ in range(5000)], minlength=60)
    assert_frequencies(counts, np.mean(tallies, axis=0) + 1e-5)


@pytest.mark.parametrize("start", [3, 30, 3000])
def test_the_challenger_keeps_its_law_far_into_the_tail(start):
    # The leader is the origin, so the two rivals are independent and hardly ever both beat it.
    starts = np.array([start, start + 1 / start])
    agent = fb.LinearTTTS([[0, 0], [1, 0], [0, 1]], stopping=None, greedy=False, beta=1e-9, seed=0)
    feed(agent, [1, 1, 1], [0, *-starts])
    rivals = special.softmax(stats.norm.logsf(starts))
    assert_frequencies(np.bincount(agent.select_many(20_000))[1:], rivals)


def test_the_challenger_is_found_even_where_rounding_hides_it():
    agent = fb.LinearTTTS([[1], [2], [3], [0.7]], sigma=1e-100, stopping=None, greedy=False, seed=0)
    feed(agent, [1] * 4, [1e99, 2e99, 3e99, 0.7e99])
    assert (agent.select_many(400) == 2).mean() == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize("cls", ADAPTIVE)
def test_a_batch_is_spread_over_rivals_that_are_alike(cls):
    agent = feed(cls(np.eye(5), stopping=None, seed=0), [50] * 5, [0.3, 0, 0, 0, 0])
    counts = np.bincount(agent.select_many(1000), minlength=5)
    assert counts.min() > 100
    assert counts.argmax() == 0


def test_a_fixed_design_tracks_its_weights_and_makes_up_for_other_data():
    agent = feed(fb.FixedDesign(np.eye(3), weights=[5, 3, 2]), [1, 200, 1], [0, 0, 0])
    assert_allclose(agent.counts + np.bincount(agent.select_many(798)), [500, 300, 200], atol=1)


@pytest.mark.parametrize("cls", [fb.LinearT3C, fb.LinearTTTS, fb.LinGapE])
def test_an_arm_on_offer_informs_on_a_pair_that_is_not(cls):
    features = [[1, 0, 0], [0, 1, 0], [0.995, 0.1, 0], [0, 0, 1]]
    agent = feed(cls(features, seed=0), [100] * 4, [2, 0, 1.99, 0])
    assert {agent.select([1, 3]) for _ in range(20)} == {1}
