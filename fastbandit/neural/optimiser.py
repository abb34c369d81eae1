"""Adam over one flat vector, so that a step costs a few calls however many layers there are."""

from collections.abc import Callable, Iterable, Iterator

import torch
from torch import Tensor
from torch.optim.adam import adam

# The moments of a weight that gets no gradient decay into subnormal numbers and stay there, which
# is slow. At 0.9 a step, none can fall from NEGLIGIBLE to subnormal between two flushes.
NEGLIGIBLE, FLUSH_PERIOD = 1e-30, 128


def parts(flat: Tensor, parameters: list[Tensor]) -> Iterator[tuple[Tensor, Tensor]]:
    """Yield each parameter, with a view of the same shape on its part of the vector."""
    start = 0
    for parameter in parameters:
        yield parameter, flat.as_strided(parameter.shape, parameter.stride(), start)
        start += parameter.numel()


def flatten(parameters: Iterable[Tensor]) -> Tensor:
    """Move the parameters into one vector, of which they become views."""
    parameters = list(parameters)
    flat = torch.cat([parameter.detach().view(-1) for parameter in parameters])
    for parameter, part in parts(flat, parameters):
        parameter.data = part
    return flat


class Adam:
    def __init__(
        self,
        parameters: Iterable[Tensor],
        rate: float,
        eps: float = 1e-8,
        clip: float | None = None,
    ) -> None:
        parameters = list(parameters)
        self.rate, self.eps, self.clip = rate, eps, clip
        self.weights = flatten(parameters)
        zeros = [torch.zeros_like(self.weights) for _ in range(3)]
        self.gradient, self.first_moment, self.second_moment = zeros
        for parameter, part in parts(self.gradient, parameters):
            parameter.grad = part

    def differentiate(self, loss: Callable[[], Tensor]) -> None:
        """Find the gradient by autograd, for a loss with no closed-form one."""
        with torch.inference_mode(False):  # This also turns gradients on.
            self.gradient.zero_()
            torch.autograd.backward(loss())

    def step(self, done: int, decay: float) -> None:
        """Take the step that follows `done` others. `decay` is the weight of an L2 penalty."""
        gradient = self.gradient
        if self.clip is not None:
            gradient *= (self.clip / gradient.dot(gradient).sqrt_()).clamp_(max=1)
        adam(
            [self.weights],
            [gradient],
            [self.first_moment],
            [self.second_moment],
            [],
            [self.weights.new_full((), done)],
            fused=True,
            amsgrad=False,
            beta1=0.9,
            beta2=0.999,
            lr=self.rate,
            weight_decay=decay,
            eps=self.eps,
            maximize=False,
        )
        if done % FLUSH_PERIOD == 0:
            for values in (self.weights, self.first_moment, self.second_moment):
                values.masked_fill_(values.abs() < NEGLIGIBLE, 0)
