"""Forks, copies and loads: unseeded objects get streams of their own, and seeded ones resume."""

import copy
import gc
import os
import pickle
import signal
import subprocess
import sys
import tempfile
import threading
import time
import traceback
import warnings
import weakref
from contextlib import contextmanager
from importlib.util import find_spec

import numpy as np
import pytest
from numpy.testing import assert_array_equal, assert_equal
from scipy import stats

import fastbandit as fb
from fastbandit_core.base.component import Component
from tests.families import AGENTS, cases_of
from tests.saved import FOLDER
from tests.support import restless_threads

STREAMS = {"rng", "noise", "sampler", "proposal_key"}
SPACE = {"x": stats.uniform(0, 1), "y": stats.uniform(0, 1)}


def in_child(action, item):
    """Return what the action gives in a forked process, which is killed if it hangs."""
    if not hasattr(os, "fork"):
        pytest.skip("this system cannot fork")
    read, write = os.pipe()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # Python warns if there are threads.
        pid = os.fork()
    if pid == 0:
        try:
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(60)
            if "torch" in sys.modules:  # OpenMP's threads do not survive a fork.
                sys.modules["torch"].set_num_threads(1)
            with open(write, "wb") as pipe:
                pickle.dump(action(item), pipe)
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(0)
    os.close(write)
    with open(read, "rb") as pipe:
        answer = pipe.read()
    os.waitpid(pid, 0)
    assert answer, "the child failed or hung"
    return pickle.loads(answer)


def reloaded(item):
    with tempfile.TemporaryDirectory() as folder:
        fb.save(item, f"{folder}/item")
        return fb.load(f"{folder}/item")


def unpickled(item):
    return pickle.loads(pickle.dumps(item))


def in_offspring(action, item, clones=(copy.copy, copy.deepcopy, unpickled, reloaded)):
    """Return what the action gives on each kind of copy, in a fork, and on the item itself."""
    before = pickle.dumps(item)
    results = [action(clone(item)) for clone in clones] + [in_child(action, item)]
    assert pickle.dumps(item) == before
    return [*results, action(item)]


def n_distinct(results):
    return len({np.asarray(result).tobytes() for result in results})


def check_offspring(make, play, train):
    """`make(seed)` builds an object, `train` gives it a past, and `play` returns what it does."""
    seeded, unseeded, control = make(1), make(None), make(1)
    for item in seeded, unseeded, control:
        train(item)
    expected = play(control)
    for result in in_offspring(play, seeded):
        assert_equal(result, expected)

    before = unseeded.__getstate__()["data"]
    found = in_offspring(lambda item: (item.__getstate__()["data"], play(item)), unseeded)
    for name, array in before.items():
        if name in STREAMS:
            assert n_distinct(data[name] for data, _ in found) == len(found), name
        elif name != "waiting":  # A loaded tuner starts to wait for the trials that are out.
            assert_equal([data[name] for data, _ in found], [array] * len(found), name)
    return [result for _, result in found]


# A fork is slow, so each class is tried in its first and last set-ups only.
CASES = {case.name: case for cls in AGENTS for case in (cases_of(cls)[0], cases_of(cls)[-1])}


@pytest.fixture(params=CASES.values(), ids=CASES)
def case(request):
    return request.param


def test_every_agent(case):
    check_offspring(
        case.agent,
        lambda agent: case.play(agent, case.env(2), 40),
        lambda agent: case.play(agent, case.env(1), 12),
    )


def test_loading_a_new_agent_for_each_request_varies_the_choice(case):
    """A network keeps its first weights, which may favour one arm. Its later weights vary."""
    agent = case.agent(None)
    saved, env = pickle.dumps(agent), case.env(0)
    if not isinstance(agent, Component):
        loads = [pickle.loads(saved) for _ in range(4)]
        for load in loads:
            case.play(load, case.env(0), 60)
        assert n_distinct(load.__getstate__()["data"]["weights"] for load in loads) == 4
        return
    first = case.choose(pickle.loads(saved), env)[0]
    assert any(case.choose(pickle.loads(saved), env)[0] != first for _ in range(2000))


@pytest.mark.parametrize("method", ["reseed", "reset"])
def test_the_last_seed_given_counts(case, method):
    def streams(agent):
        return [item.__getstate__()["data"]["rng"] for item in (agent, copy.copy(agent))]

    agent = case.agent(None)
    getattr(agent, method)(3)
    assert n_distinct(streams(agent)) == 1
    getattr(agent, method)()
    assert n_distinct(streams(agent)) == 2


