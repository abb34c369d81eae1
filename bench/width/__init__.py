from dataclasses import dataclass
from typing import Any


@dataclass
class Fewer:
    """A slow peer's call, which does only so many steps."""

    call: Any
    steps: int
