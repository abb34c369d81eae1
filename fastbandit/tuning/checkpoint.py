"""The file that a search is saved to as it goes, and resumed from."""

from __future__ import annotations

import copy
import os
import time
import warnings
from typing import Any

import numpy as np

from fastbandit.saving import load, save
from fastbandit.saving.distributions import is_named
from fastbandit.tuning.tuner import Tuner, same_trial

Path = str | os.PathLike[str]
SMALL = 5000  # Every trial is saved while trials times parameters stay below this.
WORK_PER_SAVE = 10  # After that, the search runs this many times as long as a save takes.


class Checkpoint:
    """`tuner` is the one to carry on: the one given, unless the file's has gone further."""

    def __init__(self, path: Path, given: Tuner, seeded: bool) -> None:
        self.path, self.name = path, f"the checkpoint {os.fspath(path)}"
        self.tuner = self._resume(given, seeded) if os.path.exists(path) else given
        try:
            self._save()  # A bad path or space should fail before any trial is paid for.
        except TypeError as error:
            advice = "list names in the space, and look the objects up in the objective"
            raise TypeError(f"this space cannot go in a checkpoint; {advice} ({error})") from None
        self._start = self.tuner if len(self.tuner._history.succeeded) else copy.copy(self.tuner)

    def _resume(self, given: Tuner, seeded: bool) -> Tuner:
        saved = load(self.path)
        if not isinstance(saved, Tuner):
            raise ValueError(f"{self.name} holds a {type(saved).__name__}, not a Tuner")
        saved._require(given._settings, self.name)
        if odd := _outline(saved).items() ^ _outline(given).items():
            raise ValueError(f"{self.name} is of a search over another space: see {min(odd)[0]!r}")
        behind, ahead = sorted([saved, given], key=lambda tuner: len(tuner.trials))
        pairs = list(zip(behind.trials, ahead.trials, strict=False))
        if not all(same_trial(*pair) for pair in pairs):
            raise ValueError(f"{self.name} has other trials than the Tuner given: remove one")
        if seeded and ahead._method.key != given._method.key:
            warnings.warn(f"{self.name} began with another seed, and goes on with it", stacklevel=4)
        for known, own in pairs:
            if known.value is not None and own.value is None:
                ahead._tell(own, known.value, known.error)
        return ahead

    def _save(self) -> None:
        began = time.monotonic()
        save(self.tuner, self.path)
        now, small = time.monotonic(), self.tuner._history.points.size < SMALL
        self._due, self._behind = now if small else now + WORK_PER_SAVE * (now - began), False

    def keep(self) -> None:
        """Call after each trial. A save takes time in proportion to the whole search."""
        self._behind = True
        if time.monotonic() >= self._due:
            self._save()

    def close(self, take_back: bool) -> None:
        """Taking back trials that only found a bug lets the fixed objective start clean."""
        if take_back:
            save(self._start, self.path)
        elif self._behind:
            self._save()


def _quantiles(distribution: Any) -> Any:
    levels = np.linspace(0, 1, 9)
    if not is_named(distribution):
        return distribution.ppf(levels).tolist()
    # Saving widens float32 arguments, so they are widened here too.
    args = [np.asarray(x).tolist() for x in distribution.args]
    kwds = {name: np.asarray(x).tolist() for name, x in distribution.kwds.items()}
    return distribution.dist.ppf(levels, *args, **kwds).tolist()


def _outline(tuner: Tuner) -> dict[str, str]:
    """Return each parameter's options or some quantiles, as distributions cannot be compared."""
    return {
        name: repr(given if isinstance(given, list) else _quantiles(given))
        for name, given in tuner._space.given.items()
    }
