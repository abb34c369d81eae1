from collections.abc import Hashable
from typing import Any

from fastbandit_core.finite.agent import FiniteAgent

class ArmSearch(FiniteAgent):
    @property
    def done(self) -> bool: ...
    def recommend(self) -> Any: ...
    def _position(self, arm: Hashable, name: str = "arm") -> int: ...
