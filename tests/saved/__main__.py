"""Keep files of the current format, and record what they hold. Nothing is ever replaced."""

import argparse
import fnmatch
import json
import pickle
import tempfile
import zipfile
from pathlib import Path

import fastbandit as fb
from tests.saved import FOLDER, kept_files
from tests.saved.recipes import ONLY_PICKLED, RECIPES
from tests.saved.records import add_record


def current_format():
    with tempfile.TemporaryDirectory() as folder:
        fb.save(fb.Uniform(2), path := Path(folder, "agent.fb"))
        with zipfile.ZipFile(path) as zipped:
            return json.loads(zipped.read("fastbandit.json"))["format"]


def add_files(patterns, as_pickles):
    folder = FOLDER / str(current_format())
    folder.mkdir(exist_ok=True)
    for name in sorted({name for pattern in patterns for name in fnmatch.filter(RECIPES, pattern)}):
        pickled = as_pickles or name in ONLY_PICKLED
        path = folder / f"{name}.{'pickle' if pickled else 'fb'}"
        if path.exists():
            continue
        if pickled:
            path.write_bytes(pickle.dumps(RECIPES[name]()))
        else:
            fb.save(RECIPES[name](), path)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m tests.saved", description=__doc__)
    parser.add_argument("patterns", nargs="*", help="names of recipes, such as 'UCB-*'")
    parser.add_argument("--pickle", action="store_true", help="write pickles instead")
    options = parser.parse_args()
    add_files(options.patterns, options.pickle)
    for file in kept_files():
        add_record(file)
