"""Files and pickles that releases wrote, in a folder for each format, and what each one held.

`recipes` makes the objects, `observe` reads them through public calls, and `records` keeps and
compares what was read. `python -m tests.saved` adds files.
"""

import pickle
from pathlib import Path

import fastbandit as fb

FOLDER = Path(__file__).parent


def kept_files():
    return sorted([*FOLDER.glob("[0-9]*/**/*.fb"), *FOLDER.glob("[0-9]*/*.pickle")])


def load(file):
    return pickle.loads(file.read_bytes()) if file.suffix == ".pickle" else fb.load(file)
