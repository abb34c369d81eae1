"""The checks that every agent passes."""

import copy
import inspect
import pickle
import random
import tempfile

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fastbandit as fb
from tests.families import AGENTS, all_cases, cases_of
from tests.families.linear import MixingCase


@pytest.fixture(params=all_cases(), ids=lambda case: case.name)
def case(request):
    return request.param


def trained(case, rounds=150):
    agent = case.agent(1)
    case.play(agent, case.env(1), rounds)
    return agent


def future(case, agent):
    return case.play(agent, case.env(2), 300)


def is_core(cls):
    return cls.__module__.startswith("fastbandit_core")


def c_bases(cls):
    return [cls, *c_bases(cls.__base__)] if cls else []


@pytest.mark.parametrize("cls", AGENTS)
def test_it_is_covered_and_documented(cls):
    assert cases_of(cls)
    # Python takes one base as the C base. If that is not the core class, its rule is skipped.
    assert all(base in c_bases(cls) for base in cls.__mro__ if is_core(base))
    assert ">>>" in cls.__doc__


@pytest.mark.parametrize("cls", AGENTS)
def test_skipping_init_gives_errors_not_crashes(cls):
    agent = cls.__new__(cls)
    arguments = [(), (0,), ([0],), (0, 0), ([0], [0]), (0, [0], 0), ([0], [[0]], [0])]
    for name in dir(agent):
        if not name.startswith("_") and not inspect.ismethod(getattr(cls, name)):
            for args in arguments:
                with pytest.raises((RuntimeError, TypeError)):
                    getattr(agent, name)(*args)


def test_a_seed_fixes_the_decisions_in_any_form(case):
    expected = future(case, case.agent(7))
    assert future(case, case.agent(np.int32(7))) == expected
    assert future(case, case.agent(np.random.SeedSequence(7))) == expected
    first, second = (future(case, case.agent(np.random.default_rng(7))) for _ in range(2))
    assert first == second


def test_agents_without_a_seed_differ(case):
    assert len({case.choose(case.agent(None), case.env(0))[0] for _ in range(60)}) > 1


def test_global_random_state_is_left_alone(case):
    before = pickle.dumps((np.random.get_state(), random.getstate()))  # noqa: NPY002
    future(case, case.agent(None))
    assert pickle.dumps((np.random.get_state(), random.getstate())) == before  # noqa: NPY002


def saved_and_loaded(agent):
    with tempfile.TemporaryDirectory() as folder:
        fb.save(agent, f"{folder}/agent")
        return fb.load(f"{folder}/agent")


@pytest.mark.parametrize("rounds", [0, 150])
@pytest.mark.parametrize(
    "clone",
    [copy.copy, copy.deepcopy, lambda agent: pickle.loads(pickle.dumps(agent)), saved_and_loaded],
)
def test_a_copy_continues_alike(case, clone, rounds):
    agent = trained(case, rounds)
    agent.note = "mine"
    twin = clone(agent)
    assert (type(twin), twin.note) == (type(agent), "mine")
    assert_array_equal(case.beliefs(twin), case.beliefs(agent))
    assert future(case, twin) == future(case, agent) == future(case, trained(case, rounds))


def test_reading_changes_nothing(case):
    agent = trained(case)
    before = pickle.dumps(agent)
    for name in dir(agent):
        value = None if name.startswith("_") else getattr(agent, name, None)
        if isinstance(value, np.ndarray):
            value[...] = 0
    case.beliefs(agent)
    assert type(agent).__name__ in repr(agent)
    if hasattr(agent, "summary"):
        assert "<table>" in agent.summary()._repr_html_()
    assert pickle.dumps(agent) == before


def test_reseeding_keeps_the_data(case):
    agent = trained(case)
    before = case.beliefs(agent)
    agent.reseed(5)
    assert_array_equal(case.beliefs(agent), before)


def test_reset_forgets_everything(case):
    agent = trained(case)
    agent.reset(seed=5)
    assert_array_equal(case.beliefs(agent), case.beliefs(case.agent(5)))
    assert future(case, agent) == future(case, case.agent(5))


@pytest.mark.parametrize("reward", [np.nan, np.inf, -np.inf, None, "1", 1j, [1, 0], 10**400])
def test_a_bad_reward_changes_nothing(case, reward):
    agent = trained(case, 20)
    _, lead = case.choose(agent, case.env(0))
    before = pickle.dumps(agent)
    with pytest.raises((ValueError, TypeError), match="reward"):
        agent.update(*lead, reward)
    with pytest.raises((ValueError, TypeError), match=r"row 1|lengths"):
        agent.update_many(*([item] * 3 for item in lead), [1, reward, 0])
    with pytest.raises(ValueError, match=r"3.*2|2.*3"):
        agent.update_many(*([item] * 3 for item in lead), [1, 0])
    assert pickle.dumps(agent) == before


def test_a_batch_teaches_what_a_loop_does(case):
    looped, batched, chooser, env = case.agent(1), case.agent(1), case.agent(2), case.env(2)
    # A long batch of a linear agent ends in a refit, which tests/linear checks.
    for size in [12] * 20 if isinstance(case, MixingCase) and not case.forgets else [250]:
        rows = []
        for _ in range(size):
            arm, lead = case.choose(chooser, env)
            rows.append((*lead, env.pull(arm)))
        case.loop(looped, rows)
        columns = [np.array(column) for column in zip(*rows, strict=True)]
        for column in columns:
            column.flags.writeable = False
        batched.update_many(*columns)
    np.testing.assert_allclose(case.beliefs(batched), case.beliefs(looped), rtol=1e-7, atol=1e-9)
    # Counts and means say nothing of the variances or of a rule's own data, but its choices do.
    # GradientBandit takes a batch's steps together, which tests/regret checks.
    if isinstance(looped, fb.finite.FiniteAgent) and not isinstance(looped, fb.GradientBandit):
        np.testing.assert_allclose(batched.probabilities(), looped.probabilities(), atol=1e-6)


def test_the_simulator_does_what_hands_do(case):
    result = fb.simulate(case.agent(None), case.env(None), 400, runs=2, seed=3, trace=True)
    assert result.arms[0].tolist() == case.play(case.agent(3), case.env(3), 400)


def test_studies_ignore_n_jobs_and_leave_the_agent_alone(case):
    agent, env = trained(case, 10), case.env(0)
    before = pickle.dumps((agent, env))
    one, many = (fb.simulate(agent, env, 200, 9, seed=4, n_jobs=n, trace=True) for n in (1, 3))
    assert_array_equal(one.arms, many.arms)
    assert_array_equal(one.curve, many.curve)
    assert len(np.unique(one.rewards, axis=0)) == 9
    assert pickle.dumps((agent, env)) == before


def test_it_solves_an_easy_problem(case):
    if case.learns:
        curve = fb.simulate(case.agent(0), case.env(0), 2000, runs=20, seed=0).curve.mean(axis=0)
        env = case.env(0)
        blind = env.means.max() - env.means.mean()
        assert (curve[-1] - curve[99]) / 1000 < blind / 2
    else:
        result = fb.identify(case.agent(0), case.env(0), runs=100, seed=0, max_steps=2000)
        assert result.correct.mean() > 0.6
