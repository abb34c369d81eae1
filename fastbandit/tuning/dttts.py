"""The published D-TTTS as a tuning method: a configuration is an arm."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from fastbandit.infinite import DTTTS
from fastbandit.tuning.method import Method

if TYPE_CHECKING:
    from fastbandit._typing import Floats, Integers


class DynamicTopTwo(Method):
    def choose(self, rng: np.random.Generator) -> Floats:
        told = self.history.told
        configs, arms = np.unique(self.history.configs[told], return_inverse=True)
        agent = DTTTS(seed=rng)
        # A trial keeps its uniform draw, so its success changes only if its reward does.
        draws = self.stream(0, 0).random(len(self.history))[told]
        agent.update_many(np.sort(arms), (draws < self._rewards(told))[np.argsort(arms)])
        arm = agent.select()
        if arm == len(configs):
            return self.space.draw_new(rng)
        return np.array(self.history.points[configs[arm]])

    def exhausted(self) -> bool:
        return False  # As published, it repeats trials whatever the objective.

    def _rewards(self, told: Integers) -> Floats:
        """Values in [0, 1] stand as they are; otherwise ranks do. A failure earns 0."""
        scores = self.history.scores[told]
        good = np.sort(scores[~np.isnan(scores)])
        shift = self.history.sign < 0
        if len(good) == 0 or (-shift <= good[0] and good[-1] <= 1 - shift):
            return np.nan_to_num(scores + shift)
        ranks = np.searchsorted(good, scores, "left") + np.searchsorted(good, scores, "right")
        return np.where(np.isnan(scores), 0, ranks / (2 * len(good)))

    def ranking_keys(self, numbers: Integers) -> list[NDArray[Any]]:
        return [self.history.scores[numbers]]
