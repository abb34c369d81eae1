"""Arms that come and go, late rewards, threads and restarts, for every contextual agent."""

import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule
from numpy.testing import assert_allclose, assert_array_equal

import fastbandit as fb
from tests.linear.oracle import KINDS, posterior, regression
from tests.stats import assert_frequencies
from tests.support import refused, restless_threads

ERRORS = ValueError, TypeError
X, Y = regression(200, 3)
Y = (Y > 0) * 1.0
ARMS = np.array(list("abcd") * 50)
FRAME = pd.DataFrame(X, columns=list("uvw"))


@pytest.fixture(params=KINDS)
def make(request):
    return KINDS[request.param]


def test_other_arms_keep_what_they_learned(make):
    agent = fb.PerArm(make(3), list("abcd"), seed=0)
    agent.update_many(ARMS, FRAME, Y)
    kept = agent.predict(FRAME)[:, 1:]
    agent.remove_arm("a")
    agent.add_arm("e")
    assert (agent.arms, agent.counts.tolist()) == (list("bcde"), [50, 50, 50, 0])
    assert_array_equal(agent.predict(FRAME[list("wuv")]), np.c_[kept, make(3).predict(X)])
    assert_allclose(agent.agent("c").predict(FRAME[list("wuv")]), kept[:, 1])
    refused(agent, partial(agent.update, "a", X[0], 1), ValueError, "not a label")
    agent.reset(1)
    assert_array_equal(agent.mean, np.zeros((4, 3)))


@pytest.mark.parametrize("cls", [fb.LinearTS, fb.LinUCB])
@pytest.mark.parametrize("scale", [1e-6, 1e6])
def test_a_new_arm_is_like_one_that_was_never_pulled(cls, scale):
    grown, whole = (fb.PerArm(cls(3, seed=0), list(arms)) for arms in ("abcd", "abcde"))
    for agent in grown, whole:
        agent.update_many(ARMS, X, scale * Y)
    grown.add_arm("e")
    found, expected = (np.mean(agent.select_many(X) == "e") for agent in (grown, whole))
    assert 0.3 < expected / found < 1.3


def test_a_removed_arm_takes_the_scale_of_its_rewards_along():
    agent = fb.PerArm(fb.LinearTS(1, seed=0), 3)
    agent.update_many(
        np.arange(60) % 3, np.ones((60, 1)), np.tile([0.1, 0.9, 1e9], 20) * (1 + X[:60, 0] / 9)
    )
    agent.remove_arm(2)
    assert agent.probabilities([1])[1] > 0.99
    assert agent.agent(0).sigma < 1


def test_new_arms_have_particles_of_their_own():
    agent = fb.PerArm(fb.EnsemblePlusPlus(3, sigma=1, prior_variance=1, seed=0), 2)
    for label in range(2, 5):
        agent.remove_arm(label - 2)
        agent.add_arm(label)
        assert (agent.agent(label).factor != agent.agent(label - 1).factor).all()


def test_bad_changes_are_refused():
    agent = fb.PerArm(fb.LinearTS(1), ["a", "b"])
    refused(agent, partial(agent.add_arm, "a"), ValueError, "duplicate")
    refused(agent, partial(agent.remove_arm, "A"), ValueError, "did you mean")
    agent.remove_arm("a")
    refused(agent, partial(agent.remove_arm, "b"), ValueError, "last arm")

    class Meddler:
        def __float__(self):
            agent.add_arm("z")

    refused(agent, partial(agent.update_many, ["b"], [[Meddler()]], [1]), RuntimeError, "own calls")


def test_an_arm_that_moves_during_an_update_still_gets_its_reward():
    agent = fb.PerArm(fb.LinearTS(1), ["a", "b", "c"])

    class Meddler:
        def __float__(self):
            if "a" in agent.arms:
                agent.remove_arm("a")
            return 1.0

    agent.update("b", [Meddler()], 1)
    assert agent.counts.tolist() == [1, 0]


def test_the_summary():
    agent = fb.PerArm(fb.LinearGreedy(1, 0.3, sigma=1, prior_variance=1), list("abc"))
    agent.update_many(list("aab"), [[1]] * 3, [1, 2, -4])
    expected = {"arm": list("abc"), "pulls": [2, 1, 0], "mean": [1.5, -4, np.nan]}
    pd.testing.assert_frame_equal(pd.DataFrame(agent.summary()), pd.DataFrame(expected))
    expected |= {"prediction": [2.0, -4, 0], "probability": [0.8, 0.1, 0.1]}
    pd.testing.assert_frame_equal(pd.DataFrame(agent.summary([2])), pd.DataFrame(expected))


