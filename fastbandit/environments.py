"""Environments with finitely many arms. Step one by hand with `pull(arm)`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from fastbandit_core.environments import fixed

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from fastbandit._typing import Seed

__all__ = ["BernoulliBandit", "GaussianBandit"]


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
