"""The layers below the head."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn

from fastbandit.neural import draws
from fastbandit_core.base import checks

Initialiser = Literal["uniform", "xavier", "truncated"]


class Trunk(nn.Module):
    """Dense layers, each followed by a ReLU. With none, it passes its input on.

    Integer input stands for one-hot rows, for which the first layer is a lookup. Unlike
    torch.nn.Linear, it draws nothing from the global generator: call `redraw` before use.
    """

    def __init__(
        self, inputs: int, hidden: Sequence[int], initialiser: Initialiser, device: torch.device
    ) -> None:
        super().__init__()
        sizes = [inputs, *hidden]
        checks.cells("the network", sum(a * b for a, b in pairwise(sizes)))
        self.width, self.initialiser = sizes[-1], initialiser
        # This is a plain list, as walking an nn.ParameterList takes longer than a small layer.
        self.layers: list[tuple[Tensor, Tensor]] = []
        for depth, shape in enumerate(pairwise(sizes)):
            weight, bias = (
                nn.Parameter(torch.empty(size, dtype=torch.float32, device=device))
                for size in (shape, shape[1:])
            )
            self.register_parameter(f"weight{depth}", weight)
            self.register_parameter(f"bias{depth}", bias)
            self.layers.append((weight, bias))

    def redraw(self, rng: np.random.Generator) -> None:
        for weight, bias in self.layers:
            shape, bound = tuple(weight.shape), len(weight) ** -0.5
            draws.fill(bias, 0.0)
            if self.initialiser == "xavier":
                draws.fill(weight, draws.xavier(rng, shape))
            elif self.initialiser == "truncated":
                draws.fill(weight, draws.truncated(rng, shape, len(weight)))
            else:
                draws.fill(weight, rng.uniform(-bound, bound, shape))
                draws.fill(bias, rng.uniform(-bound, bound, len(bias)))

    def activations(self, x: Tensor) -> list[Tensor]:
        """Return the input, and then each layer's output."""
        found = [x]
        for weight, bias in self.layers:
            x = torch.addmm(bias, x, weight) if x.ndim == 2 else weight.index_select(0, x) + bias
            found.append(x.relu_())
        return found if x.ndim == 2 else [nn.functional.one_hot(x, self.width).float()]

    def forward(self, x: Tensor) -> Tensor:
        return self.activations(x)[-1]

    def backward(self, activations: list[Tensor], slope: Tensor) -> None:
        """Backpropagate `slope`, the loss's gradient in the output, which is overwritten."""
        for depth in reversed(range(len(self.layers))):
            (weight, bias), x = self.layers[depth], activations[depth]
            assert weight.grad is not None
            slope *= activations[depth + 1].sign()
            torch.sum(slope, 0, out=bias.grad)
            if x.ndim == 2:
                torch.mm(x.T, slope, out=weight.grad)
            elif x.is_cpu:
                weight.grad.zero_().index_add_(0, x, slope)
            else:  # On a GPU, index_add_ sums in any order, so a seed would not repeat.
                weight.grad.zero_().index_put_((x,), slope, accumulate=True)
            if depth:
                slope = slope @ weight.T
