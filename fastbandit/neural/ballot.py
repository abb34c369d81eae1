"""From scores under random indices to choices and their probabilities."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from fastbandit._typing import Flags, Floats, Integers

SCORES_AT_ONCE = 2**17
GLANCE = 8  # columns, which are usually enough to tell that all rows differ
PATIENCE = 256  # times its `draws`, for which `decide` awaits a rare choice


def _refuse_divergence() -> NoReturn:
    raise FloatingPointError("the network has diverged: use a lower learning_rate")


def one_of(places: Integers, rng: np.random.Generator) -> int:
    return int(places[0] if len(places) == 1 else rng.choice(places))


def best_of(scores: NDArray[Any], rng: np.random.Generator) -> int:
    """The place of the highest score, with ties broken at random."""
    (places,) = (scores == scores[scores.argmax()]).nonzero()
    return one_of(places, rng) if len(places) else _refuse_divergence()


@dataclass
class Ballot:
    """A matrix product rounds by position, so equal rows are made to tie whatever their scores."""

    rows: Floats  # all that were given
    positions: Integers  # of those on offer
    score: Callable[[Floats], NDArray[Any]]  # indices -> a row of scores for each
    indices: Callable[[np.random.Generator, int], Floats]
    certain: bool  # the scores ignore the index

    def select(self, rng: np.random.Generator) -> int:
        best = self.rows[self.positions[best_of(self.score(self.indices(rng, 1))[0], rng)]]
        column = best.argmax()  # any one would do to rule most rows out, but many are often zero
        alike = self.positions[self.rows[:, column][self.positions] == best[column]]
        if len(alike) > 1:
            alike = alike[(self.rows[alike] == best).all(1)]
        return one_of(alike, rng)

    @cached_property
    def _firsts(self) -> list[int] | None:
        """For each row on offer, the first that equals it; None if all differ."""
        words = self.rows.view(np.uint64)
        for some in [words[:, :GLANCE], words] if words.shape[1] > 4 * GLANCE else [words]:
            sums = some.sum(1)[self.positions] << 1  # exact, and blind to the sign of a zero
            if len(set(sums.tolist())) == len(sums):
                return None
        seen: dict[bytes, int] = {}
        offer = self.rows[self.positions] + 0.0
        return [seen.setdefault(row.tobytes(), i) for i, row in enumerate(offer)]

    def _winners(self, draws: int, rng: np.random.Generator) -> Iterator[Integers | Flags]:
        """For some indices at a time, each one's best row; or if any tie, a mask of the best."""
        at_once = math.ceil(SCORES_AT_ONCE / len(self.positions))
        for done in range(0, draws, at_once):
            yield self._best(self.score(self.indices(rng, min(at_once, draws - done))))

    def _best(self, scores: NDArray[Any]) -> Integers | Flags:
        scores = scores if self._firsts is None else scores.take(self._firsts, 1)
        winners: Integers = scores.argmax(1)
        tops = scores[np.arange(len(scores)), winners]
        if np.isnan(tops).any():
            _refuse_divergence()
        best: Flags = scores == tops[:, None]
        return winners if np.count_nonzero(best) == len(best) else best

    def _votes(self, draws: int, rng: np.random.Generator) -> Iterator[NDArray[Any]]:
        for best in self._winners(draws, rng):
            yield best if best.ndim == 1 else (best + rng.random(best.shape)).argmax(1)

    def chances(self, draws: int, rng: np.random.Generator) -> Floats:
        draws, wins = 1 if self.certain else draws, np.zeros(len(self.positions))
        for best in self._winners(draws, rng):
            wins += np.bincount(best, None, len(wins)) if best.ndim == 1 else 1 / best.sum(1) @ best
        return np.bincount(self.positions, wins / draws, len(self.rows)).astype(float)

    def decide(self, draws: int, rng: np.random.Generator) -> tuple[int, float]:
        """The first of `draws` votes, and its share of them.

        Weights of 1 / share would count too little the options that often get no vote. So a choice
        with just one gets the number of votes until it comes again, whose mean is 1 / its chance.
        """
        if self.certain:
            chances = self.chances(1, rng)
            choice = one_of(chances.nonzero()[0], rng)
            return choice, float(chances[choice])
        choice, count = -1, 0
        for some in self._votes(draws, rng):
            choice = int(some[0]) if choice < 0 else choice
            count += int(np.count_nonzero(some == choice))
        wait = draws
        while count == 1 and wait < PATIENCE * draws:
            again = np.concatenate([*self._votes(draws, rng)]) == choice
            if again.any():
                wait += int(again.argmax())
                break
            wait += draws
        return int(self.positions[choice]), count / wait
