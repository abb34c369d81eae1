"""The file format: atomic, checked, and data only."""

import inspect
import json
import os
import pickle
import shutil
import signal
import stat
import subprocess
import sys
import time
import zipfile
from contextlib import nullcontext, suppress

import numpy as np
import pytest
from hypothesis import given, note, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy import stats

import fastbandit as fb
from fastbandit_core.agent import Agent
from fastbandit_core.base.saving import read_state
from tests import saved
from tests.families import AGENTS


def trained(arms=("a", "b", "c")):
    agent = fb.ThompsonSampling(arms, seed=0)
    agent.update_many(agent.select_many(50), np.arange(50) % 3 == 0)
    return agent


@pytest.fixture
def path(tmp_path):
    fb.save(trained(), tmp_path / "agent.fb")
    return tmp_path / "agent.fb"


def test_labels_come_back_as_they_were(tmp_path):
    labels = ["é\n\udc80", b"\xff", 1, 2.5, None, False, (b"", (1, np.inf)), 10**30, np.int64(7)]
    fb.save(trained(labels), tmp_path / "agent")
    found = fb.load(str(tmp_path / "agent")).arms
    assert found == labels
    assert [type(x) for x in found[:-1]] == [type(x) for x in labels[:-1]]


@pytest.mark.parametrize("kind", [list, tuple])
@pytest.mark.parametrize("first", [0, -(2**63), 2**63, True, 1.0, -0.0, np.inf, np.nan])
@pytest.mark.parametrize("rest", [7, 7.0])
def test_long_sequences_of_numbers_keep_their_types(tmp_path, kind, first, rest):
    agent = trained()
    agent.kept = kind([first, *[rest] * 50])
    fb.save(agent, tmp_path / "agent")
    assert repr(fb.load(tmp_path / "agent").kept) == repr(agent.kept)


def with_unnamed_arms(cls, n):
    """The agent with about n arms, each with a prior of its own where that is possible."""
    parameters, rng = inspect.signature(cls).parameters, np.random.default_rng(0)
    if cls is fb.PerArm:
        agent = cls(fb.LinearTS(2), n + 1)
    elif "features" in parameters:
        agent = cls(rng.normal(size=(n, 2)), **dict.fromkeys({"budget"} & {*parameters}, 50_000))
    elif "arms" in parameters:
        options = {"budget": 50_000, "horizon": 50_000}
        options["model"] = fb.Bernoulli(1 + rng.random(n + 1))
        if cls is fb.TTEI:
            options["model"] = fb.Gaussian()
        agent = cls(n + 1, **{name: x for name, x in options.items() if name in parameters})
    else:  # It takes its arms from a reservoir.
        sizes = {fb.DTTTS: (), fb.HTTTS: (n * n,), fb.SiRI: (12 * n * n,), fb.ISHA: (12 * n,)}
        agent = cls(*sizes.get(cls, (n,)))
        agent.update(n - 1, 1) if cls is fb.DTTTS else agent.select()
    with suppress(AttributeError, ValueError):  # Not every agent's arms can change.
        agent.remove_arm(0)
    return agent


WITH_ARMS = [
    cls
    for cls in AGENTS
    if issubclass(cls, Agent) and "dim" not in inspect.signature(cls).parameters
]


@pytest.mark.parametrize("cls", WITH_ARMS)
def test_the_header_does_not_grow_with_unnamed_arms(tmp_path, cls):
    sizes = []
    for n in (3, 2000 if cls in (fb.LinGame, fb.LinGameC) else 3000):  # That is their limit.
        fb.save(with_unnamed_arms(cls, n), tmp_path / "agent")
        with zipfile.ZipFile(tmp_path / "agent") as zipped:
            sizes.append(zipped.getinfo("fastbandit.json").file_size)
    assert sizes[1] < sizes[0] + 200  # The lengths of the arrays have more digits.


def tuned(method, **options):
    space = {"x": stats.uniform(), "k": [1, 2]}
    tuner = fb.Tuner(space, method=method, seed=0, **options)
    for _ in range(12):
        trial = tuner.ask()
        tuner.tell(trial, trial.params["x"])
    return tuner


