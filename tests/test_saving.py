"""The file format: atomic, checked, and data only."""

import json
import os
import pickle
import shutil
import signal
import subprocess
import sys
import time
import zipfile

import numpy as np
import pytest
from hypothesis import given, note, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import fastbandit as fb
from tests import saved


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
    manifest = json.loads(members["fastbandit.json"])
    change(manifest)
    with zipfile.ZipFile(path, "w") as new:
        for name, content in {**members, "fastbandit.json": json.dumps(manifest)}.items():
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
def test_an_edited_manifest_loads_or_says_that_it_is_damaged(tmp_path_factory, rng):
    def edit(manifest):
        parent, key = rng.choice(list(nodes(manifest["item"]))[: rng.choice([40, 10_000])])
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
    rewrite(path, lambda manifest: manifest.update(format=99))
    with pytest.raises(ValueError, match="newer fastbandit"):
        fb.load(path)


@pytest.mark.parametrize("name", ["collections.Counter", "fastbandit.simulate", "fastbandit.Table"])
def test_a_file_can_name_only_our_saved_classes(path, name):
    rewrite(path, lambda manifest: manifest.update(item={"object": [name, []]}))
    with pytest.raises(ValueError, match="unknown object"):
        fb.load(path)


@pytest.mark.parametrize("entry", [["|O", [1]], ["<f8", [10**12]], ["<f8", [-2]], ["<f4", [357]]])
def test_a_wrong_description_of_an_array_is_refused(path, entry):
    rewrite(path, lambda manifest: manifest["arrays"].__setitem__(0, entry))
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
