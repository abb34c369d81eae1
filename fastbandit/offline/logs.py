"""Logged decisions, read from arrays or a table and checked against the arms."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from fastbandit.offline.offers import Offers, read_offers
from fastbandit_core.base import checks, tables
from fastbandit_core.base.arms import Arms
from fastbandit_core.base.columns import read_table
from fastbandit_core.base.labels import in_order, may_name_arms
from fastbandit_core.runners.log_sums import fold_totals

if TYPE_CHECKING:
    from fastbandit._typing import Floats, Integers

FOLDS = 5  # For cross-fitting, row i is in fold i mod FOLDS.


@dataclass(frozen=True)
class Columns:
    """The caller's arguments: each is an array, names columns of `log`, or is None."""

    log: Any
    arms: Any
    rewards: Any
    probabilities: Any
    contexts: Any
    available: Any
    positions: Any
    slates: Any
    retired: Any

    def __post_init__(self) -> None:
        if isinstance(self.log, list | tuple):
            tables.names("the log", self.log)
            checks.count("the number of logged rows", len(self.log), 2)
        if self.slates is not None and self.positions is None:
            raise ValueError("slates needs positions, the slot of each row")

    def get(self, name: str) -> Any:
        return _column(self.log, name, getattr(self, name))


@dataclass(frozen=True)
class Log:
    names: Arms
    labels: Sequence[Any]
    arms: Integers  # These are indices of the labels. A retired arm is one past the last.
    rewards: Floats
    probabilities: Floats
    features: Floats | None  # This is rows x dim, or rows x options x dim.
    offers: Offers | None  # This is None if every row offers every arm.
    slots: Integers | None  # This is each row's position in its slate, from 0.
    slates: Integers | None  # Rows of one slate share a number.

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
    if name in ("arms", "slates", "available") and names is value:
        return value  # These are labels, one for each row.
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


def rows_of(name: str, values: Any) -> Sequence[Any]:
    """Return a column's entries, or a dict for each row of a table."""
    if isinstance(values, list | tuple) or (isinstance(values, np.ndarray) and values.ndim):
        return values  # type: ignore[return-value]
    if tables.is_table(values):
        found = tables.columns(name, values)
        lists = (list(x) if x.dtype.kind in "mM" else x.tolist() for x in found.values())
        return [dict(zip(found, row, strict=True)) for row in zip(*lists, strict=True)]
    if tables.kind_of(values)[0] == "series":
        return tables.to_list(values)
    if isinstance(values, str | bytes | set) or not np.iterable(values):
        raise TypeError(f"{name} must have an entry for each row, got {checks.show(values)}")
    return checks.listed(name, values)


def raw_contexts(columns: Columns) -> Any:
    """Return the contexts as they were logged. One name stands for that column's own entries."""
    if isinstance(columns.contexts, str):
        return _column(columns.log, "options", columns.contexts)
    return columns.get("contexts")


def read_options(agent: Any, columns: Columns) -> tuple[Floats, Integers | None]:
    """Return rows x options x dim, and each row's number of options if they differ.

    Short rows are filled with their first option. The agent puts a table's columns in its order.
    """
    contexts = _column(columns.log, "options", columns.contexts)
    if isinstance(contexts, np.ndarray) and contexts.dtype != object:
        if hasattr(agent, "_ordered") and contexts.ndim == 3 and len(contexts):
            agent._ordered(contexts[0])  # A wrong width is then refused in the agent's words.
        return checks.reals("contexts", contexts, 3), None
    if tables.kind_of(contexts)[0] == "frame" or not np.iterable(contexts):
        raise ValueError("contexts must hold a matrix of options x features for each logged row")
    # A table's nested column gives each matrix as an array of arrays.
    rows: list[Any] = [
        list(x) if isinstance(x, np.ndarray) and x.dtype == object else x
        for x in rows_of("contexts", contexts)
    ]
    if hasattr(agent, "_ordered"):
        rows = [agent._ordered(options) for options in rows]
    elif any(tables.is_table(options) for options in rows):
        raise TypeError(f"give {type(agent).__name__} the options as arrays, in its columns' order")
    else:
        rows = [checks.reals(f"contexts[{i}]", options, 2) for i, options in enumerate(rows)]
    sizes = np.array([len(options) if options.ndim == 2 else 0 for options in rows], np.intp)
    if not sizes.all():
        raise ValueError(f"row {sizes.argmin()} of contexts must be a matrix of options x features")
    if len(set(sizes.tolist())) < 2:
        return checks.reals("contexts", rows, 3), None
    checks.cells("the options", len(rows) * int(sizes.max()) * rows[0].shape[1])
    steps = np.arange(sizes.max())
    starts = sizes.cumsum() - sizes
    return np.concatenate(rows)[starts[:, None] + steps * (steps < sizes[:, None])], sizes