ROWS = np.random.default_rng(0).normal(size=(50, 2))
ENVIRONMENTS = {
    fb.BernoulliBandit: lambda cls, seed: cls([0.5, 0.4], seed=seed),
    fb.GaussianBandit: lambda cls, seed: cls([0, 1], seed=seed),
    fb.ChangingBandit: lambda cls, seed: cls([[0.5, 0.4], [0.4, 0.5]], 7, seed=seed),
    fb.ClassificationBandit: lambda cls, seed: cls(ROWS, np.arange(50) % 2, seed=seed),
    fb.LinearBandit: lambda cls, seed: cls.random(2, 3, seed=seed),
    fb.SphereBandit: lambda cls, seed: cls(2, seed=seed),
    fb.QuadraticBandit: lambda cls, seed: cls(2, seed=seed),
    # Without noise, a random network may all but fix an option's reward.
    fb.NetworkBandit: lambda cls, seed: cls(2, sigma=1, seed=seed),
    fb.ReservoirBandit: lambda cls, seed: cls(100, 100, seed=seed),
    fb.DeepSea: lambda cls, seed: cls(2, stochastic=True, seed=seed),
}


def rewards_of(env):
    if isinstance(env, fb.DeepSea):
        return [(env.reset(), env.step(0), env.step(0))[2][1] for _ in range(64)]
    return [env.pull([1, 0] if isinstance(env, fb.SphereBandit) else 0) for _ in range(64)]


@pytest.mark.parametrize(
    "cls",
    [
        cls
        for cls in (getattr(fb, name) for name in fb.__all__)
        if isinstance(cls, type) and issubclass(cls, Component) and not hasattr(cls, "select")
    ],
)
def test_every_environment(cls):
    found = check_offspring(lambda seed: ENVIRONMENTS[cls](cls, seed), rewards_of, rewards_of)
    assert n_distinct(found) == len(found)


def test_a_seed_for_an_episode_seeds_deep_sea():
    env = fb.DeepSea(2, stochastic=True)
    env.reset(seed=1)
    assert n_distinct(in_offspring(rewards_of, env)) == 1


@pytest.mark.parametrize("name", ["TabularHyperAgent", "HyperAgent", "HyperDQN", "DQN"])
def test_every_episodic_agent(name):
    def make(seed):
        if name == "TabularHyperAgent":
            return fb.TabularHyperAgent(10, 2, seed=seed)
        pytest.importorskip("torch")
        from fastbandit import neural

        return getattr(neural, name)(10, 2, hidden=(4,), batch_size=4, warm_up=4, seed=seed)

    def play(agent):
        return fb.play_episodes(agent, fb.DeepSea(3, seed=0), 4).returns

    check_offspring(make, play, play)


def test_the_samples_of_a_linear_agent_and_of_one_arm():
    assert n_distinct(in_offspring(lambda agent: agent.sample(), fb.LinearTS(2))) == 6
    for seed, expected in (None, 2), (0, 1):
        agent = fb.PerArm(fb.LinearTS(2, seed=seed), 3)
        assert n_distinct([agent.agent(1).sample(), agent.agent(1).sample()]) == expected
        assert n_distinct(in_offspring(lambda a: a.agent(1).sample(), agent)) == 5 * expected - 4


def test_reports_on_an_unseeded_agent_repeat():
    rng = np.random.default_rng(0)
    log = {"arms": rng.integers(4, size=40), "rewards": rng.integers(2, size=40)}
    for agent in fb.T3C(4), fb.TTTS(4), fb.LinearT3C(ROWS[:4]), fb.LinearTTTS(ROWS[:4]):
        assert len({repr(agent.summary()) for _ in range(5)}) == 1
        values = [fb.evaluate(agent, **log, probabilities=[0.25] * 40, seed=0) for _ in range(5)]
        assert len(set(map(repr, values))) == 1


def run_trials(tuner, n=6):
    points = []
    for _ in range(n):
        trial = tuner.ask()
        tuner.tell(trial, round(np.sin(9 * trial.params["x"]) * trial.params["y"], 2))
        points.append(trial.params["x"])
    return points


@pytest.mark.parametrize("method", ["model", "dttts", "random", "hyperband", "halving"])
def test_every_tuning_method(method):
    options = {"max_resource": 9} if method in ("hyperband", "halving") else {}

    def train(tuner):
        run_trials(tuner, 3)
        tuner.ask()

    found = check_offspring(
        lambda seed: fb.Tuner(SPACE, method=method, seed=seed, **options),
        lambda tuner: run_trials(tuner, 14 if method == "dttts" else 4),
        train,
    )
    assert n_distinct(found) == len(found)


