from typing import Any

from fastbandit_core.base.state import Stateful

class LinearPosterior(Stateful):
    def __init__(self, settings: dict[str, Any]) -> None: ...
