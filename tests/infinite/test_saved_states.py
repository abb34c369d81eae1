"""Loading checks a state's contents, and must refuse none that use can reach."""

import copy
import pickle
from functools import partial

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import fastbandit as fb
from tests.support import edited, without_caches

MAKERS = {
    "DTTTS": lambda: fb.DTTTS(seed=0),
    "pool": lambda: fb.DTTTS(pool=40, seed=0),
    "capped": lambda: fb.DTTTS(best_mean=0.7, unplayed="arms", seed=0),
    "HTTTS": lambda: fb.HTTTS(150, 27, seed=0),
    "Hyperband": lambda: fb.Hyperband(16, 2, seed=0),
    "SiRI": lambda: fb.SiRI(200, 1.9, seed=0),
}
# Pulls asked for, the share of them that are ever rewarded, and an arm rewarded unasked.
PHASES = st.tuples(
    st.integers(0, 60), st.sampled_from([0, 0.5, 1, 1]), st.none() | st.integers(0, 39)
)


@pytest.mark.parametrize("name", MAKERS)
@settings(max_examples=15)
@given(st.lists(PHASES, max_size=10))
def test_any_order_of_calls_leaves_a_state_that_loads(name, phases):
    agent, env = MAKERS[name](), fb.ReservoirBandit(1, 1, seed=0)
    for asked, share, stray in phases:
        arms = [agent.select() for _ in range(asked)][: int(asked * share)]
        arms += [] if stray is None else [stray]
        agent.update_many(arms, [env.mean(arm) for arm in arms])
        rebuilt = without_caches(agent)
        np.testing.assert_equal(rebuilt.__getstate__()["data"], agent.__getstate__()["data"])
        clones = [copy.copy(agent), pickle.loads(pickle.dumps(agent))]
        expected = [agent.select() for _ in range(3)]
        assert [[clone.select() for _ in range(3)] for clone in clones] == [expected] * 2


def play(agent, env, rounds):
    arms = []
    for _ in range(rounds):
        arms.append(agent.select())
        agent.update(arms[-1], env.pull(arms[-1]))
    return arms


@pytest.mark.parametrize(
    ("make", "arrays"),
    [
        (fb.DTTTS, "successes pseudo_arm_successes"),
        (partial(fb.DTTTS, pool=5000), "successes"),
        (partial(fb.HTTTS, 9000), "successes n_selections"),
        (partial(fb.Hyperband, 243), "selections active.members stage quota cursor"),
        (partial(fb.SiRI, 10**6), "selections active.members stage quota cursor"),
    ],
)
def test_an_agent_that_grew_saves_only_the_arms_taken_and_resumes_exactly(make, arrays):
    agent, env = make(seed=0), fb.ReservoirBandit(1, 1, seed=0)
    play(agent, env, 3000)
    saved, n = agent.__getstate__(), len(agent.counts)
    shared = ["rng", "seeded", "salt", "done", "verdict", "pulls", "totals", "max_rewards"]
    assert sorted(saved["data"]) == sorted(shared + arrays.split())
    assert saved["settings"] == make()._settings
    assert n > 128 and saved["data"]["pulls"].shape == saved["data"]["totals"].shape == (n,)
    clone = pickle.loads(pickle.dumps(agent))
    assert play(clone, copy.copy(env), 2000) == play(agent, env, 2000)
    agent.reset(0)
    assert pickle.dumps(agent) == pickle.dumps(make(seed=0))


@pytest.mark.parametrize(
    ("name", "array", "value"),
    [
        ("DTTTS", "pseudo_arm_successes", 10**6),
        ("DTTTS", "successes", 99),
        ("capped", "pulls", 1e17),
        ("HTTTS", "verdict", -1),
        ("Hyperband", "stage", 99),
        ("SiRI", "quota", 0),
    ],
)
def test_an_impossible_state_is_refused(name, array, value):
    agent = MAKERS[name]()
    agent.update(agent.select(), 1)
    with pytest.raises(ValueError, match="damaged"):
        edited(agent, array, 0, value)


@pytest.mark.parametrize("name", MAKERS)
@settings(max_examples=15)
@given(st.lists(st.tuples(st.integers(0, 3), st.sampled_from([0, 0.25, 1])), max_size=30))
@example([(0, 1), (1, 0), (0, 0), (3, 1), (0, 1), (1, 0)])
def test_a_batch_leaves_the_record_of_a_loop(name, rows):
    """Until a stage ends, which a loop sees at once and a batch only at its own end."""
    looped, batched = MAKERS[name](), MAKERS[name]()
    for agent in (looped, batched):
        agent.select()
    for arm, reward in rows:
        looped.update(arm, reward)
    batched.update_many([arm for arm, _ in rows], [reward for _, reward in rows])
    expected, found = looped._arrays, batched._arrays
    if found.get("stage", 0) == expected.get("stage", 0):
        for key, array in expected.items():
            np.testing.assert_allclose(found[key], array, atol=1e-12, err_msg=key)
