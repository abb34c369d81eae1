"""From scores under random indices to choices and their probabilities."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from fastbandit_core.finite.arms import Arms

if TYPE_CHECKING:
    from fastbandit._typing import Flags, Floats, Integers

SCORES_AT_ONCE = 2**16
PATIENCE = 256  # times its `draws`, for which `decide` awaits a rare choice


def offered(n: int, available: Any) -> Integers:
    positions = (
        np.arange(n) if available is None else np.unique(Arms(n).find("available", available))
    )
    if len(positions) == 0:
        raise ValueError("available must hold at least one arm")
    return positions


def tops(scores: NDArray[Any]) -> Flags:
    """Where the highest scores are, along the first axis."""
    highest = scores.max(0)
    if np.isnan(highest).any():
        raise FloatingPointError("the network has diverged: use a lower learning_rate")
    return np.asarray(scores == highest)


def one_of(flags: Flags, rng: np.random.Generator) -> int:
    (places,) = flags.nonzero()
    return int(places[0] if len(places) == 1 else rng.choice(places))


@dataclass
class Ballot:
    """A matrix product rounds by position, so equal rows are made to tie whatever their scores."""

    rows: Floats  # those on offer
    positions: Integers  # of these, among all the rows given
    total: int
    score: Callable[[Floats], NDArray[Any]]  # indices -> a column of scores for each
    indices: Callable[[np.random.Generator, int], Floats]
    certain: bool  # the scores ignore the index

    def select(self, rng: np.random.Generator) -> int:
        best = one_of(tops(self.score(self.indices(rng, 1))[:, 0]), rng)
        return int(self.positions[one_of((self.rows == self.rows[best]).all(1), rng)])

    def _winners(self, draws: int, rng: np.random.Generator) -> Iterator[Flags]:
        """For some indices at a time, a column each that marks the best rows."""
        firsts: dict[bytes, int] = {}
        alike = [firsts.setdefault(row.tobytes(), i) for i, row in enumerate(self.rows + 0.0)]
        at_once = math.ceil(SCORES_AT_ONCE / len(alike))
        for done in range(0, draws, at_once):
            scores = self.score(self.indices(rng, min(at_once, draws - done)))
            yield tops(scores if len(firsts) == len(alike) else scores[alike])

    def _votes(self, draws: int, rng: np.random.Generator) -> Iterator[Integers]:
        for best in self._winners(draws, rng):
            tied = np.count_nonzero(best) > best.shape[1]
            yield (best + rng.random(best.shape) if tied else best).argmax(0)

    def chances(self, draws: int, rng: np.random.Generator) -> Floats:
        draws, found = 1 if self.certain else draws, np.zeros(self.total)
        for best in self._winners(draws, rng):
            shares = best.astype(np.float32)
            found[self.positions] += shares @ (1 / shares.sum(0).astype(float))
        return found / draws

    def decide(self, draws: int, rng: np.random.Generator) -> tuple[int, float]:
        """The first of `draws` votes, and its share of them.

        Weights of 1 / share would count too little the options that often get no vote. So a choice
        with just one gets the number of votes until it comes again, whose mean is 1 / its chance.
        """
        if self.certain:
            chances = self.chances(1, rng)
            choice = one_of(chances > 0, rng)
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
