from numpy.typing import ArrayLike

from fastbandit_core.finite.agent import FiniteAgent

def update(
    agent: FiniteAgent,
    arms: object,
    counts: ArrayLike,
    totals: ArrayLike,
    variances: ArrayLike | None,
) -> None: ...
def merge(agent: FiniteAgent, other: object, since: object) -> None: ...
