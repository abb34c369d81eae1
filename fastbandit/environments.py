"""Environments with finitely many arms. Step one by hand with `pull(arm)`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from fastbandit_core.environments import changing, fixed

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from fastbandit._typing import Seed

__all__ = ["BernoulliBandit", "ChangingBandit", "GaussianBandit"]


class BernoulliBandit(fixed.BernoulliBandit):
    """Each arm pays 1 with the chance given by its mean, and otherwise 0.

    >>> BernoulliBandit([0, 1]).pull(1)
    1.0
    """

    def __init__(self, means: ArrayLike, *, seed: Seed = None) -> None:
        super().__init__(seed, means=means)


class GaussianBandit(fixed.GaussianBandit):
    """Each arm pays its mean plus normal noise. `sigma` is one number, or one for each arm."""

    def __init__(self, means: ArrayLike, sigma: ArrayLike = 1.0, *, seed: Seed = None) -> None:
        super().__init__(seed, means=means, sigma=sigma)


class ChangingBandit(changing.ChangingBandit):
    """Arms whose means move to the next row of `means` every `period` rounds, in a cycle.

    They jump, or slide if `gradual`. Rewards are 0 or 1, or normal if `sigma` is given. Regret is
    against the best arm of each round.

    >>> env = ChangingBandit([[1, 0], [0, 1]], period=2)
    >>> [env.pull(0) for _ in range(5)]
    [1.0, 1.0, 0.0, 0.0, 1.0]
    """

    def __init__(
        self,
        means: ArrayLike,
        period: int,
        sigma: float | None = None,
        *,
        gradual: bool = False,
        seed: Seed = None,
    ) -> None:
        super().__init__(seed, means=means, period=period, sigma=sigma, gradual=gradual)