def test_rewards_that_arrive_in_the_order_3_1_2(make):
    """Each context has a feature to itself, so a weight shows which reward it was given."""
    rewards, contexts = [0.9, 0.1, 0.7], np.eye(3)
    given = {} if make is fb.LogisticTS else {"sigma": 1}
    alone, agent = (
        make(3, prior_variance=1, **given),
        fb.PerArm(make(3, prior_variance=1, **given), 4),
    )
    decisions = [(agent.decide(x), alone.decide([x, x])) for x in contexts]
    for i in (2, 0, 1):
        (arm, chance), (_, row_chance) = decisions[i]
        agent.update(arm, contexts[i], rewards[i], chance)
        alone.update(contexts[i], rewards[i], probability=row_chance)
    expected = np.zeros((4, 3))
    for i, ((arm, _), _) in enumerate(decisions):
        single = make(3, prior_variance=1, **given)
        single.update(contexts[i], rewards[i])
        expected[arm] += single.mean
    assert_allclose(agent.mean, expected, atol=1e-12)
    assert_allclose(alone.mean, expected.sum(axis=0), atol=1e-12)


@pytest.mark.parametrize("bad", [np.nan, np.inf, None])
def test_a_bad_row_is_named_and_no_row_is_taken(make, bad):
    alone, agent = make(3), fb.PerArm(make(3), ["A", "B"])
    for item, lead in [(alone, []), (agent, [list("ABA")])]:
        batch = partial(item.update_many, *lead, FRAME[:3])
        refused(item, partial(batch, [1, bad, 0]), ERRORS, "row 1 of rewards")
        refused(item, partial(batch, [1, 1, 0], [1, bad, 1]), ERRORS, "row 1 of probabilities")
        refused(item, partial(batch, [1, 1, 0], [1]), ValueError, "1 probabilities")
    refused(alone, partial(alone.update, X[0], 1, 0), ValueError, "probability")
    refused(agent, partial(agent.update, "A", X[0], 1, 1.5), ValueError, "probability")


def test_arms_are_labels_or_positions(make):
    counted, named = fb.PerArm(make(3), 3), fb.PerArm(make(3), pd.Index(["red", "green"]))
    for arm in (-1, 3, 1.7):
        refused(counted, partial(counted.update, arm, X[0], 1), ERRORS, "arm")
    refused(named, partial(named.update, "Red", X[0], 1), ValueError, "did you mean 'red'")
    numbered = fb.PerArm(make(3), np.array([10, 20, 30]))
    for reward in (0.3, True, np.float32(1)):
        numbered.update(20, X[0], reward)
    assert_allclose(numbered.means, [np.nan, 2.3 / 3, np.nan])
    assert numbered.select(X[0]) in (10, 20, 30)
    refused(numbered, partial(numbered.update, 1, X[0], 1), ValueError, "not a label")
    for arms, match in [(["a", "a"], "duplicate"), ("abc", "string")]:
        with pytest.raises(ERRORS, match=match):
            fb.PerArm(make(3), arms)


def test_contexts_are_checked_by_every_call(make):
    for item, narrow in [(make(3), make(1)), (fb.PerArm(make(3), 2), fb.PerArm(make(1), 2))]:
        item.select(FRAME[:1])
        for name, more in [("select", []), ("decide", []), ("select_top", [1]), ("predict", [])]:
            call = getattr(item, name)
            call((1, 2, 3), *more)
            refused(item, partial(call, [1, np.nan, 3], *more), ValueError, "nan")
            refused(item, partial(call, FRAME[:1].add_prefix("x"), *more), ValueError, "'xu'")
            refused(narrow, partial(getattr(narrow, name), (1, 2, 3), *more), ValueError, "shape")


def test_a_first_frame_with_an_absent_arm_teaches_what_arrays_do(make):
    framed, plain = (fb.PerArm(make(3), list("abcde"), seed=0) for _ in range(2))
    framed.update_many(pd.Series(ARMS[:99]), FRAME[:99], pd.Series(Y[:99]))
    framed.update_many(ARMS[99:], FRAME[99:][list("wuv")], Y[99:])
    plain.update_many(ARMS[:99], X[:99], Y[:99])
    plain.update_many(ARMS[99:], X[99:], Y[99:])
    assert_array_equal(framed.mean, plain.mean)
    assert_array_equal(framed.select_many(FRAME[list("vwu")]), plain.select_many(X))
    assert not framed.mean[4].any()


def test_fresh_arms_are_decided_evenly():
    agent = fb.PerArm(fb.LinearTS(3, seed=0), 2)
    agent.add_arm(2)
    arms, chances = zip(*(agent.decide([1, 2, 3]) for _ in range(1000)), strict=True)
    assert_frequencies(np.bincount(arms), [1, 1, 1])
    assert_allclose(chances, 1 / 3)


@pytest.mark.parametrize("value", [0, np.inf])
def test_an_impossible_prior_is_refused(make, value):
    with pytest.raises(ValueError, match="prior_variance"):
        make(3, prior_variance=value)


def test_huge_features_and_rewards(make):
    agent = fb.PerArm(make(2), 2, seed=0)
    level = 0.5 if make is fb.LogisticTS else 1e9
    rewards = level + (0.1 if level < 1 else 1) * X[:, 0]
    agent.update_many(np.arange(200) % 2, np.full((200, 2), 1e8), rewards)
    assert_allclose(
        agent.predict([1e8, 1e8])[0],
        rewards.reshape(-1, 2).mean(axis=0),
        atol=0.5 if level > 1 else 0.03,
    )
    assert (agent.agent(0).covariance().diagonal() > 0).all()
    assert 0 < agent.decide([1e8, 1e8])[1] <= 1


