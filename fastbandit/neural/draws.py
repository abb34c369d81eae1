"""Random starts and indices. All come from a NumPy generator, never from PyTorch's global one."""

import math
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from fastbandit._typing import Floats
from fastbandit_core import checks
from fastbandit_core.neural.sphere import to_indices

Shape = tuple[int, ...]


def sphere(rng: np.random.Generator, shape: Shape, radius: float = 1.0) -> Floats:
    """Uniform on a sphere, along the last axis."""
    points = rng.standard_normal(shape)
    if points.size == shape[-1]:  # every round draws single vectors, and scalars are quicker
        points *= radius / math.sqrt(np.vdot(points, points))
    else:
        points *= radius / np.sqrt(np.vecdot(points, points))[..., None]
    return points


def indices(rng: np.random.Generator, shape: Shape, radius: float = 1.0) -> NDArray[Any]:
    """Points on a sphere, each after a 1, so that their product with terms gives outputs."""
    normals = rng.standard_normal((math.prod(shape[:-1]), shape[-1]))
    return to_indices(normals, radius).reshape(*shape[:-1], 1 + shape[-1])


def axes(dim: int) -> Floats:
    """Both ways along each axis: 2 dim indices with mean zero and unit covariance."""
    checks.cells("the indices", 2 * dim * dim)
    return float(np.sqrt(dim)) * np.concatenate([np.eye(dim), -np.eye(dim)])


def xavier(rng: np.random.Generator, shape: Shape) -> Floats:
    """Glorot and Bengio's normal start, for a matrix or a stack of them."""
    return rng.normal(0, np.sqrt(2 / (shape[-2] + shape[-1])), shape)


def truncated(rng: np.random.Generator, shape: Shape, fan_in: int) -> Floats:
    """Normal with variance 1 / fan_in, cut at two standard deviations."""
    values = rng.standard_normal(shape)
    while (outside := np.abs(values) > 2).any():
        values[outside] = rng.standard_normal(outside.sum())
    return values / float(np.sqrt(fan_in))


def fill(tensor: torch.Tensor, values: Floats | float) -> None:
    # Rounded first, since not every device has float64.
    tensor.detach().copy_(torch.as_tensor(values, dtype=tensor.dtype, device="cpu"))
