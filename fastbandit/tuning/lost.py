"""Trials that were out when a tuner was saved, and whose results may never come."""

from __future__ import annotations

import numpy as np

from fastbandit.tuning.history import History, Trial

PATIENCE = 15


class LostTrials:
    """Decides when a loaded tuner hands such a trial out again.

    It cannot do so at once: the trial's worker may have outlived the save, and a program that loads
    the tuner for each request would get one trial every time. So it first waits for the results of
    `PATIENCE` newer trials, or of twice as many as were out, if that is more.
    """

    def __init__(self, history: History) -> None:
        self._history, self._first_new = history, len(history)
        self._waiting: list[int] = history.running.tolist()
        self._patience = max(PATIENCE, 2 * len(self._waiting))
        self.reissued: set[int] = set()  # Two workers may tell these, and the first result counts.

    def reissue(self) -> Trial | None:
        history = self._history
        self._waiting = [number for number in self._waiting if history.trials[number].value is None]
        if not self._waiting or np.count_nonzero(history.told >= self._first_new) < self._patience:
            return None
        self.reissued.add(number := self._waiting.pop(0))
        return history.trials[number]
