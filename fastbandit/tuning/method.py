"""The interface of a tuning method, and the simplest one."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from fastbandit.tuning.history import History, Proposal
from fastbandit.tuning.space import Space
from fastbandit_core.base import checks
from fastbandit_core.rng import seed_key

if TYPE_CHECKING:
    from fastbandit._typing import Floats, Integers, Seed

SURE_REPEATS = 3  # This many must agree before a search ends for want of new configurations.


class Method:
    """Random search, which other methods refine. All that they know is in the history."""

    def __init__(self, space: Space, history: History, seed: Seed) -> None:
        # NumPy would import these in the first `ask`, and a fork just then would hang its child.
        import numpy.ma
        import numpy.random  # noqa: F401

        self.space, self.history = space, history
        self.reseed(seed)

    def reseed(self, seed: Seed) -> None:
        """Propose from another stream. Once there are trials, the way they are ranked stays."""
        self.proposal_key, self.seeded = seed_key(seed).tolist(), seed is not None
        if len(self.history) == 0:
            self.key = self.proposal_key

    def export_data(self) -> dict[str, Any]:
        """Return the method's own arrays for a saved state."""
        return {
            "key": np.array(self.key, np.uint64),
            "proposal_key": np.array(self.proposal_key, np.uint64),
            "seeded": np.array(self.seeded, np.int64),
        }

    def import_data(self, data: Mapping[str, Any]) -> None:
        """Take those arrays. This raises if the method cannot go on from them and the history."""
        self.key, self.proposal_key = (
            [checks.count(name, word, 0, None) for word in data[name].tolist()]
            for name in ("key", "proposal_key")
        )
        self.seeded = bool(checks.count("seeded", data["seeded"].item(), 0, 1))

    def stream(self, *path: int) -> np.random.Generator:
        """Return a stream for draws that are made again and again, and must come out the same."""
        return np.random.default_rng([*self.key, len(path), *path])

    def proposal_stream(self, *path: int) -> np.random.Generator:
        return np.random.default_rng([*self.proposal_key, len(path), *path])

    def propose(self, budget: int | None) -> Proposal | None:
        """Return the next trial, or None if a search with this budget has none just now."""
        if budget is not None and (len(self.history) >= budget or self.exhausted()):
            return None
        return Proposal(self.choose(self.proposal_stream(len(self.history))))

    def exhausted(self) -> bool:
        tried_all = len(self.history.firsts) >= self.space.size
        return tried_all and self.history.noisy(SURE_REPEATS) is False

    def choose(self, rng: np.random.Generator) -> Floats:
        if self.history.noisy() is False:
            return self.space.draw_new(rng, self.history.firsts)
        return self.space.draw_new(rng)

    def cost(self, resource: int | None) -> float:
        """Return the cost of one trial, in calls at full resource."""
        return 1

    def ranking_keys(self, numbers: Integers) -> list[NDArray[Any]]:
        """Return the keys that compare successful trials, in turn. Ties are broken at random."""
        return [self.history.mean_scores(numbers)]

    def _tie_keys(self, numbers: Integers) -> Floats:
        return self.stream().random(len(self.history))[self.history.configs[numbers]]

    def ranking(self) -> Integers:
        """The successful trials, best first."""
        numbers = self.history.succeeded
        keys = [self._tie_keys(numbers), *(-key for key in reversed(self.ranking_keys(numbers)))]
        return numbers[np.lexsort(keys)]

    def best(self) -> int | None:
        """The first of `ranking`, found with no sort."""
        numbers = self.history.succeeded
        if len(numbers) == 0:
            return None
        keys = self.ranking_keys(numbers)
        while keys:
            (top,) = (keys[0] == keys[0][keys[0].argmax()]).nonzero()
            numbers, keys = numbers[top], [key[top] for key in keys[1:]]
        tied = len(set(self.history.configs[numbers].tolist())) > 1
        return int(numbers[self._tie_keys(numbers).argmin() if tied else 0])
