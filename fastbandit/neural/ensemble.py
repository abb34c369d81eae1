"""Neural Ensemble++."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from fastbandit.neural import draws
from fastbandit.neural.bandit import NeuralBandit
from fastbandit.neural.head import UNDRAWN, IndexHead
from fastbandit_core.base import checks
from fastbandit_core.neural import sphere

if TYPE_CHECKING:
    from fastbandit._typing import Floats


class HeadedBandit(NeuralBandit):
    """An index head on the trunk, whose frozen part may read a frozen trunk of its own."""

    def _build_head(self, prior_trunk: bool, **options: Any) -> IndexHead:
        self._prior_trunk = self._new_trunk().requires_grad_(False) if prior_trunk else None
        self._head = IndexHead(
            self._trunk.width,
            index_dim=self._n_particles(),
            prior_scale=self._settings["prior_scale"],
            scale=self._settings["scale"],
            device=self._device,
            dtype=torch.float32,
            seed=UNDRAWN,
            **options,
        )
        return self._head

    def _redraw(self) -> None:
        self._trunk.redraw(self._rng)
        self._head.redraw(self._rng)
        if self._prior_trunk is not None:
            self._prior_trunk.redraw(self._rng)

    def _arrays(self) -> dict[str, Tensor | NDArray[Any]]:
        frozen = dict(self._prior_trunk.named_parameters("prior")) if self._prior_trunk else {}
        return super()._arrays() | frozen | {"prior": self._head.prior}

    def _terms(self, x: Tensor, features: Tensor | None = None) -> Tensor:
        features = self._trunk.forward(x) if features is None else features
        frozen = None if self._prior_trunk is None else self._prior_trunk.forward(x)
        return self._head.terms(features, frozen)

    def _slope(self, terms: Tensor, y: Tensor, perturbations: Tensor) -> Tensor:
        """Return the gradient of a batch's loss in its terms. y is a column."""
        raise NotImplementedError

    def _differentiate(self, batch: list[Tensor]) -> None:
        x, y, perturbations = batch
        activations = self._trunk.activations(x)
        slope = self._slope(self._terms(x, activations[-1]), y, perturbations)
        self._trunk.backward(activations, self._head.backward(activations[-1], slope))


class EnsemblePlusPlus(HeadedBandit):
    """Approximate Thompson sampling for a network (Li, Xu, Wang and Luo, 2025).

    A choice scores each row by an `IndexHead` with `particles` directions, on a trunk with these
    `hidden` layers, under one fresh index. An update stores the reward with a random vector of
    length `noise`, keeping the last `capacity` records. After `warm_up` updates, every `period`-th
    takes `steps` steps of Adam on batches of records. So a round costs what a plain network's
    does, plus one more small layer.

    `prior_scale` sets how much unfamiliar options vary, and `scale` multiplies the trained part of
    that variation. With `prior_trunk` the frozen part reads a frozen trunk, so it cannot drift.
    `weight_decay` is divided by the number of records held, as a prior's weight would be.

    Features and rewards are standardised as they come, so their units do not matter, and `noise`
    and `prior_scale` are in standard deviations of the reward. With `binary`, rewards lie in
    [0, 1] and are fitted by cross-entropy. `paper` gives the authors' settings.

    >>> agent = EnsemblePlusPlus(1, seed=0)
    >>> x = np.tile([[-1.0], [0.0], [1.0]], (50, 1))
    >>> agent.update_many(x, -x[:, 0] ** 2)
    >>> agent.select([[-1], [0], [1]])
    1
    """

    def _build_top(self) -> nn.Module:
        self._samples = np.zeros((), np.int64)  # Each call of `sample` has its own numbered stream.
        if self._settings["binary"]:
            axes = draws.axes(self._n_particles())
            self._axes = self._tensor(np.pad(axes, ((0, 0), (1, 0)), constant_values=1))
        return self._build_head(self._settings["prior_trunk"])

    def _arrays(self) -> dict[str, Tensor | NDArray[Any]]:
        return super()._arrays() | {"samples": self._samples}

    def _indices(self, rng: np.random.Generator, n: int) -> Floats:
        return sphere.indices(rng, (n, self._head.index_dim), self._head.radius)

    def _scorer(self, x: Tensor) -> Tensor:
        return self._terms(x).squeeze(2)

    def _mean_outputs(self, x: Tensor) -> Tensor:
        return self._trunk.forward(x) @ self._head.weight[0]  # The mean has no frozen part.

    def _slope(self, terms: Tensor, y: Tensor, perturbations: Tensor) -> Tensor:
        if not self._settings["binary"]:
            return self._head.slope(terms, y, perturbations)
        # Cross-entropy has no closed form, so it is averaged over both ways along each axis.
        errors = (terms.squeeze(2) @ self._axes.T).sigmoid_().sub_(y)
        return (errors @ self._axes).div_(errors.numel())

    def _last_layer(self) -> Floats:
        """Return a row for each column of `embed`: its mean weight, then its row of the factor."""
        with self._lock, self._inference():
            unit = torch.eye(self._trunk.width, dtype=torch.float32, device=self._device)
            trained, frozen = self._head.trained_terms(unit), self._head.frozen_terms(unit)
            terms = trained + frozen if self._prior_trunk is None else torch.cat([trained, frozen])
            scale = self._reward_scaler.scale if self._scales_rewards else 1.0
            layer: Floats = scale * terms.squeeze(2).cpu().numpy().astype(float)
            return layer

    def embed(self, features: Any) -> Floats:
        """What the last layer sees of each row. `mean`, `factor` and `sample` weigh these.

        The product is the reward less the average reward so far, or with `standardise=False` the
        reward itself, or with `binary` its log-odds.
        """
        with self._lock, self._inference():
            x = self._inputs(features)[0]
            trunks = [trunk for trunk in (self._trunk, self._prior_trunk) if trunk is not None]
            return torch.cat([trunk.forward(x) for trunk in trunks], 1).cpu().numpy().astype(float)

    @property
    def mean(self) -> Floats:
        """The last layer's mean weights."""
        return self._last_layer()[:, 0].copy()

    @property
    def factor(self) -> Floats:
        """A, with a column for each particle: a choice weighs `embed` by mean + A index."""
        return self._last_layer()[:, 1:].copy()

    def covariance(self) -> Floats:
        """A A^T, the covariance of the last layer's weights over indices. It is not calibrated."""
        factor = self.factor
        return factor @ factor.T

    def sample(self, n: int = 1) -> Floats:
        """Draw n sets of the last layer's weights, one to a row. No later choice changes."""
        with self._lock:
            n, layer = checks.count("n", n, 0), self._last_layer()
            checks.cells("the sample", n * max(layer.shape))
            self._samples += 1
            indices = self._indices(self._jumped_stream(1 + int(self._samples)), n)
            return indices @ layer.T
