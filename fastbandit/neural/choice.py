"""From scores under random indices to choices and their probabilities."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from fastbandit_core.linear.action_distribution import SampledDistribution

if TYPE_CHECKING:
    from fastbandit._typing import Flags, Floats, Integers

SCORES_AT_ONCE = 2**17
FIRST_COLUMNS = 8  # This many are usually enough to tell that all rows differ.


def _refuse_divergence() -> NoReturn:
    raise FloatingPointError("the network has diverged: use a lower learning_rate")


def one_of(positions: Integers, rng: np.random.Generator) -> int:
    return int(positions[0] if len(positions) == 1 else rng.choice(positions))


def best_of(scores: NDArray[Any], rng: np.random.Generator) -> int:
    """Return the position of the highest score, with ties broken at random."""
    (positions,) = (scores == scores[scores.argmax()]).nonzero()
    return one_of(positions, rng) if len(positions) else _refuse_divergence()


@dataclass
class IndexedChoice:
    """A choice among rows whose scores depend on a random index.

    A matrix product rounds by position, so equal rows are made to tie whatever their scores.
    """

    rows: Floats  # These are all that were given.
    positions: Integers  # These rows are on offer.
    score: Callable[[Floats], NDArray[Any]]  # This gives a row of scores for each index.
    indices: Callable[[np.random.Generator, int], Floats]
    certain: bool  # True if the scores ignore the index.

    def select(self, rng: np.random.Generator) -> int:
        best = self.rows[self.positions[best_of(self.score(self.indices(rng, 1))[0], rng)]]
        column = best.argmax()  # Any column would rule most rows out, but many are often zero.
        alike = self.positions[self.rows[:, column][self.positions] == best[column]]
        if len(alike) > 1:
            alike = alike[(self.rows[alike] == best).all(1)]
        return one_of(alike, rng)

    @cached_property
    def _first_equals(self) -> list[int] | None:
        """For each row on offer, this is the first that equals it. It is None if all differ."""
        words = self.rows.view(np.uint64)
        for some in (
            [words[:, :FIRST_COLUMNS], words] if words.shape[1] > 4 * FIRST_COLUMNS else [words]
        ):
            # These sums are exact, and the shift drops the sign of a zero.
            sums = some.sum(1)[self.positions] << 1
            if len(set(sums.tolist())) == len(sums):
                return None
        seen: dict[bytes, int] = {}
        offer = self.rows[self.positions] + 0.0
        return [seen.setdefault(row.tobytes(), i) for i, row in enumerate(offer)]

    def _best_rows(self, draws: int, rng: np.random.Generator) -> Iterator[Integers | Flags]:
        """Yield the best row for some indices at a time or, if any rows tie, a mask of the best."""
        at_once = math.ceil(SCORES_AT_ONCE / len(self.positions))
        for done in range(0, draws, at_once):
            yield self._best(self.score(self.indices(rng, min(at_once, draws - done))))

    def _best(self, scores: NDArray[Any]) -> Integers | Flags:
        scores = scores if self._first_equals is None else scores.take(self._first_equals, 1)
        firsts: Integers = scores.argmax(1)
        tops = scores[np.arange(len(scores)), firsts]
        if np.isnan(tops).any():
            _refuse_divergence()
        best: Flags = scores == tops[:, None]
        return firsts if np.count_nonzero(best) == len(best) else best

    def _sample(self, draws: int, rng: np.random.Generator) -> Iterator[NDArray[Any]]:
        for best in self._best_rows(draws, rng):
            yield best if best.ndim == 1 else (best + rng.random(best.shape)).argmax(1)

    def probabilities(self, draws: int, rng: np.random.Generator) -> Floats:
        draws, counts = 1 if self.certain else draws, np.zeros(len(self.positions))
        for best in self._best_rows(draws, rng):
            counts += (
                np.bincount(best, None, len(counts)) if best.ndim == 1 else 1 / best.sum(1) @ best
            )
        return np.bincount(self.positions, counts / draws, len(self.rows)).astype(float)

    def decide(self, draws: int, rng: np.random.Generator) -> tuple[int, float]:
        if self.certain:
            probabilities = self.probabilities(1, rng)
            choice = one_of(probabilities.nonzero()[0], rng)
            return choice, float(probabilities[choice])
        sample = partial(self._sample, rng=rng)
        choice, probability = SampledDistribution(len(self.positions), sample, draws).decision()
        return int(self.positions[choice]), probability
