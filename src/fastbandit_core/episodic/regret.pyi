from typing import SupportsIndex

from fastbandit_core.environment import Environment

def regret_of(env: Environment, arm: SupportsIndex) -> float: ...
