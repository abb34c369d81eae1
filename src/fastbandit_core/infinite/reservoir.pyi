from typing import SupportsIndex

from fastbandit_core.environment import Environment

class ReservoirBandit(Environment):
    def mean(self, arm: SupportsIndex) -> float: ...
