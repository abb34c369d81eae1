from collections.abc import Callable
from typing import Any

from fastbandit_core.base.arms import Arms
from fastbandit_core.linear.agent import LinearAgent
from fastbandit_core.linear.per_arm import PerArm

def rearrange(agent: PerArm, plan: Callable[[Arms], tuple[Any, list[int]]]) -> None: ...
def merge(agent: LinearAgent, other: LinearAgent, since: LinearAgent | None) -> None: ...
def merge_arms(agent: PerArm, other: PerArm, since: PerArm | None) -> None: ...
