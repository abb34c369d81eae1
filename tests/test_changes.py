"""Arms that come and go, totals, merging and slates, for every finite-arm agent."""

import copy
import inspect
import pickle
import tempfile
import threading

import numpy as np
import pandas as pd
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax

import fastbandit as fb
from tests.regret.reference import posterior, taught
from tests.stats import assert_frequencies
from tests.support import refused, restless_threads

REGRET = [getattr(fb, name) for name in fb.regret.__all__]
SEARCHES = [fb.T3C, fb.TTTS, fb.BestChallenger, fb.TrackAndStop, fb.UGapE, fb.RoundRobin]
SETUPS = [(cls, {}) for cls in REGRET] + [(cls, {"stopping": None}) for cls in SEARCHES]
SETUPS += [(fb.ThompsonSampling, {"model": model}) for model in (fb.Gaussian(), fb.Poisson())]
FORGETFUL = [(fb.UCB, {"window": 40}), (fb.ThompsonSampling, {"discount": 0.9})]
RNG = np.random.default_rng(0)
ROWS = pd.DataFrame({"arm": RNG.choice(list("abcd"), 200), "reward": RNG.beta(1, 2, 200)})


def name(setup):
    return f"{setup[0].__name__}{setup[1] or ''}"


def fed(setup, arms, rows):
    agent = setup[0](list(arms), **setup[1], seed=0)
    agent.update_many(rows["arm"], rows["reward"])
    return agent


def assert_same_belief(agent, expected):
    assert agent.arms == expected.arms
    assert_array_equal(agent.counts, expected.counts)
    assert_allclose(agent.means, expected.means, rtol=1e-12)
    assert_allclose(agent.probabilities(), expected.probabilities(), atol=1e-3)


ADDITIVE = [setup for setup in SETUPS if setup[0] not in (fb.EXP3, fb.GradientBandit)]


@pytest.mark.parametrize("setup", ADDITIVE, ids=name)
def test_other_arms_keep_what_they_learned(setup):
    agent = fed(setup, "abcd", ROWS)
    agent.select_many(0)
    agent.remove_arm("b")
    agent.add_arm("e")
    late = pd.DataFrame({"arm": ["e"] * 5, "reward": [0.1, 0.2, 0.5, 0.4, 0.3]})
    agent.update_many(late["arm"], late["reward"])
    assert_same_belief(agent, fed(setup, "acde", pd.concat([ROWS[ROWS["arm"] != "b"], late])))


@pytest.mark.parametrize("setup", FORGETFUL, ids=name)
def test_forgetting_goes_on_across_a_change(setup):
    agent = fed(setup, "abcd", ROWS[:150])
    agent.add_arm("e")
    agent.add_arm("f")
    agent.remove_arm("e")
    agent.update_many(ROWS["arm"][150:170], ROWS["reward"][150:170])
    assert_same_belief(agent, fed(setup, "abcdf", ROWS[:170]))


@pytest.mark.parametrize("options", [{}, {"discount": 0.999}, {"window": 600}], ids=str)
def test_an_arm_with_equal_rewards_keeps_its_borrowed_noise(options):
    data = [[0] * 10, np.arange(500) % 50 == 0, [0] * 4]
    agent = taught(fb.ThompsonSampling, fb.Gaussian(), data, **options)
    before = agent.probabilities([0, 1])[:2]
    agent.remove_arm(2)
    assert_allclose(agent.probabilities(), before, atol=1e-7)


def test_exp3_keeps_its_weights():
    agent = fed((fb.EXP3, {}), "abcd", ROWS)
    weights = agent.probabilities() - 0.1 / 4
    agent.add_arm("e")
    weights = np.r_[weights, weights.max()]
    assert_allclose(agent.probabilities(), 0.1 / 5 + 0.9 * weights / weights.sum())


def test_counted_arms_keep_their_numbers():
    agent = fb.Greedy(3)
    agent.update_many([0, 1, 2], [0.1, 0.2, 0.9])
    agent.remove_arm(0)
    assert (agent.arms, agent.select()) == ([1, 2], 2)
    agent.add_arm(np.int64(3))
    assert (agent.arms, agent.select()) == ([1, 2, 3], 3)


def test_priors_follow_their_arms():
    agent = fb.ThompsonSampling(["a", "b", "c"], fb.Bernoulli([1, 2, 3], 4))
    agent.remove_arm("a")
    refused(agent, lambda: agent.add_arm("d"), ValueError, "new arm's prior")
    refused(agent, lambda: agent.add_arm("d", fb.Gaussian()), ValueError, "only in its prior")
    refused(agent, lambda: agent.add_arm("d", 0.5), TypeError, "reward model, got 0.5")
    agent.add_arm("d", fb.Bernoulli(7, 8))
    assert agent.model == fb.Bernoulli([2, 3, 7], [4, 4, 8])


