"""Trials that were out when a tuner was saved, and whose results may never come."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from fastbandit.tuning.history import History, Trial
from fastbandit_core.base import checks

PATIENCE = 15


class LostTrials:
    """Decides when a loaded tuner hands such a trial out again.

    It cannot do so at once: the trial's worker may have outlived the save, and a program that loads
    the tuner for each request would get one trial every time. So it first waits for the results of
    `PATIENCE` newer trials, or of twice as many as were out, if that is more. The wait is saved,
    because it would never end for such a program if each load began it again.
    """

    def __init__(self, history: History) -> None:
        self._history, self._patience = history, PATIENCE
        self._waiting: dict[int, int] = {}  # Each has the first number that counts as newer.
        self.reissued: set[int] = set()  # Two workers may tell these, and the first result counts.

    def reissue(self) -> Trial | None:
        history = self._history
        self._waiting = self._still_waiting()
        if not self._waiting:
            return None
        number = min(self._waiting, key=self._waiting.__getitem__)
        if np.count_nonzero(history.told >= self._waiting[number]) < self._patience:
            return None
        del self._waiting[number]
        self.reissued.add(number)
        return history.trials[number]

    def _still_waiting(self) -> dict[int, int]:
        trials = self._history.trials
        return {n: first for n, first in self._waiting.items() if trials[n].value is None}

    def export_data(self) -> dict[str, Any]:
        return {
            "waiting": np.array(list(self._still_waiting().items()), np.int64).reshape(-1, 2),
            "reissued": np.array(sorted(self.reissued), np.int64),
        }

    def import_data(self, data: Mapping[str, Any]) -> None:
        n = len(self._history)
        waiting = dict(checks.reals("waiting", data["waiting"], 2, 0, n).astype(int).tolist())
        self._waiting = {i: waiting.get(i, n) for i in self._history.running.tolist()}
        self._patience = max(PATIENCE, 2 * len(self._waiting))
        self.reissued = {checks.count("reissued", i, 0, n - 1) for i in data["reissued"].tolist()}
