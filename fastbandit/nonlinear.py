"""Environments whose rewards are not linear in the features. They need no PyTorch.

Each run draws a function and a `pool` of options of length one, and each round offers `n_arms`
distinct ones. The defaults are those of the Ensemble++ paper (Li, Xu, Wang and Luo, 2025).
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from fastbandit_core.environments import nonlinear

if TYPE_CHECKING:
    from fastbandit._typing import Seed

__all__ = ["NetworkBandit", "QuadraticBandit"]


class QuadraticBandit(nonlinear.QuadraticBandit):
    """An option x pays scale x Q Q^T x plus normal noise, where Q has standard normal entries.

    `scale` is 1 / dim unless given, so that the average option pays about 1.

    >>> env = QuadraticBandit(3, n_arms=2, sigma=0)
    >>> x = env.features[0]
    >>> bool(abs(x @ env.matrix @ x - env.pull(0)) < 1e-12)
    True
    """

    def __init__(
        self,
        dim: int = 100,
        n_arms: int = 50,
        sigma: float = 0.1,
        *,
        scale: float | None = None,
        pool: int = 1000,
        seed: Seed = None,
    ) -> None:
        super().__init__(seed, dim=dim, n_arms=n_arms, sigma=sigma, scale=scale, pool=pool)


class NetworkBandit(nonlinear.NetworkBandit):
    """Rewards come from a random ReLU network, with two hidden layers of 50.

    An option pays 0 or 1, by the softmax of two outputs at this `temperature`. If `sigma` is
    given, it pays a single output plus normal noise.

    >>> NetworkBandit(3).pull(0) in (0, 1)
    True
    """

    def __init__(
        self,
        dim: int = 100,
        n_arms: int = 50,
        sigma: float | None = None,
        *,
        temperature: float = 0.1,
        pool: int = 1000,
        seed: Seed = None,
    ) -> None:
        super().__init__(
            seed, dim=dim, n_arms=n_arms, sigma=sigma, temperature=temperature, pool=pool
        )