@pytest.mark.parametrize("arms", [3, ["a", "b", "c"]])
@pytest.mark.parametrize("per_arm", [False, True])
def test_many_changes_at_once_do_what_one_by_one_does(arms, per_arm):
    prior = [] if per_arm else [fb.Bernoulli(7, 8)]
    start = fb.ThompsonSampling(arms, fb.Bernoulli([1, 2, 3], 4), seed=0)
    start = fb.PerArm(fb.LinearTS(1, seed=0), arms) if per_arm else start
    start.update_many(start.arms, *[[[1], [2], [3]]] * per_arm, [0.1, 0.5, 0.9])
    slow, quick, gone = copy.copy(start), copy.copy(start), [4, start.arms[0]]
    for label in (3, 4, 5):
        slow.add_arm(label, *prior)
    for label in gone:
        slow.remove_arm(label)
    quick.add_arms(np.arange(3, 6), *prior)
    quick.remove_arms(gone)
    assert quick.arms == slow.arms == [*start.arms[1:], 3, 5]
    assert_allclose(quick.probabilities(*[[1]] * per_arm), slow.probabilities(*[[1]] * per_arm))
    refused(quick, lambda: quick.add_arms([6, 3], *prior), ValueError, "duplicate")
    refused(quick, lambda: quick.add_arms("xy", *prior), TypeError, "sequence")
    refused(quick, lambda: quick.remove_arms([3, 4]), ValueError, "not a label")
    refused(quick, lambda: quick.remove_arms(quick.arms), ValueError, "last arm")


def test_bad_changes_are_refused():
    agent = fb.ThompsonSampling(["a", "b"], min_share=0.4)
    refused(agent, lambda: agent.add_arm("a"), ValueError, "duplicate")
    refused(agent, lambda: agent.add_arm("c"), ValueError, "min_share")
    refused(agent, lambda: agent.remove_arm("A"), ValueError, "did you mean")
    agent.remove_arm("a")
    refused(agent, lambda: agent.remove_arm("b"), ValueError, "last arm")

    class Meddler:
        def __float__(self):
            agent.add_arm("z")

    refused(agent, lambda: agent.update_many(["b"], [Meddler()]), RuntimeError, "its own calls")


@pytest.mark.parametrize("cls", SEARCHES)
def test_a_search_with_data_keeps_its_arms(cls):
    agent = cls(["a", "b"])
    agent.add_arm("c")
    agent.update("c", 1)
    refused(agent, lambda: agent.add_arm("d"), ValueError, "delta")
    refused(agent, lambda: agent.remove_arm("a"), ValueError, "delta")


@pytest.mark.parametrize("setup", ADDITIVE, ids=name)
def test_totals_and_merges_teach_what_rows_do(setup):
    whole = fed(setup, "abcd", ROWS)
    agent = fed(setup, "abcd", ROWS[:30])
    totals = ROWS[30:].groupby("arm")["reward"].agg(["count", "sum", "var"])[::-1]
    agent.update_totals(totals.index, totals["count"], totals["sum"], totals["var"])
    assert_same_belief(agent, whole)

    start = fed(setup, "abcd", ROWS[:30])
    agent, worker = copy.copy(start), copy.copy(start)
    worker.update_many(ROWS["arm"][30:90], ROWS["reward"][30:90])
    agent.merge(worker, since=start)
    agent.merge(fed(setup, "dcba", ROWS[90:]))
    assert_same_belief(agent, whole)


def test_a_merge_of_rewards_at_the_edge_of_the_range_survives_rounding():
    worker = fb.ThompsonSampling(1, fb.Bounded(0, 99.9))
    worker.update_totals([0], [10**7], [123456789.1])
    agent = copy.copy(worker)
    for _ in range(20):
        start = copy.copy(worker)
        worker.update(0, 99.9)
        agent.merge(worker, since=start)
    assert_same_belief(agent, worker)


@pytest.mark.parametrize("value", [0.0, 0.1, 1000.0])
@pytest.mark.parametrize("earlier", [10, 300, 5000, 100_000])
def test_rounding_in_a_merge_gives_equal_rewards_no_spread(earlier, value):
    rng = np.random.default_rng(earlier)
    worker, merged, told = (fb.ThompsonSampling(12, fb.Gaussian()) for _ in range(3))
    worker.update_many(np.arange(12 * earlier) % 12, rng.exponential(3, 12 * earlier))
    start, varied = copy.copy(worker), value + rng.normal(size=20)
    worker.update_many(np.repeat(range(12), 20), np.r_[varied, [value] * 220])
    merged.merge(worker, since=start)
    totals, variances = [varied.sum()] + [20 * value] * 11, [varied.var(ddof=1)] + [0] * 11
    told.update_totals(range(12), [20] * 12, totals, variances)
    np.testing.assert_allclose(merged.probabilities(), told.probabilities(), atol=1e-6)


