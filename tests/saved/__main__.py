"""Save the cases that match the given patterns. A file that is already there is never replaced."""

import fnmatch
import sys

import fastbandit as fb
from fastbandit.saving.archive import FORMAT
from tests.saved import CASES, FOLDER

if __name__ == "__main__":
    for name in {name for pattern in sys.argv[1:] for name in fnmatch.filter(CASES, pattern)}:
        case, path = CASES[name], FOLDER / str(FORMAT) / f"{name}.fb"
        if not path.exists():
            agent = case.agent(0)
            case.play(agent, case.env(0), 300)
            agent.believed = case.beliefs(agent)
            path.parent.mkdir(exist_ok=True)
            fb.save(agent, path)
