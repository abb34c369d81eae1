"""Each reward counts once in a merge, or the merge is refused and changes nothing."""

import copy
import pickle
import random
from functools import partial

import pytest

import fastbandit as fb
from fastbandit_core.legacy import NO_HISTORY
from tests.saved import FOLDER
from tests.support import refused, restored, without_caches
from tests.test_randomness import in_child

MAKERS = {
    "finite": partial(fb.ThompsonSampling, 2),
    "search": partial(fb.T3C, 2, stopping=None),
    "linear": partial(fb.LinearTS, 2),
    "given": partial(fb.LinUCB, 2, sigma=1, prior_variance=1),
    "per-arm": partial(fb.PerArm, fb.LinearTS(1), 2),
}
every_kind = pytest.mark.parametrize("make", MAKERS.values(), ids=MAKERS)


def teach(agent, rewards):
    for i, reward in enumerate(rewards):
        if isinstance(agent, fb.PerArm):
            agent.update(i % 2, [1], reward)
        else:
            agent.update(i % 2 if hasattr(agent, "arms") else [1, i % 2], reward)
    return agent


def count(agent):
    return agent.counts.sum() if hasattr(agent, "counts") else agent.count


def pickled(agent):
    return pickle.loads(pickle.dumps(agent))


def repeats(agent, *arguments):
    refused(agent, partial(agent.merge, *arguments), ValueError, "count twice.*since=")


@pytest.mark.parametrize("clone", [copy.copy, copy.deepcopy, pickled, without_caches])
@pytest.mark.parametrize("seed", [None, 0])
@every_kind
def test_a_copy_counts_only_what_is_new_and_only_once(make, clone, seed):
    agent = teach(make(seed=seed), [1, 0, 1])
    start, worker = clone(agent), clone(agent)
    repeats(agent, worker)
    teach(agent, [1])
    worker = clone(teach(worker, [0, 0, 1, 1]))
    repeats(agent, worker)
    repeats(agent, worker, make())
    for since in (agent, worker, clone(agent)):
        refused(agent, partial(agent.merge, worker, since), ValueError, "earlier state")
    agent.merge(worker, since=start)
    merged = clone(worker)
    repeats(agent, worker, start)
    repeats(clone(agent), teach(worker, [1]), start)
    agent.merge(worker, since=merged)
    assert count(agent) == 9


@every_kind
def test_independent_agents_merge_once_however_alike(make):
    agent, *others = (teach(make(seed=0), [1, 0, 1]) for _ in range(3))
    assert pickle.dumps(agent) == pickle.dumps(others[0])
    for other in others:
        agent.merge(other)
        repeats(agent, other)
        repeats(other, agent)
    agent.merge(pickled(teach(make(seed=0), [1, 1, 0])))
    agent.merge(pickled(teach(make(seed=1), [1, 0, 1])))
    assert count(agent) == 15


@every_kind
def test_rewards_are_known_through_a_third_agent_until_a_reset(make):
    first, second, third = (teach(make(), [1, 0]) for _ in range(3))
    second.merge(first)
    third.merge(second)
    repeats(third, first)
    repeats(first, third)
    first.merge(third, since=copy.copy(first))
    third.reset()
    third.merge(first)
    assert count(first) == count(third) == 6


@every_kind
def test_totals_and_changes_of_arms_keep_the_history(make):
    agent = make()
    if hasattr(agent, "update_totals"):
        agent.update_totals([0, 1], [2, 2], [1, 1])
    else:
        teach(agent, [1, 1, 0, 0])
    start, worker = copy.copy(agent), copy.copy(agent)
    for each in (agent, worker) if hasattr(agent, "arms") else ():
        each.add_arms(["new", "brief"])
        pickle.dumps(each)
        each.remove_arm("brief")
    repeats(agent, teach(worker, [1]))
    agent.merge(worker, since=start)
    assert count(agent) == 5


