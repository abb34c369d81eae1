"""The time to import, in a fresh interpreter."""

import subprocess
import sys

import pytest

CODE = {
    "fastbandit": "import fastbandit as fb; fb.ThompsonSampling",
    "NumPy": "import numpy",
    "pymab": "import pymab",
}


@pytest.mark.parametrize("name", CODE)
def test_import(race, name):
    command, target = [sys.executable, "-c", CODE[name]], 1 / 1.5 if name == "NumPy" else None
    race("start Python and import", name, subprocess.check_call, 1, lambda: (command,), target, 20)
