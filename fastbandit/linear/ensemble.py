"""Ensemble++."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal, Self, TypeAlias

import numpy as np

from fastbandit.linear.base import LinearAgent, Parts
from fastbandit_core.base import checks
from fastbandit_core.linear.ensemble import EnsemblePosterior
from fastbandit_core.linear.particle_posterior import ParticlePosterior
from fastbandit_core.linear.scorer import ThompsonScorer

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from fastbandit._typing import Floats, Seed

Distribution: TypeAlias = Literal["gaussian", "sphere", "cube", "coordinate", "sparse"]


class EnsemblePlusPlus(LinearAgent):
    """Approximate Thompson sampling by a random mix of particles (Li, Xu, Wang and Luo, 2025).

    It keeps a mean and a dim x M matrix A, the `factor`. A choice scores rows by mean + A zeta,
    for a fresh `index` zeta. A reward moves A by one rank, with a fresh `perturbation`, so that
    A A^T follows the posterior covariance.

    `gain="exact"` is the published update, at O(dim^2 + dim M); M is max(16, 2 dim) by default.
    `gain="particles"` estimates the gain from A, at O(dim M) in time and memory, or O(nonzeros M)
    for scipy.sparse features; M is 32 by default. It is an approximation, with more regret.

    Each row of A starts as a draw like the perturbations, or as independent normals with
    `start="gaussian"`. The other arguments are those of `LinearTS`.

    >>> agent = EnsemblePlusPlus(2, sigma=1, prior_variance=1, seed=0)
    >>> agent.update_many([[1, 0], [0, 1]], [8, -8])
    >>> agent.factor.shape, agent.select([[0, 1], [1, 0]])
    ((2, 16), 1)
    """

    def __init__(
        self,
        dim: int,
        particles: int | None = None,
        gain: Literal["exact", "particles"] = "exact",
        sigma: float | None = None,
        prior_variance: ArrayLike | None = None,
        *,
        prior_mean: ArrayLike | None = None,
        discount: float | None = None,
        index: Distribution | Literal["member"] = "gaussian",
        perturbation: Distribution = "sphere",
        start: Literal["rows", "gaussian"] = "rows",
        min_share: float = 0.0,
        seed: Seed = None,
    ) -> None:
        shape = {"dim": dim, "particles": particles, "gain": gain}
        prior = {"prior_variance": prior_variance, "prior_mean": prior_mean}
        draws = {"index": index, "perturbation": perturbation, "start": start}
        super().__init__(
            seed, **shape, sigma=sigma, **prior, discount=discount, **draws, min_share=min_share
        )

    def _make_parts(self, settings: dict[str, Any]) -> Parts:
        gain = checks.option("gain", settings["gain"], ("exact", "particles"))
        kind = EnsemblePosterior if gain == "exact" else ParticlePosterior
        return kind(settings), ThompsonScorer()

    @classmethod
    def ensemble_sampling(
        cls, dim: int, particles: int | None = None, *, signed: bool = False, **options: Any
    ) -> Self:
        """Classic ensemble sampling (Lu and Van Roy, 2017): act on one of the `members`.

        Each is a regression on its own noisy copy of the rewards. `signed=True` is the Ensemble++
        paper's baseline, which adds their mirror images and perturbs on the sphere.
        """
        if checks.flag("signed", signed):
            return cls(dim, particles, index="coordinate", **options)
        return cls(
            dim, particles, index="member", perturbation="gaussian", start="gaussian", **options
        )

    @property
    def factor(self) -> Floats:
        """The matrix A, with one column per particle. A A^T is near the covariance."""
        return np.asarray(self._posterior.factor())

    @property
    def members(self) -> Floats:
        """The particles as weights, one to a row: the mean plus sqrt(M) times a column of A."""
        factor = self.factor
        return np.asarray(self.mean + np.sqrt(factor.shape[1]) * factor.T)

    def tracking(self, covariance: ArrayLike | None = None) -> Floats:
        """The eigenvalues of covariance^-1 A A^T, ascending. All are 1 if A tracks it exactly.

        `covariance` is the agent's own exact one unless given; the particle gain has none.
        """
        factor = self.factor
        dim = len(factor)
        if covariance is None and self._settings["gain"] == "particles":
            raise ValueError('gain="particles" keeps no exact covariance: pass one to compare with')
        exact = (
            self.covariance() if covariance is None else checks.reals("covariance", covariance, 2)
        )
        if exact.shape != (dim, dim):
            raise ValueError(f"covariance must be {dim} x {dim}, got shape {exact.shape}")
        whitened = np.linalg.solve(np.linalg.cholesky(exact), factor)
        values = np.linalg.svd(whitened, compute_uv=False) ** 2
        return np.concatenate([np.zeros(dim - len(values)), values[::-1]])
