"""What each kept file held, as read by a release that was known to read it rightly."""

import functools
import json
import warnings

import numpy as np

from tests.saved import FOLDER, load
from tests.saved.observe import Near, observe, observer

RELATIVE = 1e-8  # Another order of arithmetic, or another instruction set, stays well inside this.
RESEEDS = 16
TRAINED = ("prediction", "factor", "values", "uncertainty")  # These are what networks show.
VERDICTS = ("done", "recommend", "evidence")


def _place(file):
    folder = FOLDER / file.relative_to(FOLDER).parts[0]
    return folder / "records.json", file.relative_to(folder).as_posix()


@functools.cache
def _read(path):
    return json.loads(path.read_text()) if path.exists() else {}


def recorded(file):
    path, name = _place(file)
    return _read(path).get(name)


def plain(value):
    """The value as JSON holds it, with floats cut to 12 digits."""
    if isinstance(value, Near):
        return plain(value.value)
    if isinstance(value, np.ndarray | np.generic):
        return plain(value.tolist())
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return float(f"{value:.12g}") if isinstance(value, float) else value


def _agree(found, expected, within):
    if isinstance(expected, dict):
        return isinstance(found, dict) and all(
            key in found and _agree(found[key], item, within) for key, item in expected.items()
        )
    if isinstance(expected, list):
        return (
            isinstance(found, list)
            and len(found) == len(expected)
            and all(_agree(*pair, within) for pair in zip(found, expected, strict=True))
        )
    if found == expected or (found != found and expected != expected):
        return True
    numbers = isinstance(found, int | float) and isinstance(expected, int | float)
    return numbers and abs(found - expected) <= within + RELATIVE * min(abs(found), abs(expected))


def differences(seen, record):
    """Each recorded key that was not seen with its value, mapped to words that say how."""
    wrong = {}
    for key, expected in record.items():
        found = seen.get(key, "nothing")
        within = found.within if isinstance(found, Near) else 1e-11
        if isinstance(expected, dict) and "within" in expected:
            expected, within = expected["about"], expected["within"]
        if not _agree(plain(found), expected, within):
            wrong[key] = f"{key}: found {plain(found)}, but recorded {expected}"
    return wrong


def _stopping_round(item):
    """The number of further rewards that end a search which is still running, if any do."""
    if getattr(item, "done", True):
        return None
    watcher = observer(item)
    with warnings.catch_warnings(action="ignore"):
        for step in range(1000):
            watcher.feed(step)
            if item.done:
                return step + 1
    return None


def new_record(file):
    """Observe a file, leaving out what depends on its random stream or on when a search checks."""
    seen, twins = observe(load(file)), []
    record = plain(seen)
    for seed in range(RESEEDS if observer(load(file)).may_draw else 0):
        twin = load(file)
        twin.reseed(seed)
        twins.append(observe(twin))
    for key in {key for twin in twins for key in differences(twin, record)}:
        if key.endswith("after 0") and not key.startswith(("recommend", "sampling")):
            continue  # Reseeding redraws an untrained agent's particles, but loading must not.
        del record[key]
        if isinstance(seen[key], Near) and key.startswith(TRAINED):
            # Training draws noise, so allow eight standard deviations of the reseeded runs.
            runs = np.array([plain(twin[key]) for twin in twins])
            within = 8 * runs.std(axis=0, ddof=1).max() + seen[key].within
            record[key] = plain({"about": runs.mean(axis=0).round(6), "within": within})
    if stop := _stopping_round(load(file)):
        for stage in observer(load(file)).stages[1:]:
            if stage / 1.25 - 10 <= stop <= stage * 1.25 + 10:
                for name in VERDICTS:
                    record.pop(f"{name} after {stage}", None)
    return record


def add_record(file):
    """Record a file that has no record. Each takes one line, so a diff shows which were added."""
    path, name = _place(file)
    records = _read(path)
    if name not in records:
        records[name] = new_record(file)
        lines = (
            f"{json.dumps(key)}:{json.dumps(records[key], separators=(',', ':'))}"
            for key in sorted(records)
        )
        path.write_text("{\n" + ",\n".join(lines) + "\n}\n")
