"""The package as a whole: its import, its command and its saved agents."""

import copy
import pickle
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import fastbandit as fb
from fastbandit import cli, reproduce
from tests import manual

ROOT = Path(__file__).parents[1]


def test_import_leaves_the_heavy_libraries_until_they_are_needed():
    code = "import sys; from fastbandit import *; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert not loaded & {"scipy", "joblib", "tqdm", "matplotlib", "pandas", "numpy.random"}


IMPORT_ORDER = """
import builtins, sys
import fastbandit

def spy(name, *arguments, **options):
    package = name.rpartition(".")[0]
    if package.startswith("fastbandit.") and package not in sys.modules and package not in LAZY:
        print(name)
    return real(name, *arguments, **options)

LAZY = {"fastbandit.saving"}  # It imports none of its modules.
real, builtins.__import__ = builtins.__import__, spy
for part in sys.argv[1:]:
    for name in [name for name in sys.modules if name.startswith("fastbandit.")]:
        del sys.modules[name]
    real(f"fastbandit.{part}")
"""


def test_no_module_is_imported_before_its_package():
    """That order of locks is what lets two threads' first imports collide."""
    assert subprocess.check_output([sys.executable, "-c", IMPORT_ORDER, *fb._PARTS]) == b""


def test_type_checkers_see_the_parts_that_are_imported():
    typed = re.findall(r"from fastbandit\.(\w+) import \*", Path(fb.__file__).read_text())
    assert typed == sorted(fb._PARTS)
    assert not hasattr(fb, "nothing")


def test_the_reference_lists_every_public_name():
    reference = (ROOT / "docs" / "api.md").read_text()
    sample = (ROOT / "docs" / "architecture.md").read_text()  # .ci/sanitize adds its agent
    assert [
        x for x in fb.__all__ if not re.search(rf"`{x}\b|class {x}\(", reference + sample)
    ] == []


def test_every_sample_in_the_manual_is_one_that_ci_runs():
    built = {"embedding.md", "architecture.md"}  # by .ci/wheel and .ci/sanitize
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for language, code in manual.BLOCK.findall(page.read_text()):
            is_file = page.name in built and manual.PATH.match(code)
            assert language in ("sh", "text") or code.startswith(">>>") or is_file, code


def test_the_manuals_links_lead_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), (page, path)
            titles = re.findall(r"^#+ (.*)", target.read_text(), re.M) if anchor else [""]
            assert anchor in [re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles]


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    with pytest.raises(ImportError, match=r"fastbandit\[plot\]"):
        fb.simulate(fb.UCB(1), fb.BernoulliBandit([1]), 5).plot()


@pytest.mark.parametrize("name", reproduce.descriptions())
def test_reproduce(name, tmp_path, capsys):
    assert cli.main(["reproduce", name, "--quick", "--out", str(tmp_path)]) == 0
    assert len(capsys.readouterr().out.splitlines()) > 3
    assert (tmp_path / f"{name}.png").stat().st_size > 10_000


@pytest.mark.parametrize(
    ("damage", "match"),
    [
        (lambda saved: saved.update(format=99), "newer fastbandit"),
        (lambda saved: saved["data"].pop("rng"), "rng is missing"),
        (lambda saved: saved["data"].update(rng=np.ones((4, 8))), "rng has the wrong type"),
        (lambda saved: saved["resume"].update(bytes=np.zeros(8, np.uint8)), "resume holds"),
        (lambda saved: saved["settings"].update(arms=4), "wrong shape"),
    ],
)
def test_saved_state_that_does_not_fit_is_refused(damage, match):
    new, arguments, saved = pickle.loads(pickle.dumps(fb.UCB(3).__reduce__()))
    damage(saved)
    with pytest.raises(ValueError, match=match):
        new(*arguments).__setstate__(saved)


class Noted(fb.UCB):
    __slots__ = ("slot",)


class Forgetful(Noted):
    def __getstate__(self):
        return super().__getstate__() | {"attributes": {}}


@pytest.mark.parametrize(("kind", "expected"), [(Noted, [1, 2]), (Forgetful, [None, None])])
def test_a_copy_keeps_what_a_pickle_would(kind, expected):
    agent = kind(3, seed=0)
    agent.slot, agent.note = 1, 2
    agent.update(1, 0.5)
    twin = copy.copy(agent)
    assert [getattr(twin, name, None) for name in ("slot", "note")] == expected
    assert pickle.dumps(twin) == pickle.dumps(agent)


def test_a_subclass_may_be_copied_by_its_constructor_alone():
    class Fresh(fb.UCB):
        def __reduce__(self):
            return Fresh, (self.arms,)

    agent = Fresh(["a", "b"])
    agent.update("a", 1)
    assert (copy.copy(agent).arms, copy.copy(agent).counts.sum()) == (agent.arms, 0)


def test_demo(capsys):
    assert cli.main(["demo"]) == 0
    rows = [line.rsplit(maxsplit=5) for line in capsys.readouterr().out.splitlines()]
    regrets = [float(row[1]) for row in rows if row and "greedy" in row[0]]
    thompson = [float(row[1]) for row in rows if row and ("Thompson" in row[0] or "++" in row[0])]
    assert len(regrets) == len(thompson) == 3
    assert max(thompson) < min(regrets)


def test_an_adapter_is_an_attribute_without_an_import():
    pytest.importorskip("optuna")
    code = "import fastbandit as fb; fb.integrations.optuna.TopTwoSampler"
    subprocess.run([sys.executable, "-c", code], check=True)
    assert not hasattr(fb.integrations, "nothing")