ENVIRONMENT = "rng seeded noise truth highest lowest "
POOL = ENVIRONMENT + "pool pool_means order rows "
TRIALS = "key proposal_key seeded points values errors params.x waiting reissued "


@pytest.mark.parametrize(
    ("make", "names"),
    [
        (lambda: fb.GaussianBandit([0, 1]), ENVIRONMENT),
        (lambda: fb.ChangingBandit([[0, 1]], 2), ENVIRONMENT + "phase elapsed"),
        (lambda: fb.ClassificationBandit(np.eye(2), [0, 1]), ENVIRONMENT + "context order shown"),
        (lambda: fb.LinearBandit(np.eye(2), [0, 1]), ENVIRONMENT + "rows theta"),
        (lambda: fb.QuadraticBandit(2), POOL + "root"),
        (lambda: fb.NetworkBandit(2), POOL + "weights"),
        (lambda: fb.ReservoirBandit(1, 1), "rng seeded noise key"),
        (
            lambda: fb.DeepSea(2),
            "rng seeded mapping row column strayed episodes bad_episodes treasures",
        ),
        (lambda: tuned("hyperband", max_resource=9), TRIALS + "resources brackets"),
        (
            lambda: tuned("model"),
            TRIALS + "model.log_scales model.n_fitted model.noisy model.queue",
        ),
    ],
)
def test_the_names_of_saved_data_do_not_change(make, names):
    state = make().__getstate__()
    assert (state["format"], sorted(state["data"])) == (5, sorted(names.split()))


def test_an_old_environment_keeps_its_arrays_whatever_their_names():
    names = ["pool.pulls", "newest_link", "sampler", "posterior.carries", "a.size", "a.order"]
    arrays = {name: np.arange(420).reshape(2, -1) for name in ["rng", "noise", "truth", *names]}
    old = {"format": 1, "settings": {"room": 3}, "state": arrays, "attributes": {}}
    state = read_state(old)
    assert state["settings"] == {"room": 3}
    assert state["data"].keys() == {*arrays, "seeded"}
    for name in names:
        assert_array_equal(state["data"][name], np.arange(420))


@pytest.mark.parametrize("dtype", [str, bytes, object])
def test_a_data_set_with_text_labels_is_saved(tmp_path, dtype):
    labels = np.array(["tea", "juice", "tea"], dtype)
    fb.save(fb.ClassificationBandit(np.eye(3), labels, seed=0), tmp_path / "env")
    assert_array_equal(fb.load(tmp_path / "env").classes, labels[[1, 0]], strict=True)


class Mine(fb.UCB):
    pass


@pytest.mark.parametrize("item", [fb.UCB([len, abs]), fb.UCB([1j]), Mine(2), {"a": 1}], ids=repr)
def test_what_is_not_data_points_to_pickle_and_spares_the_old_file(path, item):
    before = path.read_bytes()
    with pytest.raises(TypeError, match="pickle"):
        fb.save(item, path)
    assert path.read_bytes() == before
    assert os.listdir(path.parent) == [path.name]


def test_another_process_continues_alike(path):
    code = "import sys, fastbandit as fb; print(*fb.load(sys.argv[1]).select_many(200))"
    found = subprocess.check_output([sys.executable, "-c", code, path], text=True)
    assert found.split() == list(trained().select_many(200))


def test_a_truncated_file_says_so(path):
    whole = path.read_bytes()
    for size in [0, 1, 5, *range(50, len(whole), 197), len(whole) - 1]:
        path.write_bytes(whole[:size])
        with pytest.raises(ValueError, match="truncated"):
            fb.load(path)


@pytest.mark.skipif(not os.path.isdir("/dev/fd"), reason="needs a name for a pipe")
def test_a_file_can_come_through_a_pipe(path):
    with subprocess.Popen(["cat", path], stdout=subprocess.PIPE) as source:
        agent = fb.load(f"/dev/fd/{source.stdout.fileno()}")
    assert_array_equal(agent.select_many(50), trained().select_many(50))


