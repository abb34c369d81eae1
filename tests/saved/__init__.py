"""Saved agents, in a folder for each format. A file is named after its case in tests/families."""

from pathlib import Path

from tests.families import all_cases

FOLDER = Path(__file__).parent
CASES = {case.name: case for case in all_cases()}