def _with_retired(names: Arms, labels: Sequence[Any], retired: Any) -> Arms:
    if retired is None:
        return names
    if isinstance(retired, str) or not np.iterable(retired):
        raise TypeError(f"retired must be a list of arms, got {checks.show(retired)}")
    is_series = tables.kind_of(retired)[0] == "series"
    return Arms(
        [*labels, *(tables.to_list(retired) if is_series else checks.listed("retired", retired))]
    )


def _find_arms(every: Arms, arms: Any) -> Integers:
    try:
        return every.find("arms", arms)
    except ValueError as error:
        if not str(error).startswith("row"):
            raise
        advice = "If the policy has no such arm, name it in retired=: dropping its rows adds a bias"
        raise ValueError(f"{error}\n{advice}.") from None


def read_positions(columns: Columns) -> Integers:
    positions = checks.reals("positions", columns.get("positions"), 1, 0, checks.MAX_ARMS)
    if (broken := np.flatnonzero(positions % 1)).size:
        raise ValueError(f"row {broken[0]} of positions must be a whole number")
    return positions.astype(np.intp)


def _slots_and_slates(columns: Columns) -> tuple[Integers | None, Integers | None]:
    if columns.positions is None:
        return None, None
    positions = read_positions(columns)
    if columns.slates is None:  # A slate ends where the position stops rising.
        slates = np.cumsum((np.diff(positions, prepend=0) <= 0).astype(np.intp))
    else:
        ids: dict[Any, int] = {}
        listed = rows_of("slates", columns.get("slates"))
        slates = np.array([ids.setdefault(key, len(ids)) for key in listed], np.intp)
    return positions - positions.min(initial=1), slates


def read_by_arm(name: str, values: Any, log: Log) -> Floats:
    """Return rows x arms. A table whose columns are the arms is matched by name."""
    if tables.is_table(values):
        columns = tables.names(name, values)
        # Polars and Arrow name columns only by text.
        known = {str(column): column for column in columns} | {column: column for column in columns}
        wanted = [known.get(arm, known.get(str(arm))) for arm in log.labels]
        counted = isinstance(log.names.as_sequence(), range) and set(wanted) == {None}
        if None not in wanted:
            values = tables.columns(name, values, wanted)
        elif not counted and columns != list(range(len(columns))):
            raise ValueError(f"{name} must have a column for each arm, got {checks.show(columns)}")
    found, shape = read_table(name, values), (len(log.rewards), log.n_arms)
    if found.shape != shape:
        raise ValueError(f"{name} must have shape {shape}, got {found.shape}")
    return found


def require_length(name: str, column: Any, n: int) -> None:
    if column is not None and len(column) != n:
        raise ValueError(f"there are {n} rewards but {len(column)} {name}")


def read(
    columns: Columns, labels: Sequence[Any], features: Floats | None, sizes: Integers | None = None
) -> Log:
    """`sizes` has each row's number of options, if they differ."""
    counted = all(type(label) is int and label == i for i, label in enumerate(labels))
    names = Arms(len(labels) if counted else labels)
    rewards, probabilities, arms = map(columns.get, ("rewards", "probabilities", "arms"))
    every = _with_retired(names, labels, columns.retired)
    logged = _find_arms(every, arms)
    indices = logged if every is names else np.minimum(logged, len(labels))

    def by_row(name: str, column: Any) -> Any:
        if isinstance(column, Mapping) or may_name_arms(
            column, arms, len(labels), labels.__contains__
        ):
            shown = [labels[i] if i < len(labels) else None for i in indices]
            return in_order(name, column, shown, arms, rows=True)
        return column

    rewards = checks.reals("rewards", by_row("rewards", rewards))
    n, probabilities = len(rewards), by_row("probabilities", probabilities)
    if not np.iterable(probabilities):
        probabilities = np.full(n, checks.real("probabilities", probabilities, 0, 1, "(]"))
    probabilities = checks.reals("probabilities", probabilities, 1, 1 / checks.LARGEST, 1)
    slots, slates = _slots_and_slates(columns)
    available = (
        None if columns.available is None else rows_of("available", columns.get("available"))
    )
    lengths = {"arms": indices, "probabilities": probabilities, "contexts": features}
    lengths |= {"positions": slots, "slates": slates}
    for name, column in [*lengths.items(), ("entries in available", available)]:
        require_length(name, column, n)
    checks.count("the number of logged rows", n, 2)
    offers = read_offers(available, sizes, every, len(labels), logged)
    return Log(names, labels, indices, rewards, probabilities, features, offers, slots, slates)
