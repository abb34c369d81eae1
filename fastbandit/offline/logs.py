"""Logged decisions, read from arrays or a table and checked against an agent."""

from __future__ import annotations

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from fastbandit.linear import PerArm
from fastbandit_core.base import checks, tables
from fastbandit_core.base.arms import Arms
from fastbandit_core.base.columns import read_table
from fastbandit_core.base.labels import in_order, may_name_arms
from fastbandit_core.runners.offline import fold_totals

if TYPE_CHECKING:
    from fastbandit._typing import Floats, Integers

FOLDS = 5  # for cross-fitting; row i is in fold i mod FOLDS


@dataclass(frozen=True)
class Log:
    agent: Any  # a private copy
    names: Arms
    labels: Sequence[Any]
    arms: Integers  # positions among the labels; a retired arm is one past the last
    rewards: Floats
    probabilities: Floats
    contexts: Floats | None  # rows x dim, or rows x options x dim

    @property
    def n_arms(self) -> int:
        return len(self.labels)

    @cached_property
    def totals(self) -> Floats:
        """Folds x arms x (the total of the rewards, their number)."""
        return fold_totals(self.arms, self.rewards, self.n_arms + 1, FOLDS)[:, :-1]


def _column(log: Any, name: str, value: Any) -> Any:
    """The value itself, or the column or columns of the log that it names."""
    if name == "contexts" and hasattr(value, "get_loc"):  # a table's `columns`
        value = list(value)
    names = [value] if isinstance(value, str) else value
    if log is None or not isinstance(names, list) or not all(isinstance(n, str) for n in names):
        if isinstance(value, str):
            raise TypeError(f"give {name} as an array, or a log with the column {value!r}")
        return value
    if name == "arms" and names is value:
        return value  # the arms' own labels, one for each row
    present = tables.names("the log", log)
    if missing := [column for column in names if column not in present]:
        keyword = "contexts" if name == "options" else name
        raise ValueError(
            f"the log has no column {missing[0]!r} for {name}, only {present}: "
            f"name another with {keyword}="
        )
    if name == "contexts":
        return tables.columns("the log", log, names)
    if names is value:
        raise TypeError(f"{name} must be an array or the name of one column, got {names}")
    # A record that lacks the entry gives None, which is refused when the column is read.
    return [record.get(value) for record in log] if isinstance(log, list | tuple) else log[value]


def _options(agent: Any, contexts: Any) -> Any:
    """Each row's options. Where they are tables, the agent puts their columns in its order."""
    if isinstance(contexts, np.ndarray) and contexts.dtype != object:
        if hasattr(agent, "_ordered") and contexts.ndim == 3 and len(contexts):
            agent._ordered(contexts[0])  # so that a wrong width is refused in the agent's words
        return contexts
    if tables.kind_of(contexts)[0] == "frame" or not np.iterable(contexts):
        raise ValueError("contexts must hold a matrix of options x features for each logged row")
    contexts = (
        tables.to_list(contexts) if tables.kind_of(contexts)[0] == "series" else list(contexts)
    )
    if hasattr(agent, "_ordered"):
        return [agent._ordered(options) for options in contexts]
    if any(tables.is_table(options) for options in contexts):
        raise TypeError(f"give {type(agent).__name__} the options as arrays, in its columns' order")
    return contexts


def _positions(names: Arms, labels: Sequence[Any], arms: Any, retired: Any) -> Integers:
    if retired is not None:
        if isinstance(retired, str) or not np.iterable(retired):
            raise TypeError(f"retired must be a list of arms, got {checks.show(retired)}")
        listed = (
            tables.to_list(retired)
            if tables.kind_of(retired)[0] == "series"
            else checks.listed("retired", retired)
        )
        every = Arms([*labels, *listed])
        return np.minimum(every.find("arms", arms), len(labels))
    try:
        return names.find("arms", arms)
    except ValueError as error:
        if not str(error).startswith("row"):
            raise
        advice = "If the agent has no such arm, name it in retired=: dropping its rows adds a bias"
        raise ValueError(f"{error}\n{advice}.") from None


def read_predictions(log: Log, predictions: Any) -> Floats:
    """Rows x arms. A table whose columns are the arms is matched by name."""
    if tables.is_table(predictions):
        columns = tables.names("predictions", predictions)
        # Polars and Arrow name columns only by text.
        known = {str(column): column for column in columns} | {column: column for column in columns}
        wanted = [known.get(arm, known.get(str(arm))) for arm in log.labels]
        counted = isinstance(log.names.as_sequence(), range) and set(wanted) == {None}
        if None not in wanted:
            predictions = tables.columns("predictions", predictions, wanted)
        elif not counted and columns != list(range(len(columns))):
            raise ValueError(
                f"predictions must have a column for each arm, got {checks.show(columns)}"
            )
    found, shape = read_table("predictions", predictions), (len(log.rewards), log.n_arms)
    if found.shape != shape:
        raise ValueError(f"predictions must have shape {shape}, got {found.shape}")
    return found


def read(
    agent: Any, log: Any, arms: Any, rewards: Any, probabilities: Any, contexts: Any, retired: Any
) -> Log:
    if not hasattr(agent, "reseed"):
        raise TypeError(f"agent must be one of fastbandit's, got {checks.show(agent)}")
    if isinstance(log, list | tuple):
        tables.names("the log", log)
        checks.count("the number of logged rows", len(log), 2)
    # The caller's may be in use, and must not learn column names. Our own copy whole, and quickly.
    agent = copy.deepcopy(agent) if getattr(agent, "_overridden", True) else agent._exact_copy()
    has_arms = hasattr(agent, "arms")
    if has_arms and not isinstance(agent, PerArm):
        contexts = None
    elif contexts is None:
        raise ValueError(f"{type(agent).__name__} chooses by features: give contexts")
    else:
        if has_arms:
            contexts = agent._ordered(_column(log, "contexts", contexts))
        else:
            contexts = _options(agent, _column(log, "options", contexts))
        contexts = checks.reals("contexts", contexts, 2 if has_arms else 3)
    labels = agent.arms if has_arms else range(contexts.shape[1])
    counted = all(type(label) is int and label == place for place, label in enumerate(labels))
    names = Arms(len(labels) if counted else labels)

    rewards = _column(log, "rewards", rewards)
    probabilities = _column(log, "probabilities", probabilities)
    arms = _column(log, "arms", arms)
    positions = _positions(names, labels, arms, retired)

    def by_row(name: str, column: Any) -> Any:
        if isinstance(column, Mapping) or may_name_arms(
            column, arms, len(labels), labels.__contains__
        ):
            logged = [labels[i] if i < len(labels) else None for i in positions]
            return in_order(name, column, logged, arms, rows=True)
        return column

    values = checks.reals("rewards", by_row("rewards", rewards))
    chances = by_row("probabilities", probabilities)
    if not np.iterable(chances):
        chances = np.full(len(values), checks.real("probabilities", chances, 0, 1, "(]"))
    found = Log(
        agent,
        names,
        labels,
        positions,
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