def test_copies_of_a_tuner_break_ties_alike_and_drop_its_plans():
    tuner, rng = fb.Tuner(SPACE, noisy=False), np.random.default_rng(0)
    for x, y in rng.random((400, 2)):
        tuner.add({"x": x, "y": y}, round(x))
    tuner.ask()
    assert len(tuner.__getstate__()["data"]["model.queue"]) > 0
    assert n_distinct(in_offspring(lambda t: t.best_params["x"], tuner)) == 1
    assert len(copy.copy(tuner).__getstate__()["data"]["model.queue"]) == 0


@pytest.mark.parametrize("method", ["reseed", "reset"])
def test_the_last_seed_given_to_a_tuner_counts(method):
    tuner = fb.Tuner(SPACE, method="random")
    for seed, expected in (3, 1), (None, 6):
        getattr(tuner, method)(seed)
        assert n_distinct(in_offspring(run_trials, tuner)) == expected


def test_an_old_file_resumes_exactly_until_it_is_unseeded():
    agent = fb.load(FOLDER / "1" / "ThompsonSampling-student.fb")

    def stream(item):
        return item.__getstate__()["data"]["rng"]

    assert n_distinct(in_offspring(stream, agent)) == 1
    agent.reseed()
    assert n_distinct(in_offspring(stream, agent)) == 6


def test_a_river_policy_is_seeded_if_it_or_its_agent_is():
    pytest.importorskip("river")
    from fastbandit.integrations.river import Policy

    def pulls(policy):
        return [policy.pull(range(9)) for _ in range(30)]

    for own, agents, expected in (None, None, 5), (1, None, 1), (None, 1, 1):
        policy = Policy(fb.ThompsonSampling(9, seed=agents), seed=own)
        clones = copy.deepcopy, unpickled, Policy.clone
        assert n_distinct(in_offspring(pulls, policy, clones)) == expected


@pytest.mark.parametrize(
    ("own", "inner", "expected"), [(None, None, 4), (1, None, 1), (None, 1, 1)]
)
def test_the_gymnasium_adapters_are_seeded_if_they_or_their_environments_are(own, inner, expected):
    gymnasium = pytest.importorskip("gymnasium")
    from fastbandit.integrations.gymnasium import FromGymnasium, ToGymnasium

    clones = copy.deepcopy, unpickled
    ours = ToGymnasium(fb.GaussianBandit([0, 1], seed=inner))
    ours.reset(seed=own)
    assert n_distinct(in_offspring(lambda env: env.step(0)[1], ours, clones)) == expected
    later = in_offspring(lambda env: (env.reset(), env.step(0))[1][1], ours, clones)
    assert n_distinct(later) == expected

    theirs = FromGymnasium(gymnasium.make("CartPole-v1"))
    if inner is not None:
        theirs.env.reset(seed=inner)
    theirs.reset(own)
    later = in_offspring(lambda env: (env.reset(), env.features)[1], theirs, clones)
    assert n_distinct(later) == expected


@pytest.mark.parametrize("kind", [np.random.RandomState, np.random.PCG64, np.random.Philox])
def test_any_numpy_generator_is_a_seed(kind):
    def choices(seed):
        return fb.Uniform(99, seed=seed).select_many(20), run_trials(fb.Tuner(SPACE, seed=seed), 1)

    source = kind(5)
    first, second = choices(source), choices(source)
    assert_equal(choices(kind(5)), first)
    assert (first[0] != second[0]).any()
    if kind is not np.random.RandomState:
        assert_equal(choices(np.random.default_rng(kind(5))), first)


class Drawing:
    def __init__(self, source, draw):
        self.source, self.draw = source, draw

    def select(self):
        return int(self.draw(self.source) * 5)

    def update(self, arm, reward):
        pass


def torch_agent():
    torch = pytest.importorskip("torch")
    return Drawing(torch.Generator().manual_seed(0), lambda g: torch.rand(1, generator=g))


@pytest.mark.parametrize(
    "make",
    [
        torch_agent,
        lambda: Drawing(np.random.default_rng(0), lambda rng: rng.spawn(1)[0].random()),
        lambda: Drawing(np.random.SFC64(0), lambda bits: bits.spawn(1)[0].random_raw() / 2**64),
        lambda: Drawing(np.random.RandomState(np.random.PCG64(0)), lambda rng: rng.random()),
        lambda: Drawing(
            np.random.SeedSequence(0), lambda seeds: np.random.default_rng(*seeds.spawn(1)).random()
        ),
        lambda: Drawing(fb.Uniform(99), lambda agent: agent.select() / 99),
        lambda: Drawing(fb.Tuner(SPACE, method="random"), lambda tuner: tuner.ask().params["x"]),
    ],
)
def test_a_users_agent_has_independent_runs_that_repeat(make):
    agent, env = make(), fb.BernoulliBandit([0.5] * 5)
    one, two, other = (
        fb.simulate(agent, env, 20, 6, seed=seed, n_jobs=n_jobs, trace=True).arms
        for seed, n_jobs in [(1, 1), (1, 2), (2, 1)]
    )
    assert_array_equal(one, two)
    assert n_distinct([*one, *other]) == 12


