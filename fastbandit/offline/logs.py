"""Logged decisions, read from arrays or a table and checked against an agent."""

from __future__ import annotations

import copy
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from fastbandit_core import checks
from fastbandit_core.finite.arms import Arms

if TYPE_CHECKING:
    from fastbandit._typing import Floats, Integers


@dataclass(frozen=True)
class Log:
    labels: list[Any]
    arms: Integers  # positions in `labels`
    rewards: Floats
    probabilities: Floats
    contexts: Floats | None  # rows x dim, or rows x options x dim


@dataclass(frozen=True)
class _Columns:
    """Named columns, which an agent matches to those that it has seen, as it does a DataFrame's."""

    columns: list[str]
    values: Floats

    def __array__(self, dtype: Any = None, copy: Any = None) -> Floats:
        return self.values


def _column(log: Any, name: str, value: Any) -> Any:
    """The value itself, or the column or columns of the log that it names."""
    names = [value] if isinstance(value, str) else value
    if log is None or not isinstance(names, list) or not all(isinstance(n, str) for n in names):
        if isinstance(value, str):
            raise TypeError(f"give {name} as an array, or a log with the column {value!r}")
        return value
    if name == "arms" and names is value:
        return value  # the arms' own labels, one for each row
    if missing := [column for column in names if column not in log]:
        raise ValueError(f"the log has no column {missing[0]!r} for {name}, only {list(log)}")
    if name != "contexts":
        return log[value]
    return _Columns(names, np.column_stack([checks.reals(n, log[n]) for n in names]))


def read(agent: Any, log: Any, arms: Any, rewards: Any, probabilities: Any, contexts: Any) -> Log:
    if not hasattr(agent, "reseed"):
        raise TypeError(f"agent must be one of fastbandit's, got {checks.show(agent)}")
    contexts = _column(log, "contexts", contexts)
    has_arms = hasattr(agent, "arms")
    if hasattr(agent, "means"):  # plain arms
        contexts = None
    elif contexts is None:
        raise ValueError(f"{type(agent).__name__} chooses by features: give contexts")
    else:
        if hasattr(contexts, "columns") and has_arms:
            contexts = copy.copy(agent)._ordered(contexts)
        contexts = checks.reals("contexts", contexts, 2 if has_arms else 3)
    labels = agent.arms if has_arms else list(range(contexts.shape[1]))

    values = checks.reals("rewards", _column(log, "rewards", rewards))
    chances = _column(log, "probabilities", probabilities)
    chances = chances if np.iterable(chances) else [chances] * len(values)
    found = Log(
        labels,
        Arms(labels).find("arms", _column(log, "arms", arms)),
        values,
        checks.reals("probabilities", chances, 1, 1 / checks.LARGEST, 1),
        contexts,
    )
    for name in ("arms", "probabilities", "contexts"):
        column = getattr(found, name)
        if column is not None and len(column) != len(values):
            raise ValueError(f"there are {len(values)} rewards but {len(column)} {name}")
    checks.count("the number of logged rows", len(values), 2)
    return found
