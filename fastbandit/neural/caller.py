"""What a caller's own PyTorch program brings with it: tensors, and mixed precision."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Any

import torch
from torch import Tensor


def plain(value: Any) -> Any:
    """Turn a tensor on any device into an array or a number. Anything else is left as it is."""
    if not isinstance(value, Tensor):
        return value
    tensor = value.float() if value.dtype == torch.bfloat16 else value  # NumPy lacks this type.
    return tensor.numpy(force=True)[()]


def plain_number(value: Any) -> Any:
    """Turn a tensor of any shape with one entry into a number."""
    return value.item() if isinstance(value, Tensor) and value.numel() == 1 else value


def inference(device_type: str) -> AbstractContextManager[Any]:
    """Return a context with no gradients, and with float32 even under the caller's autocast."""
    mixed = ["cpu"] if torch.is_autocast_enabled("cpu") else []  # Choices are scored there.
    elsewhere = device_type != "cpu" and torch.amp.is_autocast_available(device_type)
    if elsewhere and torch.is_autocast_enabled(device_type):
        mixed.append(device_type)
    return _without_autocast(mixed) if mixed else torch.inference_mode()


@contextmanager
def _without_autocast(device_types: list[str]) -> Iterator[None]:
    with torch.inference_mode(), ExitStack() as stack:
        for device_type in device_types:
            stack.enter_context(torch.autocast(device_type, enabled=False))
        yield
