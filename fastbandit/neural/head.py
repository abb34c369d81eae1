"""The last layer that takes a random index."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from fastbandit.neural import draws
from fastbandit_core.base import checks
from fastbandit_core.neural import sphere
from fastbandit_core.rng import seed_key

if TYPE_CHECKING:
    from fastbandit._typing import Seed

LARGEST_SCALE = 1e6
UNDRAWN: Any = object()  # As a seed, this leaves the weights for the head's owner to draw.


def _generator(seed: Seed) -> np.random.Generator:
    return seed if isinstance(seed, np.random.Generator) else np.random.default_rng(seed_key(seed))


class IndexHead(nn.Module):
    """A last layer whose output is affine in a random index: mean(h) + index . spread(h).

    Put it on any trunk that gives `width` features h. The spread is `scale` times a trained linear
    map plus `prior_scale` times a frozen random one. Training makes it cancel where there is data,
    so outputs vary with the index only where there is little. An index is uniform on the sphere of
    this `radius`, by default sqrt(index_dim).

    With `stop_gradient` only the mean trains the trunk, as in Ensemble++. `prior_mean` gives the
    mean a frozen random part too, as in HyperAgent. `bias` adds a trained constant to each term.

    >>> trunk = torch.nn.Sequential(torch.nn.Linear(3, 16), torch.nn.ReLU())
    >>> head = IndexHead(16, index_dim=4, seed=0)
    >>> x, y = torch.ones(5, 3), torch.ones(5)
    >>> z = 0.1 * head.perturbations(5, seed=1)  # drawn once, and stored with each record
    >>> head.loss(head.terms(trunk(x)), y, z).backward()
    >>> head(trunk(x), head.indices(1, seed=2)).shape
    torch.Size([5, 1])
    """

    prior: Tensor
    gains: Tensor  # Each row of weights is multiplied by its gain, which is 1 or `scale`.
    emphasis: Tensor  # Each term has this weight in the loss.

    def __init__(
        self,
        width: int,
        outputs: int = 1,
        index_dim: int = 8,
        *,
        prior_scale: float = 1.0,
        scale: float = 1.0,
        radius: float | None = None,
        stop_gradient: bool = True,
        prior_mean: bool = False,
        bias: bool = False,
        device: torch.device | str | None = None,
        dtype: torch.dtype | None = None,
        seed: Seed = None,
    ) -> None:
        super().__init__()
        self.width, self.outputs = checks.count("width", width), checks.count("outputs", outputs)
        self.index_dim = checks.count("index_dim", index_dim, 0)
        self.prior_scale = checks.real("prior_scale", prior_scale, 0, LARGEST_SCALE)
        self.scale = checks.real("scale", scale, 0, LARGEST_SCALE)
        self.radius = self.index_dim**0.5 if radius is None else checks.positive("radius", radius)
        self.stop_gradient = checks.flag("stop_gradient", stop_gradient)
        self.prior_mean = checks.flag("prior_mean", prior_mean)
        bias = checks.flag("bias", bias)

        # Rows run over the outputs within each term, so that the terms are a view of the product.
        rows = (1 + self.index_dim) * self.outputs
        checks.cells("the head", rows * self.width)
        kind: dict[str, Any] = {"device": device, "dtype": dtype}
        self.weight = nn.Parameter(torch.zeros(rows, self.width, **kind))
        self.bias = nn.Parameter(torch.zeros(rows, **kind)) if bias else None
        self.register_buffer("prior", torch.zeros(rows, self.width, **kind))
        gains = np.full((rows, 1), self.scale)
        emphasis = np.full(1 + self.index_dim, self.radius**2 / (self.index_dim or 1))
        gains[: self.outputs] = emphasis[0] = 1
        self.register_buffer("gains", self.prior.new_tensor(gains), persistent=False)
        self.register_buffer("emphasis", self.prior.new_tensor(emphasis), persistent=False)
        if seed is not UNDRAWN:
            self.redraw(seed)

    def redraw(self, seed: Seed = None) -> None:
        """Draw the trained and the frozen weights afresh."""
        rng, size = _generator(seed), self.outputs * self.width
        weight, prior = np.zeros((2, 1 + self.index_dim, size))
        weight[0] = sphere.points(rng, (size,))
        if self.prior_mean:
            prior[0] = sphere.points(rng, (size,))
        if self.index_dim:
            weight[1:] = draws.xavier(rng, (self.index_dim, size))
            prior[1:] = sphere.points(rng, (size, self.index_dim)).T
        draws.fill(self.weight, weight.reshape(-1, self.width))
        draws.fill(self.prior, self.prior_scale * prior.reshape(-1, self.width))
        if self.bias is not None:
            draws.fill(self.bias, 0.0)

    def indices(self, n: int, seed: Seed = None) -> Tensor:
        """Draw n indices, one to a row."""
        return self._on_sphere(n, seed, self.radius)

    def perturbations(self, n: int, seed: Seed = None) -> Tensor:
        """Draw a unit vector for each of n new records. Keep them: redrawn, they average out."""
        return self._on_sphere(n, seed, 1.0)

    def _on_sphere(self, n: int, seed: Seed, radius: float) -> Tensor:
        shape = checks.count("n", n, 0), checks.count("index_dim", self.index_dim)
        return torch.from_numpy(sphere.points(_generator(seed), shape, radius)).to(self.prior)

    def _trained(self) -> Tensor:
        return self.weight if self.scale == 1 else self.gains * self.weight

    def _product(self, features: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        shape = *features.shape[:-1], 1 + self.index_dim, self.outputs
        return functional.linear(features, weight, bias).view(shape)

    def trained_terms(self, features: Tensor) -> Tensor:
        """The trained part of `terms`."""
        weight = self._trained()
        if not (self.stop_gradient and features.requires_grad):
            return self._product(features, weight, self.bias)
        terms = self._product(features.detach(), weight, self.bias)
        # This is zero, but takes the mean's gradient to the trunk.
        path = functional.linear(features - features.detach(), weight[: self.outputs].detach())
        return terms + functional.pad(path.unsqueeze(-2), (0, 0, 0, self.index_dim))

    def frozen_terms(self, features: Tensor) -> Tensor:
        """The frozen part of `terms`. No gradient flows through it."""
        return self._product(features.detach(), self.prior, None)

    def terms(self, features: Tensor, prior_features: Tensor | None = None) -> Tensor:
        """Return the mean, then what multiplies each index entry: (..., 1 + index_dim, outputs).

        The frozen part reads `prior_features` if given, such as those of a second, frozen trunk.
        """
        if prior_features is None and not features.requires_grad:
            return self._product(features, self.prior.addcmul(self.gains, self.weight), self.bias)
        frozen = self.frozen_terms(features if prior_features is None else prior_features)
        return self.trained_terms(features) + frozen

    def forward(
        self, features: Tensor, index: Tensor, prior_features: Tensor | None = None
    ) -> Tensor:
        """The outputs, shape (..., outputs), under one index for all rows or one for each."""
        terms = self.terms(features, prior_features)
        return terms[..., 0, :] + (index.unsqueeze(-1) * terms[..., 1:, :]).sum(-2)

    def errors(
        self, terms: Tensor, targets: Tensor, perturbations: Tensor, chosen: Tensor | None = None
    ) -> Tensor:
        """Return each row's mean less its target, then the spread less its perturbation."""
        if chosen is not None:
            terms = terms.gather(2, self._gather_index(chosen))
        elif self.outputs > 1:
            raise ValueError(f"the head has {self.outputs} outputs: say which were chosen")
        goals = torch.cat([targets.reshape(-1, 1), perturbations], 1)
        if terms.shape != (*goals.shape, 1):
            raise ValueError(
                f"the targets and perturbations are {tuple(goals.shape)} together, "
                f"which does not match terms of shape {tuple(terms.shape)}"
            )
        return terms.squeeze(2) - goals

    def _gather_index(self, chosen: Tensor) -> Tensor:
        return chosen.view(-1, 1, 1).expand(-1, 1 + self.index_dim, 1)

    def loss(
        self, terms: Tensor, targets: Tensor, perturbations: Tensor, chosen: Tensor | None = None
    ) -> Tensor:
        """The mean of (output - target - perturbation . index)**2, over rows and all indices.

        It is exact, and needs no index. With several outputs, `chosen` says which each row is for.
        """
        errors = self.errors(terms, targets, perturbations, chosen)
        return errors.square().mean(0).dot(self.emphasis)

    def slope(
        self, terms: Tensor, targets: Tensor, perturbations: Tensor, chosen: Tensor | None = None
    ) -> Tensor:
        """Return the gradient of `loss` in the terms."""
        slope = self.errors(terms, targets, perturbations, chosen).mul_(2 / terms.shape[0])
        if self.radius != self.index_dim**0.5:
            slope *= self.emphasis
        return slope.unsqueeze(2) if chosen is None else self.scatter(slope, chosen)

    def scatter(self, slope: Tensor, chosen: Tensor) -> Tensor:
        """Turn a gradient in `errors` into a gradient in the terms."""
        whole = slope.new_zeros((*slope.shape, self.outputs))
        return whole.scatter_(2, self._gather_index(chosen), slope.unsqueeze(2))

    def backward(self, features: Tensor, slope: Tensor) -> Tensor:
        """Backpropagate the loss's gradient in the terms, and return its gradient in the features.

        For a small network this takes half of autograd's time. Call it with gradients off.
        """
        slope, weight = slope.flatten(1), self.weight
        weight.grad = torch.mm(slope.T, features, out=weight.grad)
        if self.scale != 1:
            weight.grad.mul_(self.gains)
        if self.bias is not None:
            self.bias.grad = torch.sum(slope, 0, out=self.bias.grad)
        if self.stop_gradient and self.index_dim:
            return slope[:, : self.outputs] @ weight[: self.outputs]
        return slope @ self._trained()

    def extra_repr(self) -> str:
        return f"width={self.width}, outputs={self.outputs}, index_dim={self.index_dim}"