def test_a_flipped_bit_is_noticed_or_harmless(path):
    whole, rng, noticed = path.read_bytes(), np.random.default_rng(0), 0
    for place in rng.choice(len(whole), 400, replace=False):
        damaged = bytearray(whole)
        damaged[place] ^= 1 << rng.integers(8)
        path.write_bytes(damaged)
        try:
            agent = fb.load(path)
        except ValueError as error:
            noticed += 1
            assert "damaged" in str(error)
        else:  # such as a timestamp
            assert_array_equal(agent.select_many(50), trained().select_many(50))
    assert noticed > 250


def rewrite(path, change):
    with zipfile.ZipFile(path) as old:
        members = {name: old.read(name) for name in old.namelist()}
    header = json.loads(members["fastbandit.json"])
    change(header)
    with zipfile.ZipFile(path, "w") as new:
        for name, content in {**members, "fastbandit.json": json.dumps(header)}.items():
            new.writestr(name, content)


ODD_JSON = [None, True, -1, 0, 2, 10**11, 0.5, 1e300, "x", [], [0], {"float": "nan"}, {"array": 0}]


def nodes(tree):
    """Each container in the JSON, with each of its keys."""
    for key in tree if isinstance(tree, dict) else range(len(tree)):
        yield tree, key
        if isinstance(tree[key], dict | list):
            yield from nodes(tree[key])


@pytest.mark.filterwarnings("ignore::RuntimeWarning", "ignore::UserWarning")
@settings(max_examples=200)
@given(rng=st.randoms(use_true_random=True))
def test_an_edited_header_loads_or_says_that_it_is_damaged(tmp_path_factory, rng):
    def edit(header):
        parent, key = rng.choice(list(nodes(header["item"]))[: rng.choice([40, 10_000])])
        note((source, str(parent)[:200], key))
        parent[key] = rng.choice(ODD_JSON)
        note(parent[key])

    files = sorted(saved.FOLDER.glob(rng.choice(["*/*.fb", "*/others/T*.fb"])))
    source = rng.choice([file for file in files if "neural" not in file.name])
    path = shutil.copy(source, tmp_path_factory.getbasetemp() / "edited.fb")
    rewrite(path, edit)
    try:
        item = fb.load(path)
    except ValueError as error:
        assert "damaged" in str(error)
    else:
        assert hasattr(item, "__setstate__") and repr(item)


def test_a_newer_file_says_so(path):
    rewrite(path, lambda header: header.update(format=99))
    with pytest.raises(ValueError, match="newer fastbandit"):
        fb.load(path)


@pytest.mark.parametrize("name", ["collections.Counter", "fastbandit.simulate", "fastbandit.Table"])
def test_a_file_can_name_only_our_saved_classes(path, name):
    rewrite(path, lambda header: header.update(item={"object": [name, []]}))
    with pytest.raises(ValueError, match="unknown object"):
        fb.load(path)


@pytest.mark.parametrize("entry", [["|O", [1]], ["<f8", [10**12]], ["<f8", [-2]], ["<f4", [357]]])
def test_a_wrong_description_of_an_array_is_refused(path, entry):
    rewrite(path, lambda header: header["arrays"].__setitem__(0, entry))
    with pytest.raises(ValueError, match="damaged"):
        fb.load(path)


def test_a_users_arrays_come_back_whatever_their_layout(tmp_path):
    agent, grid = trained(), np.arange(12.0).reshape(3, 4)
    agent.kept = [grid.T, grid[::-1, ::2], grid[0, ::2], grid[:0], np.array(3), grid > 4]
    agent.kept += [grid.astype(">i2")]
    fb.save(agent, tmp_path / "agent")
    for found, array in zip(fb.load(tmp_path / "agent").kept, agent.kept, strict=True):
        assert_array_equal(found, array, strict=True)
        assert found.flags.writeable


def test_a_pickle_is_not_loaded(path):
    path.write_bytes(pickle.dumps(trained()))
    with pytest.raises(ValueError, match="not written by"):
        fb.load(path)


@pytest.mark.skipif(sys.platform == "win32", reason="POSIX modes and links")
def test_saving_keeps_a_files_mode_and_follows_links(path):
    path.chmod(0o600)
    (link := path.with_name("link")).symlink_to(path)
    fb.save(fb.UCB(5), link)
    assert link.is_symlink()
    assert (path.stat().st_mode & 0o777, len(fb.load(path).arms)) == (0o600, 5)


