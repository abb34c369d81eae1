"""A batch means the same in any order. An agent that forgets refuses one that is grouped by arm."""

import inspect
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats

import fastbandit as fb
from tests.families import all_cases
from tests.families.infinite import Reservoir
from tests.stats import LEVEL
from tests.support import refused

CASES = [case for case in all_cases() if not case.forgets]


def log_of(case, n):
    """Return the arguments of `update_many` for n rounds, and the positions that were chosen."""
    chooser, env, rows, positions = case.agent(2), case.env(2), [], []
    for _ in range(n):
        position, lead = case.choose(chooser, env)
        rows.append((*lead, env.pull(position)))
        positions.append(position)
    return [np.array(column) for column in zip(*rows, strict=True)], positions


def orders(positions, rewards):
    """Sorted by arm and reward, the reverse of that, sorted by reward, and shuffled."""
    by_arm = np.lexsort([rewards, positions])
    shuffled = np.random.default_rng(0).permutation(len(rewards))
    return [by_arm, by_arm[::-1], np.argsort(rewards), shuffled]


def taught(agent, columns, order):
    agent.update_many(*[column[order] for column in columns])
    return agent


def beliefs(case, agent):
    """All that the agent shows of what it has learned, but for particles, which are random."""
    if isinstance(agent, fb.EnsemblePlusPlus):
        return np.r_[agent.mean, agent.covariance().ravel(), agent.sigma]
    if isinstance(agent, fb.finite.FiniteAgent):
        flags = [getattr(agent, "done", False)]
        return np.r_[case.beliefs(agent), agent.probabilities(), flags]
    return case.beliefs(agent)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
@pytest.mark.parametrize(("earlier", "n"), [(0, 5), (20, 12), (0, 300), (40, 130)])
@pytest.mark.filterwarnings("ignore:No verdict")
def test_every_order_gives_the_same_beliefs(case, earlier, n):
    columns, positions = log_of(case, earlier + n)
    found = []
    for order in orders(positions[earlier:], columns[-1][earlier:]):
        agent = taught(case.agent(1), columns, slice(earlier))
        found.append(beliefs(case, taught(agent, columns, earlier + order)))
    for other in found[1:]:
        assert_allclose(other, found[0], rtol=1e-6, atol=1e-7)


@pytest.mark.parametrize(
    "case", [case for case in CASES if isinstance(case, Reservoir)], ids=lambda case: case.name
)
def test_a_reservoir_agent_goes_on_alike_after_any_order(case):
    columns, positions = log_of(case, 60)
    agents = [taught(case.agent(1), columns, order) for order in orders(positions, columns[-1])]
    assert len({tuple(case.play(agent, case.env(2), 50)) for agent in agents}) == 1


@pytest.mark.parametrize("options", [{}, {"sigma": 1, "prior_variance": 1}])
def test_particles_have_the_same_distribution_in_any_order(options):
    rng = np.random.default_rng(0)
    X = np.repeat([[1.0, 0], [1, 1]], [60, 20], axis=0) * np.geomspace(1, 30, 80)[:, None]
    y = rng.normal(size=80)
    ratios = [
        [
            taught(fb.EnsemblePlusPlus(2, **options, seed=seed), [X, y], order).tracking()[0]
            for seed in seeds
        ]
        for order, seeds in [(slice(None), range(200)), (slice(None, None, -1), range(200, 400))]
    ]
    assert stats.ks_2samp(*ratios).pvalue > LEVEL


CLICKS = np.repeat([1, 0, 1, 0], [1000, 9000, 50, 950])
ARMS = np.repeat([0, 1], [10_000, 1000])