def test_a_worker_may_change_its_arms_before_a_merge():
    setup = fb.ThompsonSampling, {"model": fb.Gaussian()}
    start = fed(setup, "abc", ROWS[:50].query("arm != 'd'"))
    agent, worker, late = copy.copy(start), copy.copy(start), ROWS[50:].query("arm != 'a'")
    worker.remove_arm("a")
    for each in (agent, worker):
        each.add_arm("d")
    worker.update_many(late["arm"], late["reward"])
    agent.merge(worker, since=start)
    assert_same_belief(agent, fed(setup, "abcd", pd.concat([ROWS[:50].query("arm != 'd'"), late])))


def test_totals_listed_in_another_order_are_matched_by_label():
    agent, totals = fb.UCB(list("dcba")), ROWS.groupby("arm")["reward"].agg(["count", "sum"])
    agent.update_totals(agent.arms, totals["count"], totals["sum"])
    assert_same_belief(agent, fed((fb.UCB, {}), "dcba", ROWS))


def test_bad_merges_are_refused():
    agent, coins = fb.UCB(2), taught(fb.UCB, fb.Bernoulli(), [[1], [0]])
    tallies = taught(fb.UCB, fb.Poisson(), [[0, 0, 0, 3], [0]])  # whose means are below 1
    refused(agent, lambda: agent.merge(tallies), ValueError, r"only in \[0, 1\]")
    refused(agent, lambda: agent.merge(fb.UCB(2), since=coins), ValueError, "earlier state")
    refused(agent, lambda: agent.merge(fb.UCB(["a"])), TypeError, "the other's arms")
    refused(agent, lambda: agent.merge(agent), ValueError, "itself")


def test_a_search_can_stop_on_totals():
    agent = fb.T3C(["a", "b"])
    agent.update_totals(["a", "b"], [1000, 1000], [100, 120])
    assert not agent.done
    agent.update_totals(["a", "b"], [9000, 9000], [900, 1200])
    assert (agent.done, agent.recommend()) == (True, "b")


@pytest.mark.parametrize(
    ("agent", "arguments", "match"),
    [
        (fb.UCB(2), ([0, 1], [5, 5], [2, 6]), "row 1"),
        (fb.UCB(2), ([0, 1], [5, 0], [2, 1]), "row 1"),
        (fb.UCB(2), ([0, 1], [5, 2.5], [2, 1]), "whole number"),
        (fb.UCB(2), ([0, 1], [5], [2, 1]), "2 arms but 1 counts"),
        (fb.UCB(2), ([0], [5], [2], [-1]), "variances"),
        (fb.T3C(2, fb.Bounded(0, 10, clip=True)), ([0], [50], [100], [900]), "too large"),
        (fb.UCB(2, fb.Gaussian()), ([0], [5], [2]), "variances"),
        (fb.UCB(2, window=9), ([0], [5], [2]), "in order"),
        (fb.EXP3(2), ([0], [5], [2]), "probability"),
        (fb.T3C(2, fb.Gaussian()), ([0], [5], [2], [1]), "each reward"),
        (fb.SequentialHalving(2, 10), ([0], [5], [2], [1]), "totals"),
    ],
)
def test_bad_totals_are_refused(agent, arguments, match):
    refused(agent, lambda: agent.update_totals(*arguments), (ValueError, TypeError), match)


def pair_counts(agent, n):
    pairs = np.array([agent.select_top(2) for _ in range(n)])
    return np.bincount(3 * pairs[:, 0] + pairs[:, 1], minlength=9)


def test_a_thompson_slate_is_the_top_of_one_draw():
    data = [[1, 1, 0], [1, 0, 0, 1, 0], [0]]
    draws = [posterior(fb.Bernoulli(), x).rvs(10**6, RNG) for x in data]
    order = np.argsort(draws, axis=0)
    expected = np.bincount(3 * order[2] + order[1], minlength=9)
    agent = taught(fb.ThompsonSampling, fb.Bernoulli(), data)
    assert_frequencies(pair_counts(agent, 10_000), expected)


def test_other_slates():
    data = [[0.2], [0.9], [0.4]]
    greedy = taught(fb.Greedy, fb.Bernoulli(), data)
    assert greedy.select_top(3).tolist() == [1, 2, 0]
    assert greedy.select_top(1, available=[0, 2]).tolist() == [2]
    refused(greedy, lambda: greedy.select_top(4), ValueError, "at most 3")
    first = softmax(np.ravel(data) / 0.5)
    expected = np.outer(first / (1 - first), first) * (1 - np.eye(3))
    agent = taught(fb.Softmax, fb.Bernoulli(), data, temperature=0.5)
    assert_frequencies(pair_counts(agent, 10_000), expected.ravel())
    assert_frequencies(pair_counts(fb.UCB(3, seed=0), 3000), 1 - np.eye(3).ravel())


