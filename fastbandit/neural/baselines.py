"""What Ensemble++ is compared with. Each takes its arguments, and ignores those with no meaning."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from fastbandit.neural import draws
from fastbandit.neural.bandit import NeuralBandit
from fastbandit.neural.ensemble import HeadedBandit

if TYPE_CHECKING:
    from fastbandit._typing import Floats

EPINET_WIDTH, EPINET_PRIOR_WIDTH, EPINET_INDICES = 15, 5, 16


def _plain_slope(binary: bool, outputs: Tensor, targets: Tensor) -> Tensor:
    """Return the gradient of the mean cross-entropy or squared error."""
    errors = (outputs.sigmoid() if binary else outputs) - targets
    return errors.mul_((1 if binary else 2) / errors.numel())


class Greedy(HeadedBandit):
    """The same network with no index: it always takes the option that looks best.

    >>> agent = Greedy(1, seed=0)
    >>> agent.update_many([[0], [1]] * 20, [0, 1] * 20)
    >>> agent.probabilities([[0], [1]])
    array([0., 1.])
    """

    def _n_particles(self) -> int:
        return 0

    def _build_top(self) -> nn.Module:
        return self._build_head(prior_trunk=False)

    def _perturbation(self) -> Floats:
        return np.empty(0)

    def _indices(self, rng: np.random.Generator, n: int) -> Floats:
        return np.empty((n, 0))

    def _terms(self, x: Tensor, features: Tensor | None = None) -> Tensor:
        features = self._trunk.forward(x) if features is None else features
        return functional.linear(features, self._head.weight)

    def _mean_outputs(self, x: Tensor) -> Tensor:
        return self._terms(x)[:, 0]

    def _scorer(self, x: Tensor) -> Callable[[Tensor], Tensor]:
        return lambda indices: self._terms(x).T.expand(len(indices), -1)

    def _slope(self, terms: Tensor, y: Tensor, perturbations: Tensor) -> Tensor:
        return _plain_slope(self._settings["binary"], terms, y)


class EnsemblePlus(HeadedBandit):
    """Heads with random priors on one trunk, of which each choice uses one (Osband et al., 2018).

    Every head trains the trunk, and its prior reads a frozen trunk. As in the Ensemble++ authors'
    code, a head's target noise is `noise` / sqrt(particles): multiply `noise` by sqrt(particles),
    with `scale=1`, to match Ensemble++.

    >>> agent = EnsemblePlus(1, seed=0)
    >>> agent.update_many([[0], [1]] * 50, [0, 1] * 50)
    >>> agent.select([[0], [1]])
    1
    """

    def _build_top(self) -> nn.Module:
        return self._build_head(prior_trunk=True, stop_gradient=False, bias=True)

    def _redraw(self) -> None:
        super()._redraw()
        priors = self._head.prior[1:]
        draws.fill(priors, self._head.prior_scale * draws.xavier(self._rng, priors.shape))

    def _perturbation(self) -> Floats:
        n = self._n_particles()
        return self._rng.normal(0, self._settings["noise"] / n**0.5, n)

    def _indices(self, rng: np.random.Generator, n: int) -> NDArray[Any]:
        indices = np.zeros((n, self._n_particles()), np.float32)
        indices[np.arange(n), rng.integers(self._n_particles(), size=n)] = 1
        return indices

    def _members(self, x: Tensor) -> Tensor:
        return self._terms(x)[:, 1:, 0]

    def _scorer(self, x: Tensor) -> Tensor:
        return self._members(x)

    def _mean_outputs(self, x: Tensor) -> Tensor:
        return self._members(x).mean(1)

    def _slope(self, terms: Tensor, y: Tensor, perturbations: Tensor) -> Tensor:
        binary = self._settings["binary"]
        slope = _plain_slope(binary, terms[:, 1:, 0], y if binary else y + perturbations)
        return functional.pad(slope, (1, 0))  # The head's mean goes unused.


class _Perceptron(nn.Module):
    """A ReLU network with biases and a linear last layer, or a stack of them."""

    def __init__(self, sizes: list[int], device: torch.device, stack: tuple[int, ...] = ()) -> None:
        super().__init__()
        self.layers: list[tuple[Tensor, Tensor]] = []
        for depth, outputs in enumerate(sizes[1:]):
            weight, bias = (
                nn.Parameter(torch.zeros(*stack, n, outputs, dtype=torch.float32, device=device))
                for n in (sizes[depth], 1)
            )
            self.register_parameter(f"weight{depth}", weight)
            self.register_parameter(f"bias{depth}", bias)
            self.layers.append((weight, bias))

    def redraw(self, rng: np.random.Generator) -> None:
        for weight, _ in self.layers:
            draws.fill(weight, draws.xavier(rng, weight.shape))

    def finish(self, first_product: Tensor) -> Tensor:
        """Return the output, given the input's product with the first weights."""
        x = first_product + self.layers[0][1]
        for weight, bias in self.layers[1:]:
            x = x.relu() @ weight + bias
        return x


