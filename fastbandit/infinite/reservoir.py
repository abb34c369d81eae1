"""The environment with no end of arms."""

from __future__ import annotations

from typing import TYPE_CHECKING

from fastbandit_core.infinite import reservoir

if TYPE_CHECKING:
    from fastbandit._typing import Seed


class ReservoirBandit(reservoir.ReservoirBandit):
    """Bernoulli arms 0, 1, 2, ..., whose means are `best_mean` times Beta(a, b) draws.

    Each run of a study draws new means, and regret is measured from `best_mean`. An agent for K
    arms gets the first K.

    >>> env = ReservoirBandit(3, 1, seed=0)
    >>> env.pull(1000) in (0, 1), 0 < env.mean(1000) < 1
    (True, True)
    """

    def __init__(self, a: float, b: float, best_mean: float = 1.0, *, seed: Seed = None) -> None:
        super().__init__(seed, a=a, b=b, best_mean=best_mean)