@pytest.mark.parametrize(
    "cls", [cls for cls in REGRET + SEARCHES if "min_share" in inspect.signature(cls).parameters]
)
def test_every_arm_keeps_its_minimum_share(cls):
    data = [np.arange(1000) < wins for wins in (900, 880, 100)]
    agent = taught(cls, fb.Bernoulli(), data, min_share=0.1)
    assert agent.probabilities().min() >= 0.1 - 1e-12
    assert np.bincount(agent.select_many(10_000)).min() > 1000 - 4 * 30


@pytest.mark.parametrize("setup", [*SETUPS[::3], *FORGETFUL], ids=name)
def test_threads_lose_nothing_while_arms_change(setup):
    agent, ended = setup[0](["a", "b"], **setup[1]), threading.Event()
    failures = []

    def repeat(*calls, times=None):
        try:
            for _ in range(times) if times else iter(ended.is_set, True):
                for call in calls:
                    call()
        except Exception as error:
            failures.append(error)

    steps = agent.select, lambda: agent.update("b", 1), lambda: agent.update_many(["a"], [0])
    reads = agent.decide, agent.summary, lambda: pickle.dumps(agent), lambda: agent.select(["b"])
    edits = lambda: agent.add_arm("c"), lambda: agent.remove_arm("c")
    writers = [threading.Thread(target=repeat, args=steps, kwargs={"times": 400}) for _ in range(2)]
    others = [threading.Thread(target=repeat, args=calls) for calls in (reads, edits)]
    with restless_threads():
        for thread in others + writers:
            thread.start()
        for thread in writers:
            thread.join()
        ended.set()
        for thread in others:
            thread.join()
    assert not failures
    assert agent.counts.tolist() == [800, 800]


class Service(RuleBasedStateMachine):
    """An agent beside a plain dict of each arm's rewards."""

    labels = st.sampled_from(["a", "b", "c", 0, 1, 7, None, ("x", 2.5)])
    rewards = st.floats(0, 1)

    @initialize(setup=st.sampled_from(SETUPS), arms=st.sampled_from([2, ["a", "b", "c"]]))
    def start(self, setup, arms):
        self.agent = setup[0](arms, **setup[1], seed=0)
        self.plain = {arm: [] for arm in self.agent.arms}

    def some(self, data):
        return data.draw(st.lists(st.sampled_from(list(self.plain)), min_size=1, max_size=6))

    @rule(data=st.data())
    def select(self, data):
        available = self.some(data)
        assert self.agent.select() in self.plain
        arm, probability = self.agent.decide(available)
        assert arm in available
        assert 0 < probability <= 1 + 1e-9

    @rule(label=labels, reward=rewards)
    def update(self, label, reward):
        if label in self.plain:
            self.agent.update(label, reward)
            self.plain[label].append(reward)
        else:
            refused(self.agent, lambda: self.agent.update(label, 1), (ValueError, TypeError), "arm")

    @rule(data=st.data(), reward=rewards, bad=st.sampled_from([0, np.nan, None, -np.inf, "1"]))
    def update_many(self, data, reward, bad):
        arms = self.some(data)
        rewards = [reward] * (len(arms) - 1) + [bad]
        if bad == 0:
            self.agent.update_many(arms, rewards)
            for arm, value in zip(arms, rewards, strict=True):
                self.plain[arm].append(value)
        else:
            errors = ValueError, TypeError
            refused(self.agent, lambda: self.agent.update_many(arms, rewards), errors, "row")

    @rule(label=labels)
    def add(self, label):
        if label in self.plain:
            refused(self.agent, lambda: self.agent.add_arm(label), ValueError, "duplicate")
        else:
            self.agent.add_arm(label)
            self.plain[label] = []

    @precondition(lambda self: len(self.plain) > 1)
    @rule(data=st.data())
    def remove(self, data):
        label = self.some(data)[0]
        self.agent.remove_arm(label)
        del self.plain[label]

    @rule()
    def restart(self):
        with tempfile.TemporaryDirectory() as folder:
            fb.save(self.agent, f"{folder}/agent")
            old, self.agent = self.agent, fb.load(f"{folder}/agent")
        assert list(old.select_many(20)) == list(self.agent.select_many(20))

    @invariant()
    def agrees(self):
        assert self.agent.arms == list(self.plain)
        assert self.agent.counts.tolist() == [len(x) for x in self.plain.values()]
        means = [np.mean(x) if x else np.nan for x in self.plain.values()]
        assert_allclose(self.agent.means, means, atol=1e-14)


TestService = Service.TestCase
TestService.settings = settings(max_examples=100, stateful_step_count=30)
