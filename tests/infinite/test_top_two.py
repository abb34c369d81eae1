"""D-TTTS and H-TTTS against their laws, worked out with SciPy."""

import copy
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import special, stats

import fastbandit as fb
from tests.stats import assert_frequencies, assert_mean

GRID = (np.arange(40_000) + 0.5) / 40_000


def log_chances(shapes, cap=1.0):
    """That each Beta posterior, cut off at the cap, is the highest. The midpoint rule, in logs."""
    a, b = np.transpose(shapes)[:, :, None]
    masses = (a - 1) * np.log(cap * GRID) + (b - 1) * np.log1p(-cap * GRID)
    masses -= special.logsumexp(masses, axis=1, keepdims=True)
    upto = np.logaddexp.accumulate(masses, axis=1)
    below = upto + np.log1p(-np.exp(masses - upto) / 2)
    return special.logsumexp(masses - below + below.sum(axis=0), axis=1)


def top_two_law(shapes, beta, cap=1.0):
    logs = log_chances(shapes, cap)
    leads = special.softmax(logs)
    challenges = special.softmax(np.where(np.eye(len(logs)), -np.inf, logs), axis=1)
    return beta * leads + (1 - beta) * leads @ challenges


def fed(agent, records):
    for arm, (wins, losses) in enumerate(records):
        agent.update_many([arm] * (wins + losses), [1] * wins + [0] * losses)
    return agent


def first_choices(agent, n_arms, runs):
    """Each run reseeds a copy, and a batch of one round leaves the choice in the counts."""
    env = fb.BernoulliBandit([0.5] * n_arms)
    return fb.simulate(agent, env, 1, runs, seed=0).counts.sum(axis=0)


@pytest.mark.parametrize(
    ("records", "options", "runs"),
    [
        ([(1, 0), (0, 1), (3, 1), (6, 0)], {}, 40_000),
        ([(1, 0), (0, 1), (3, 1), (6, 0)], {"unplayed": "arms", "beta": 0.3}, 40_000),
        ([(30, 70), (33, 70), (20, 50)], {}, 40_000),  # redraws would take some 1e40 tries
        ([(1, 0), (0, 2), (5, 1), (3, 9)], {"best_mean": 0.6}, 40_000),
        ([(400, 0), (200, 100), (0, 1)], {"best_mean": 0.1}, 20_000),  # F(0.1) underflows
        ([(3, 60), (4, 62)], {"best_mean": 0.6}, 200),  # the challenger comes from quadrature
    ],
)
def test_the_law_of_a_choice(records, options, runs):
    pulls = sum(map(sum, records))
    k = len(records) if options.get("unplayed") else 1 + pulls - len(records)
    shapes = [(1 + wins, 1 + losses) for wins, losses in records] + [(k, 1)]
    distribution = top_two_law(shapes, options.get("beta", 0.5), options.get("best_mean", 1))
    assert_frequencies(
        first_choices(fed(fb.DTTTS(**options), records), len(shapes), runs), distribution
    )


def test_skipping_hopeless_arms_keeps_the_law():
    records = [(40, 2), (30, 2), (8, 0)] + [(0, 1), (1, 1), (2, 3)] * 20
    agent = fed(fb.DTTTS(pool=len(records), seed=0), records)
    counts = np.bincount([agent.select() for _ in range(100_000)], minlength=len(records))
    assert_frequencies(counts, top_two_law(np.add(records, 1), 0.5))


def test_a_fraction_is_a_coin_flip():
    """Arm 1 is named if its one reward came up heads, and otherwise arm 0 at 1/2 beats 1/3."""
    named = []
    for seed in range(2000):
        agent = fed(fb.DTTTS(seed=seed), [(1, 1)])
        agent.update(1, 0.3)
        named.append(agent.recommend())
    assert_mean(named, 0.3)


@pytest.mark.parametrize("cap", [1, 0.6, 0.05])
def test_prob_best_names_the_likeliest_played_arm(cap):
    rng = np.random.default_rng(0)
    for _ in range(25):
        records = rng.integers([0, 1], 25, (5, 2))
        probabilities = np.exp(log_chances(records + 1, cap))
        named = fed(fb.DTTTS(rule="prob_best", best_mean=cap), records).recommend()
        assert probabilities[named] > probabilities.max() - 1e-4