@pytest.mark.parametrize("order", orders(ARMS, CLICKS), ids=range(4))
@pytest.mark.parametrize(
    ("cls", "errors"), [(fb.LogisticTS, 0.5), (partial(fb.EnsemblePlusPlus, gain="particles"), 2)]
)
def test_sorted_clicks_give_their_rates(cls, errors, order):
    """The rates' standard errors are 0.003 and 0.007. The particle gain is the rougher method."""
    per_arm = taught(fb.PerArm(cls(1, seed=0), 2), [ARMS, np.ones((11_000, 1)), CLICKS], order)
    shared = taught(cls(2, seed=0), [np.eye(2)[ARMS], CLICKS], order)
    for rates in (per_arm.predict([1])[0], shared.predict(np.eye(2))):
        assert (abs(rates - [0.1, 0.05]) < errors * np.array([0.003, 0.007])).all()


def test_sparse_rows_go_in_the_order_of_dense_ones():
    rng = np.random.default_rng(0)
    X, y = rng.integers(-1, 2, (200, 5)) * (rng.random((200, 5)) < 0.5), rng.integers(2, size=200)
    make = partial(fb.EnsemblePlusPlus, 5, gain="particles", seed=0)
    dense = taught(make(), [X, y], slice(None))
    for order in orders(X[:, 0], y):
        assert_allclose(taught(make(), [sparse.csr_array(X), y], order).mean, dense.mean)


def test_exp3_weighs_a_batch_by_the_probabilities_at_its_start():
    agent = fb.EXP3(2, gamma=0.1)
    agent.update_many([0] * 30 + [1] * 20, [1] * 50)
    weights = np.exp(0.1 / 2 * np.array([30, 20]) / 0.5)
    assert_allclose(agent.probabilities(), 0.9 * weights / weights.sum() + 0.05)


@pytest.mark.parametrize("share", [0.44, 0.47, 0.49, 0.55])
@pytest.mark.filterwarnings("ignore:No verdict")
def test_the_check_for_repeated_rewards_ignores_their_order(share):
    arms, rng = np.repeat([0, 1], 1000), np.random.default_rng(0)
    rewards = (1 + arms + rng.random(2000)) * (np.arange(2000) % 1000 >= 1000 * share)
    agents = [taught(fb.T3C(2, fb.Gaussian()), [arms, rewards], o) for o in orders(arms, rewards)]
    assert [agent.done for agent in agents] == [share < 0.5] * 4


class Contextual(fb.PerArm):
    """A PerArm with a constant context, which takes batches as a finite agent does."""

    def __init__(self, arms, discount):
        super().__init__(fb.LinearTS(1, discount=discount), arms, seed=0)

    def update_many(self, arms, rewards):
        super().update_many(arms, np.ones((len(arms), 1)), rewards)


FORGETTING = [
    partial(cls, **{name: value})
    for cls in [getattr(fb, name) for name in fb.__all__]
    if isinstance(cls, type) and issubclass(cls, fb.finite.FiniteAgent)
    for name, value in [("discount", 0.995), ("window", 200)]
    if name in inspect.signature(cls).parameters
]
RECEIVERS = [*FORGETTING, partial(Contextual, discount=0.995)]


def name(make):
    return "-".join([make.func.__name__, *make.keywords])


@pytest.mark.parametrize("make", RECEIVERS, ids=name)
def test_a_long_batch_that_is_grouped_by_arm_is_refused(make):
    rng = np.random.default_rng(0)
    arms = np.repeat(["A", "B"], 2000)
    rewards = 1.0 * (rng.random(4000) < np.repeat([0.02, 0.1], 2000))
    agent = make(["B", "A"])
    for order in [slice(None), *orders(arms, rewards)[:2]]:
        call = partial(taught, agent, [arms, rewards], order)
        refused(agent, call, ValueError, "grouped by arm: all 2,000 rows of arm '[AB]'.*time order")
    assert_array_equal(taught(agent, [arms, rewards], rng.permutation(4000)).counts, [2000, 2000])


PASTS = {
    "none": ([], []),
    "one reward": ([0], [0]),
    "even": ([0, 1] * 200, [0, 0, 1, 1] * 100),
    "sure of the first": ([0, 1] * 200, [1, 0] * 200),
    "only the first": ([0] * 500, [0, 1] * 250),
}