@pytest.mark.parametrize("seed", range(3))
@every_kind
def test_any_sequence_of_copies_and_merges_agrees_with_sets_of_rewards(make, seed):
    rng = random.Random(seed)
    agents, held, outcomes = [make()], [set()], set()
    for step in range(200):
        a, b, c = (rng.randrange(len(agents)) for _ in range(3))
        action = rng.random()
        if action < 0.2:
            teach(agents[a], [rng.random()])
            held[a].add(step)
        elif action < 0.35:
            agents.append(rng.choice([copy.copy, pickled])(agents[a]))
            held.append(set(held[a]))
        elif action < 0.4:
            agents.append(make())
            held.append(set())
        elif a != b:
            has_since = c not in (a, b) and (held[c] <= held[b] or held[c] & held[b])
            since, before = (agents[c], held[c]) if has_since else (None, set())
            is_right = before <= held[b] and not (held[b] - before) & held[a]
            outcomes.add(is_right)
            if is_right:
                agents[a].merge(agents[b], since)
                held[a] |= held[b] - before
            else:
                with pytest.raises(ValueError, match="since"):
                    agents[a].merge(agents[b], since)
            assert count(agents[a]) == len(held[a])
    assert outcomes == {True, False}


@every_kind
def test_the_history_is_bounded_and_still_serves(make):
    agent = teach(make(), [1, 0])
    early, worker = copy.copy(agent), copy.copy(agent)
    for step in range(300):
        start = copy.copy(worker)
        agent.merge(teach(worker, [step % 2]), since=start)
    assert count(agent) == 302
    repeats(agent, worker, start)
    repeats(agent, early)
    repeats(early, agent)
    early.merge(worker, since=copy.copy(early))
    assert count(early) == 302
    assert agent.__getstate__()["data"]["history.segments"].nbytes == 2048


def test_an_old_file_is_known_when_it_is_loaded_twice():
    agent, start, worker = (fb.load(FOLDER / "1" / "ThompsonSampling-student.fb") for _ in range(3))
    worker.update(agent.arms[0], 1.0)
    repeats(agent, worker)
    agent.merge(worker, since=start)
    assert count(agent) == count(worker)


@every_kind
def test_states_that_were_saved_without_a_history_merge(make):
    def stripped(agent):
        saved = agent.__getstate__()
        return restored(type(agent), saved | {"data": saved["data"] | NO_HISTORY})

    start = teach(make(), [1, 0, 1])
    agent, worker = (stripped(teach(copy.copy(start), [0] * n)) for n in (1, 2))
    agent.merge(worker, since=stripped(start))
    repeats(agent, worker, stripped(start))
    assert count(agent) == 6


@every_kind
@pytest.mark.parametrize("seed", [None, 0])
def test_a_forked_worker_is_a_copy(make, seed):
    agent = teach(make(seed=seed), [1, 0, 1])
    worker = in_child(partial(teach, rewards=[0, 0]), agent)
    start = copy.copy(agent)
    repeats(teach(agent, [1]), worker)
    agent.merge(worker, since=start)
    assert count(agent) == 6


@pytest.mark.parametrize("kind", ["finite", "per-arm"])
def test_an_arm_that_started_again_is_not_subtracted(kind):
    agent = teach(MAKERS[kind](), [1, 0, 1, 0])
    start, worker = copy.copy(agent), copy.copy(agent)
    worker.remove_arm(1)
    agent.merge(teach(worker, [1]), since=start)
    agent, start = copy.copy(start), copy.copy(worker)
    worker.add_arm(1)
    teach(worker, [1] * 8)
    call = partial(MAKERS[kind]().merge, worker, agent)
    refused(worker, call, ValueError, "removed arm 1 and added it again")
    agent.merge(worker, since=start)
    assert count(agent) == 12


def test_an_arm_of_per_arm_is_known_to_hold_the_rows_that_it_started_with():
    inner = teach(fb.LinearTS(2), [1, 0])
    arm = fb.PerArm(inner, 2).agent(0)
    repeats(teach(inner, [1]), teach(arm, [0]))
