"""The time to import, in a fresh interpreter."""

import subprocess
import sys

import pytest

CODE = {
    "fastbandit": "import fastbandit as fb; fb.ThompsonSampling",
    "NumPy": "import numpy",
    "pymab": "import pymab",
}


@pytest.mark.parametrize("contestant", CODE)
def test_import(race, contestant):
    command, target = (
        [sys.executable, "-c", CODE[contestant]],
        1 / 1.5 if contestant == "NumPy" else None,
    )
    race(
        "start Python and import",
        contestant,
        subprocess.check_call,
        1,
        lambda: (command,),
        target,
        20,
    )