class EpiNet(NeuralBandit):
    """A plain network plus a small one that also reads a normal index (Osband et al., 2023).

    The small one has hidden layers of 15 and 15, and each index entry has a frozen prior network
    with 5 and 5. The loss has no closed form, so each record is trained on 16 fresh indices.

    >>> agent = EpiNet(1, seed=0)
    >>> agent.update_many([[0], [1]] * 100, [0, 1] * 100)
    >>> agent.predict([[0], [1]]).argmax().item()
    1
    """

    def _build_top(self) -> nn.Module:
        dim, n = self._settings["dim"], self._n_particles()
        self._base = _Perceptron([self._trunk.width, 1], self._device)
        sizes = [dim + self._trunk.width + n, EPINET_WIDTH, EPINET_WIDTH, n]
        self._epinet = _Perceptron(sizes, self._device)
        sizes = [dim, EPINET_PRIOR_WIDTH, EPINET_PRIOR_WIDTH, 1]
        self._priors = _Perceptron(sizes, self._device, (n,)).requires_grad_(False)
        return nn.ModuleList([self._base, self._epinet])

    def _redraw(self) -> None:
        for network in (self._trunk, self._base, self._epinet, self._priors):
            network.redraw(self._rng)

    def _arrays(self) -> dict[str, Tensor | NDArray[Any]]:
        return super()._arrays() | dict(self._priors.named_parameters("prior"))

    def _indices(self, rng: np.random.Generator, n: int) -> Floats:
        return rng.standard_normal((n, self._n_particles()))

    def _scorer(self, x: Tensor) -> Callable[[Tensor], Tensor]:
        """The indices may also be given for each row, in a stack."""
        features, n = self._trunk.forward(x), self._n_particles()
        # The first layer's product with x and its features is the same under every index.
        first = self._epinet.layers[0][0]
        for_rows, for_indices = first[:-n], first[-n:]
        shared = (torch.cat([x, features.detach()], 1) @ for_rows).unsqueeze(1)
        frozen = self._priors.finish(x @ self._priors.layers[0][0]).permute(1, 2, 0)
        frozen = self._settings["prior_scale"] * frozen
        base = self._base.finish(features @ self._base.layers[0][0])

        def score(indices: Tensor) -> Tensor:
            trained = self._epinet.finish(shared + indices @ for_indices)
            spread = frozen.add(trained, alpha=self._settings["scale"])
            return (base + torch.sum(indices * spread, 2)).T

        return score

    def _mean_outputs(self, x: Tensor) -> Tensor:
        # The output is not affine in the index, so its mean is not its value at zero.
        return self._scorer(x)(self._tensor(draws.axes(self._n_particles()))).mean(0)

    def _differentiate(self, batch: list[Tensor]) -> None:
        self._optimiser.differentiate(lambda: self._loss(*batch))

    def _loss(self, x: Tensor, y: Tensor, perturbations: Tensor) -> Tensor:
        shape = len(x), EPINET_INDICES, self._n_particles()
        indices = self._tensor(self._rng.standard_normal(shape, np.float32))
        outputs = self._scorer(x)(indices).T
        if self._settings["binary"]:
            return functional.binary_cross_entropy_with_logits(outputs, y.expand_as(outputs))
        return functional.mse_loss(outputs, y + (indices * perturbations.unsqueeze(1)).sum(2))