def test_the_three_rules_differ():
    records = [(80, 20), (79, 21), (2, 0)]  # the two sure arms split their chance
    assert fed(fb.DTTTS(), records).recommend() == 0
    assert fed(fb.DTTTS(rule="prob_best"), records).recommend() == 2
    agent = fb.DTTTS(rule="best_observed")
    agent.update_many([0, 0, 1, 1], [0.8, 0.8, 0.9, 0])
    assert agent.recommend() == 1


def test_no_more_than_half_the_pulls_open_an_arm():
    result = fb.identify(fb.DTTTS(), fb.ReservoirBandit(0.01, 10), 400, seed=0, max_steps=100)
    opened = (result.counts > 0).sum(axis=1)
    assert 45 < opened.mean() < 101 / 2 + 4 * stats.sem(opened)


def test_a_batch_takes_distinct_new_arms():
    agent = fed(fb.DTTTS(seed=0), [(0, 50)])
    arms = [agent.select() for _ in range(60)]
    assert sorted(set(arms) - {0}) == list(range(1, max(arms) + 1))
    assert max(arms) > 15


def test_h_ttts_spends_an_equal_share_on_each_bracket():
    result = fb.identify(fb.HTTTS(200, max_resource=9), fb.ReservoirBandit(1, 1), 20, seed=0)
    assert result.stopped.all()
    assert (np.add.reduceat(result.counts, [0, 9, 14], axis=1) == [66, 66, 68]).all()


def test_h_ttts_is_top_two_sampling_within_a_bracket():
    records = [(0, 0)] * 3 + [(9, 1), (4, 4)]
    agent = fed(fb.HTTTS(30, max_resource=3), records)  # 18 pulls in: the second bracket
    assert_frequencies(
        first_choices(agent, 5, 20_000), np.r_[0, 0, 0, top_two_law([(10, 2), (5, 5)], 0.5)]
    )


@pytest.mark.parametrize("options", [{}, {"best_mean": 0.9}])
def test_decisions_do_not_depend_on_when_the_agent_grows(options):
    """A study makes room for all of the environment's arms at its start."""
    env = fb.BernoulliBandit(np.linspace(0, 0.3, 600))
    traced = fb.simulate(fb.DTTTS(**options), env, 600, seed=1, trace=True).arms[0]
    agent = fb.DTTTS(**options, seed=1)
    env.reset(1)
    for arm in traced:
        assert agent.select() == arm
        agent.update(arm, env.pull(arm))
    assert len(agent.counts) > 256


def test_threads_lose_nothing_while_the_agent_grows():
    agent = fb.DTTTS(seed=0)

    def work(_):
        for step in range(1500):
            agent.update(agent.select(), step % 3 == 0)
            if step % 100 == 0:
                copy.copy(agent).select()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    assert agent.counts.sum() == 6000
    assert len(agent.counts) > 1000


@pytest.mark.parametrize(
    "options",
    [
        {"beta": 0},
        {"rule": "luckiest"},
        {"best_mean": 0},
        {"best_mean": 1.5},
        {"pool": 0},
        {"unplayed": "both"},
        {"unplayed": "arms", "pool": 4},
    ],
)
def test_bad_settings_are_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        fb.DTTTS(**options)


def test_bad_use_is_refused():
    with pytest.raises(RuntimeError, match="no arm"):
        fb.DTTTS().recommend()
    for arm, reward, match in [(-1, 0, "arm"), (10**9, 0, "arm"), (0, 2.5, r"\[0, 1\]")]:
        with pytest.raises(ValueError, match=match):
            fb.DTTTS().update(arm, reward)
    with pytest.raises(ValueError, match="3 arms on offer"):
        fb.identify(fb.DTTTS(), fb.BernoulliBandit([0, 0, 0]), seed=0, max_steps=100)
    with pytest.raises(ValueError, match="ReservoirBandit"):
        fb.identify(fb.HTTTS(81), fb.BernoulliBandit([0, 0, 0]))
    with pytest.raises(ValueError, match="max_steps"):
        fb.identify(fb.DTTTS(), fb.ReservoirBandit(1, 1))


def test_a_study_says_when_an_agent_has_already_taken_too_many_arms():
    agent = fb.DTTTS()
    agent.update(49, 1)
    with pytest.raises(ValueError, match="already taken 50 arms, but each run offers 20"):
        fb.simulate(agent, fb.ReservoirBandit(1, 1), 20)