@pytest.mark.parametrize("make", RECEIVERS, ids=name)
@pytest.mark.parametrize("past", PASTS)
def test_a_grouped_batch_is_refused_whatever_came_before_and_however_it_is_sorted(make, past):
    rng, arms = np.random.default_rng(0), np.repeat([0, 1], 2000)
    agent = make(2)
    agent.update_many(*PASTS[past])
    if past not in ("none", "one reward") and not isinstance(agent, fb.ThompsonSampling):
        agent = make(2)  # A rule with no randomness could have played this as two batches.
        agent.update_many(*PASTS["one reward"])
    for rates in (0.02, 0.1), (0.1, 0.02):
        first, second = (1.0 * (rng.random(2000) < rate) for rate in rates)
        for run in first, np.sort(first), np.sort(first)[::-1]:
            call = partial(agent.update_many, arms, np.r_[run, second])
            refused(agent, call, ValueError, "grouped by arm")


def test_a_few_clicks_close_together_do_not_pass_for_a_fall():
    rng, arms = np.random.default_rng(0), np.repeat([0, 1], 2000)
    agent = fb.ThompsonSampling(2, discount=0.995)
    for place in [0, *range(990, 1010)]:
        rewards = 1.0 * (rng.random(4000) < np.repeat([0.02, 0.1], 2000))
        rewards[place] = 1
        refused(agent, partial(agent.update_many, arms, rewards), ValueError, "grouped by arm")


@pytest.mark.parametrize("make", [partial(fb.ThompsonSampling, window=200), RECEIVERS[-1]])
def test_many_short_groups_are_refused_by_a_trained_agent(make):
    rng, agent = np.random.default_rng(0), make(50)
    agent.update_many(rng.integers(50, size=500), rng.random(500))
    call = partial(agent.update_many, np.repeat(range(50), 10), rng.random(500))
    refused(agent, call, ValueError, "grouped by arm")


@pytest.mark.parametrize("make", RECEIVERS, ids=name)
@pytest.mark.parametrize("sizes", [(5000, 0, 0), (100, 99, 0), (1, 1, 5000)])
def test_one_arm_a_short_batch_and_a_warm_up_are_taken(make, sizes):
    agent, arms = make(3), np.repeat(range(3), sizes)
    agent.update_many(arms, np.arange(len(arms)) % 2)
    assert_array_equal(agent.counts, sizes)


def drifting_logs(make, batch):
    env = fb.ChangingBandit([[0.9, 0.5, 0.1], [0.1, 0.5, 0.9], [0.1, 0.9, 0.5]], 1500)
    result = fb.simulate(make(3), env, 4500, runs=3, seed=0, batch=batch, trace=True)
    return zip(result.arms, result.rewards, strict=True)


@pytest.mark.parametrize("make", FORGETTING, ids=name)
@pytest.mark.parametrize("batch", [1, 50, 100, 500])
def test_a_live_log_is_taken_whole_or_in_pieces(make, batch):
    for arms, rewards in drifting_logs(make, batch):
        for other in RECEIVERS:
            assert taught(other(3), [arms, rewards], slice(None)).counts.sum() == 4500
        for size in (250, 500, 700, 1500):
            agent = make(3)
            for start in range(0, 4500, size):
                taught(agent, [arms, rewards], slice(start, start + size))
            assert_array_equal(agent.counts, np.bincount(arms, minlength=3))


@pytest.mark.parametrize("make", RECEIVERS, ids=name)
def test_a_greedy_agent_may_leave_an_arm_for_good_when_it_fails(make):
    env = fb.ChangingBandit([[0.9, 0.5], [0.1, 0.5]], 2000)
    greedy = fb.Greedy(2, discount=0.995)
    greedy.update_many([0, 1] * 50, [1, 0, 1, 1] * 25)
    log = fb.simulate(greedy, env, 4000, seed=0, batch=250, trace=True)
    assert np.count_nonzero(np.diff(log.arms[0])) == 1
    assert taught(make(2), [log.arms[0], log.rewards[0]], slice(None)).counts.sum() == 4000
