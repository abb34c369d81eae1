from typing import Any

from fastbandit_core.numerics.stack import Stack

class LinearPosterior(Stack):
    def __init__(self, settings: dict[str, Any]) -> None: ...