@contextmanager
def repeating(action):
    """Another thread does this over and over."""
    stop, errors = threading.Event(), []

    def repeat():
        try:
            while not stop.is_set():
                action()
        except Exception as error:
            errors.append(error)

    thread = threading.Thread(target=repeat)
    with restless_threads():
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join()
    assert not errors


class Stalling:
    """A label whose hash, in one thread, waits until it is let go."""

    def __init__(self):
        self.thread, self.reached, self.released = None, threading.Event(), threading.Event()

    def __hash__(self):
        if threading.current_thread() is self.thread:
            self.reached.set()
            self.released.wait()
        return 7


@pytest.mark.parametrize("call", ["update_many", "add_arm"])
@pytest.mark.parametrize("contextual", [False, True])
def test_a_fork_does_not_wait_for_a_thread_that_waits_for_it(call, contextual):
    label, rows = Stalling(), [[[1.0], [1.0]]] if contextual else []
    arms = ["a", "b"] if call == "add_arm" else ["a", label]
    agent = fb.PerArm(fb.LinearTS(1), arms) if contextual else fb.ThompsonSampling(arms)
    arguments = [label] if call == "add_arm" else [arms, *rows, [1, 0]]

    def use(agent):
        agent.add_arm("c")
        agent.update_many(["a", "c"], *rows, [1, 1])
        return agent.counts.tolist()

    label.thread = threading.Thread(target=getattr(agent, call), args=arguments)
    label.thread.start()
    try:
        assert label.reached.wait(60)
        assert in_child(use, agent) == [1, 0, 1]
    finally:
        label.released.set()
        label.thread.join()


@pytest.mark.filterwarnings("ignore:No verdict")
def test_a_fork_finds_whole_batches(case):
    agent, env = case.agent(1), case.env(1)
    _, lead = case.choose(agent, env)
    batch = [[item] * 50 for item in (*lead, env.pull(0))]

    def count(agent):
        return int(agent.count if hasattr(agent, "count") else agent.counts.sum())

    def use(agent):
        before = count(unpickled(agent))
        agent.update_many(*batch)
        return before, count(agent)

    with repeating(lambda: agent.update_many(*batch)):
        time.sleep(0.002)
        before, after = in_child(use, agent)
    assert (before % 50, after - before) == (0, 50)


@pytest.mark.skipif(not find_spec("torch"), reason="this needs PyTorch")
def test_a_fork_finds_whole_steps_of_a_network():
    from fastbandit.neural import DQN, EnsemblePlusPlus

    options = {"hidden": (4,), "batch_size": 4, "warm_up": 1, "seed": 0}
    for make, step in [
        (lambda: EnsemblePlusPlus(2, **options), lambda agent: agent.update([1, 2], 1)),
        (lambda: DQN(3, 2, **options), lambda agent: agent.update(0, 1, 1, 2, False)),
    ]:
        agent, control = make(), make()
        with repeating(lambda agent=agent, step=step: step(agent)):
            found = [in_child(lambda a: a.__getstate__()["data"], agent) for _ in range(5)]
        for data in found:
            while control.count < data["count"]:
                step(control)
            assert_equal(data, control.__getstate__()["data"])


@pytest.mark.parametrize("options", [{}, {"method": "hyperband", "max_resource": 9}])
def test_a_fork_finds_a_whole_tuner(options):
    def use(tuner):
        twin = unpickled(tuner)
        return run_trials(tuner, 2), run_trials(twin, 2)

    tuner = fb.Tuner(SPACE, seed=0, **options)
    with repeating(lambda: run_trials(tuner, 1)):
        for _ in range(5):
            assert_equal(*in_child(use, tuner))


def test_a_trial_imports_nothing():
    """A child would wait for ever for an import that another thread had begun."""
    script = """
import sys, fastbandit as fb
tuner, before = fb.Tuner({"a": range(30), "b": range(30)}), set(sys.modules)
for _ in range(20):
    trial = tuner.ask()
    tuner.tell(trial, trial.params["a"] * trial.params["b"])
assert set(sys.modules) == before, set(sys.modules) - before
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_being_ready_for_a_fork_keeps_nothing_alive():
    references = [weakref.ref(x) for x in (fb.UCB(2), fb.Tuner(SPACE), fb.BernoulliBandit([1]))]
    gc.collect()
    assert [reference() for reference in references] == [None] * 3
