"""What is particular to Numba. tests/embedding compares its decisions with Python's."""

import os
import pickle
import subprocess
import sys
import tomllib
from pathlib import Path

import numpy as np
import pytest

import fastbandit as fb

numba = pytest.importorskip("numba")

import fastbandit.integrations.numba  # noqa: E402

IN_PROCESSES = """
import joblib, numba
import fastbandit as fb

@numba.njit
def play(agent):
    agent.update(1, 1.0)
    return agent

agents = joblib.Parallel(2)([joblib.delayed(play)(fb.UCB(2))])
assert agents[0].counts.tolist() == [0, 1]
"""


def test_the_entry_point_serves_a_process_that_never_imports_the_adapter(tmp_path):
    # A checkout need not be installed, so write the metadata that installing it would.
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    (metadata := tmp_path / "checkout-0.dist-info").mkdir()
    (metadata / "METADATA").write_text("Name: checkout\nVersion: 0\n")
    target = project["entry-points"]["numba_extensions"]["init"]
    (metadata / "entry_points.txt").write_text(f"[numba_extensions]\ninit = {target}\n")
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(tmp_path), *sys.path])}
    subprocess.run([sys.executable, "-c", IN_PROCESSES], check=True, env=environment)


def select(agent, features):
    return agent.select(features)


def update(agent, features):
    agent.update(features, 1.0)


def update_arm(agent, features):
    agent.update(1, features, 1.0)


@pytest.mark.parametrize("call", [select, update, update_arm])
def test_it_takes_the_shapes_that_python_does(call):
    compiled = numba.njit(call)
    for make in (fb.LinearTS, lambda dim, seed: fb.PerArm(fb.LinearTS(dim), 2, seed=seed)):
        for dim, shape in [
            (4, (4,)),
            (4, (1, 4)),
            (4, (2, 2)),
            (4, (4, 1)),
            (4, (2, 2, 4)),
            (1, ()),
        ]:
            ours, theirs, features = make(dim, seed=0), make(dim, seed=0), np.ones(shape)
            before = pickle.dumps(theirs)
            try:
                expected = call(ours, features)
            except (TypeError, ValueError):
                with pytest.raises(ValueError, match=r"features|arm|kind of agent"):
                    compiled(theirs, features)
                assert pickle.dumps(theirs) == before
            else:
                assert compiled(theirs, features) == expected
                np.testing.assert_array_equal(theirs.mean, ours.mean)