@pytest.mark.skipif(sys.platform == "win32", reason="POSIX pipes")
def test_only_a_regular_file_is_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    (link := tmp_path / "link").symlink_to(pipe)
    for target in pipe, link:
        with pytest.raises(ValueError, match="not a regular file"):
            fb.save(trained(), target)
    with pytest.raises(IsADirectoryError):
        fb.save(trained(), tmp_path)
    assert pipe.is_fifo() and sorted(os.listdir(tmp_path)) == ["link", "pipe"]


@pytest.mark.skipif(sys.platform == "win32", reason="POSIX owners")
@pytest.mark.parametrize("allowed", [True, False])
def test_another_users_file_keeps_its_owner_or_is_refused(path, monkeypatch, allowed):
    """Only root can make such a file, so the system's answers are imitated."""
    real, before, calls = os.stat(path), path.read_bytes(), []
    theirs = os.stat_result((*real[:4], real.st_uid + 1, real.st_gid + 2, *real[6:]))

    def fchown(descriptor, *owner):
        calls.append(owner)
        if not allowed:
            raise PermissionError

    with monkeypatch.context() as patch:
        patch.setattr("fastbandit.saving.atomic._existing", lambda _: theirs)
        patch.setattr(os, "fchown", fchown)
        with nullcontext() if allowed else pytest.raises(PermissionError, match="owner"):
            fb.save(fb.UCB(5), path)
    assert calls == [(theirs.st_uid, theirs.st_gid)]
    assert (path.read_bytes() != before) == allowed
    assert os.listdir(path.parent) == [path.name]


@pytest.mark.skipif(sys.platform == "win32", reason="folders cannot be synced")
def test_the_file_is_synced_before_the_rename_and_its_folder_after(tmp_path, monkeypatch):
    path, synced = tmp_path / "agent", []

    def fsync(descriptor):
        synced.append((stat.S_ISDIR(os.fstat(descriptor).st_mode), path.exists()))

    monkeypatch.setattr(os, "fsync", fsync)
    monkeypatch.chdir(tmp_path)
    fb.save(trained(), "agent")
    assert synced == [(False, False), (True, True)]


SAVER = """
import os, sys
import fastbandit as fb

agent = fb.ThompsonSampling(2000)
fb.save(agent, sys.argv[1])
for line in sys.stdin:  # a fork starts far sooner than a new interpreter
    if os.fork() == 0:
        for turn in range(10_000):
            agent.update_many([0, 1999], [1, 0])
            fb.save(agent, sys.argv[1])
            if turn == 0:  # from here on, however slow the machine, it does little but save
                print(os.getpid(), flush=True)
        os._exit(0)
    os.wait()
    print("ended", flush=True)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="forks")
def test_a_process_ended_while_saving_leaves_a_whole_file(tmp_path):
    path, pipes = tmp_path / "agent", {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    moved_on = 0
    with subprocess.Popen([sys.executable, "-c", SAVER, path], text=True, **pipes) as saver:
        for pause in np.random.default_rng(0).uniform(0, 0.03, 100):
            print(file=saver.stdin, flush=True)
            child = int(saver.stdout.readline())
            time.sleep(pause)
            os.kill(child, signal.SIGKILL)
            assert saver.stdout.readline() == "ended\n"
            counts = fb.load(path).counts
            assert counts[0] == counts[-1] > 0
            moved_on += counts[0] > 1
    # The ends did meet later saves. One that falls during the renaming leaves no draft.
    assert moved_on + len(list(tmp_path.glob(".*.tmp"))) > 10


def test_a_failed_save_names_what_was_given(tmp_path):
    path = tmp_path / "missing" / "agent.fb"
    with pytest.raises(FileNotFoundError) as caught:
        fb.save(trained(), path)
    assert caught.value.filename == str(path)
    with pytest.raises(TypeError, match=r"save\(item, path\).* a str"):
        fb.save(str(path), trained())
    with pytest.raises(TypeError, match=r"\.tuner.* a Search"):
        fb.save(fb.tune(lambda _: 0, {"x": [1]}, 1), tmp_path / "search.fb")