@pytest.mark.parametrize("options", [{}, {"sigma": 1, "prior_variance": 1}])
def test_threads_lose_nothing_while_arms_change(options):
    agent, ended = fb.PerArm(fb.LinearTS(3, **options), ["x", "a", "b"]), threading.Event()

    def write():
        for i in range(200):
            agent.select(X[i].tolist())
            agent.update("a", X[i].tolist(), Y[i])
            agent.update_many(["b"], X[i], Y[i : i + 1])

    def read():
        while not ended.is_set():
            agent.decide(X[0]), agent.summary(X[0]), agent.select_many(X), agent.select(X[0], ["b"])

    def edit():
        while not ended.is_set():
            agent.remove_arm("x")
            agent.add_arm("x")

    with restless_threads(), ThreadPoolExecutor(4) as pool:
        try:
            others = [pool.submit(read), pool.submit(edit)]
            for writer in [pool.submit(write) for _ in range(2)]:
                writer.result()
        finally:
            ended.set()
        for other in others:
            other.result()
    assert (agent.arms, agent.counts.tolist()) == (["a", "b", "x"], [400, 400, 0])
    expected = posterior(X, Y, 0.5**0.5, np.eye(3))[0]
    assert_allclose(agent.mean[:2], [expected] * 2, atol=1e-10 if options else 0.01)


class Service(RuleBasedStateMachine):
    """An agent beside a plain dict of each arm's rows."""

    labels = st.sampled_from(["a", "b", "c", 0, 1, 7, None, ("x", 2.5)])
    contexts = st.lists(st.integers(-8, 8).map(lambda n: n / 2), min_size=2, max_size=2)
    rewards = st.floats(0, 1)

    @initialize(
        kind=st.sampled_from(list(KINDS)),
        arms=st.sampled_from([2, list("abc")]),
        given=st.booleans(),
    )
    def start(self, kind, arms, given):
        self.exact = given and kind not in ("LogisticTS", "particle gain")
        options = {"sigma": 0.5, "prior_variance": 2} if self.exact else {}
        self.agent = fb.PerArm(KINDS[kind](2, **options), arms, seed=0)
        self.plain = {arm: [] for arm in self.agent.arms}

    def some(self, data):
        return data.draw(st.lists(st.sampled_from(list(self.plain)), min_size=1, max_size=6))

    @rule(data=st.data(), x=contexts)
    def select(self, data, x):
        available = self.some(data)
        assert self.agent.select(x) in self.plain
        arm, probability = self.agent.decide(x, available)
        assert arm in available
        assert 0 < probability <= 1
        assert set(self.agent.select_top(x, len(set(available)), available)) == set(available)

    @rule(label=labels, x=contexts, reward=rewards)
    def update(self, label, x, reward):
        if label in self.plain:
            self.agent.update(label, x, reward)
            self.plain[label].append([*x, reward])
        else:
            refused(self.agent, partial(self.agent.update, label, x, reward), ERRORS, "arm")

    @rule(data=st.data(), x=contexts, reward=rewards)
    def update_many(self, data, x, reward):
        arms = self.some(data)
        self.agent.update_many(arms, [x] * len(arms), [reward] * len(arms))
        for arm in arms:
            self.plain[arm].append([*x, reward])

    @rule(data=st.data(), bad=st.sampled_from([np.nan, None, -np.inf, "1"]), at=st.integers(0, 2))
    def bad_batch(self, data, bad, at):
        arms = self.some(data)
        rows = np.ones((len(arms), 3), object)
        rows[-1, at] = bad
        call = partial(self.agent.update_many, arms, rows[:, :2], rows[:, 2])
        refused(self.agent, call, ERRORS, f"row {len(arms) - 1}")

    @rule(label=labels)
    def add(self, label):
        if label in self.plain:
            refused(self.agent, partial(self.agent.add_arm, label), ValueError, "duplicate")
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
        assert list(old.select_many(X[:20, :2])) == list(self.agent.select_many(X[:20, :2]))

    @invariant()
    def agrees(self):
        tables = [np.reshape(rows, (-1, 3)) for rows in self.plain.values()]
        assert self.agent.arms == list(self.plain)
        assert self.agent.counts.tolist() == [len(rows) for rows in tables]
        means = [rows[:, 2].mean() if len(rows) else np.nan for rows in tables]
        assert_allclose(self.agent.means, means, atol=1e-14)
        if self.exact:
            fits = [posterior(rows[:, :2], rows[:, 2], 0.5, 2 * np.eye(2))[0] for rows in tables]
            assert_allclose(self.agent.mean, fits, atol=1e-10)


TestService = Service.TestCase
TestService.settings = settings(max_examples=40, stateful_step_count=25)
