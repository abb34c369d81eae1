from collections.abc import Callable
from typing import Any

from fastbandit_core.agent import Agent
from fastbandit_core.environment import Environment
from fastbandit_core.rng import _Seed

def first_run_seed(seed: _Seed) -> int: ...

class AgentAdapter(Agent):
    def _read_contexts_with(self, function: Callable[[Any, bool], Any]) -> None: ...

class EnvironmentAdapter(Environment): ...

def pass_raw_contexts(agent: Agent, env: Environment) -> None: ...
