"""Initial weights. All come from a NumPy generator, never from PyTorch's global one."""

import numpy as np
import torch

from fastbandit._typing import Floats
from fastbandit_core.base import checks

Shape = tuple[int, ...]


def axes(dim: int) -> Floats:
    """Return two indices along each axis. Together they have mean zero and unit covariance."""
    checks.cells("the indices", 2 * dim * dim)
    return float(np.sqrt(dim)) * np.concatenate([np.eye(dim), -np.eye(dim)])


def xavier(rng: np.random.Generator, shape: Shape) -> Floats:
    """Draw Glorot and Bengio's normal initial weights, for a matrix or a stack of them."""
    return rng.normal(0, np.sqrt(2 / (shape[-2] + shape[-1])), shape)


def truncated(rng: np.random.Generator, shape: Shape, fan_in: int) -> Floats:
    """Draw from a normal with variance 1 / fan_in, truncated at two standard deviations."""
    values = rng.standard_normal(shape)
    while (outside := np.abs(values) > 2).any():
        values[outside] = rng.standard_normal(outside.sum())
    return values / float(np.sqrt(fan_in))


def fill(tensor: torch.Tensor, values: Floats | float) -> None:
    # The values are rounded first, since not every device has float64.
    tensor.detach().copy_(torch.as_tensor(values, dtype=tensor.dtype, device="cpu"))
