from collections.abc import Callable
from typing import Any

from numpy.typing import NDArray

from fastbandit_core.agent import Agent
from fastbandit_core.environment import Environment

def run(
    agent: Agent, env: Environment, plan: Any, runs: range, report: Callable[[float], None]
) -> dict[str, NDArray[Any]]: ...
