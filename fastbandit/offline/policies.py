"""A policy that is given by its probabilities, or by a function that returns them."""

from __future__ import annotations

import inspect
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from fastbandit.offline import logs
from fastbandit_core.base import checks, tables
from fastbandit_core.base.arms import Arms
from fastbandit_core.base.columns import read_table
from fastbandit_core.base.labels import in_order

if TYPE_CHECKING:
    from collections.abc import Sequence

    from fastbandit._typing import Floats, Integers

NAME = "the policy's probabilities"
TOLERANCE = 1e-4  # Probabilities in single precision, or printed to five digits, sum this near 1.


def _call(function: Any, columns: logs.Columns) -> Any:
    """Return what the function gives for every row."""
    parameters = inspect.signature(function).parameters
    given = {"available": "available", "position": "positions"}
    extras = {
        key: logs.rows_of(name, columns.get(name))
        for key, name in given.items()
        if key in parameters and getattr(columns, name) is not None
    }
    whole = columns.log if columns.contexts is None else logs.raw_contexts(columns)
    inputs = (
        {}
        if whole is None or set(parameters) <= set(given)
        else {"": logs.rows_of("contexts", whole)}
    )
    if not (inputs := inputs | extras):
        return function()
    n = len(logs.rows_of("rewards", columns.get("rewards")))
    for name, column in inputs.items():
        logs.require_length(name or "contexts", column, n)
    checks.count("the number of logged rows", n, 2)

    def for_row(row: int) -> Any:
        context = [inputs[""][row]] if "" in inputs else []
        return function(*context, **{key: column[row] for key, column in extras.items()})

    # A function for whole tables, such as a classifier's `predict_proba`, fails on one row.
    try:
        first = for_row(0)
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        try:
            found = function(whole)
        except Exception:
            raise error from None
        if np.ndim(found) != 2:
            raise
        return found
    return function(whole) if np.ndim(first) == 2 else [first, *map(for_row, range(1, n))]


def _is_vector(values: Any) -> bool:
    if isinstance(values, Mapping):
        return not any(map(np.iterable, values.values()))
    if isinstance(values, list | tuple):
        return not values or not np.iterable(values[0])
    return not tables.is_table(values) and np.ndim(values) < 2


def _own_labels(values: Any) -> Sequence[Any]:
    """Return the arms that a vector or a table names, or else its positions."""
    if tables.is_table(values):
        return tables.names(NAME, values)
    if not _is_vector(values):
        return _own_labels(values[0]) if len(values) else []
    index = tables.index_of(values)
    return range(len(values)) if index is None else index.tolist()


def _vector(values: Any, labels: Sequence[Any]) -> Floats:
    found = checks.reals(NAME, in_order(NAME, values, labels), 1)
    if len(found) != len(labels):
        raise ValueError(f"there are {len(labels)} arms, but {len(found)} of {NAME}")
    return found


def _features(columns: logs.Columns) -> Floats | None:
    """Return the contexts for the model of the rewards, which can use only numbers."""
    if columns.contexts is None:
        return None
    contexts = columns.get("contexts")
    try:
        found = read_table("contexts", contexts)
    except (TypeError, ValueError):
        return None
    return found if found.size else None


class GivenPolicy:
    """One distribution over the arms for all rows, one for each row, or one for each position."""

    shared_draws = 0

    def __init__(self, values: Any, labels: Any, columns: logs.Columns) -> None:
        if isinstance(values, type | str | bytes | set) or not (
            callable(values) or np.iterable(values) or tables.is_table(values)
        ):
            raise TypeError(
                "agent must be one of fastbandit's, an array of probabilities or a function that "
                f"gives them, got {checks.show(values)}"
            )
        by_position = columns.positions is not None and isinstance(values, Mapping)
        values = _call(values, columns) if callable(values) else values
        by_position = by_position and not _is_vector(values)
        if labels is None:
            labels = _own_labels(list(values.values()) if by_position else values)
        labels = Arms(labels).as_sequence()
        self.log = log = logs.read(columns, labels, _features(columns))
        self.index: Integers | None = None
        if by_position:
            positions, self.index = np.unique(logs.read_positions(columns), return_inverse=True)
            if absent := [position for position in positions.tolist() if position not in values]:
                raise ValueError(f"{NAME} have no entry for position {absent[0]}")
            table = np.array([_vector(values[position], labels) for position in positions.tolist()])
        elif _is_vector(values):
            table = _vector(values, labels)[None]
        else:
            if isinstance(values, list) and isinstance(values[0], Mapping):
                values = [dict.fromkeys(labels, 0) | dict(row) for row in values]
            elif isinstance(values, list) and tables.index_of(values[0]) is not None:
                values = [_vector(row, labels) for row in values]
            table, self.index = logs.read_by_arm(NAME, values, log), np.arange(len(log.rewards))
        self.table = checks.reals(NAME, table, 2, 0, 1 + TOLERANCE)
        totals = self.table.sum(axis=1)
        if (wrong := np.flatnonzero(np.abs(totals - 1) > TOLERANCE)).size:
            where = f" in row {wrong[0]}" if len(totals) == len(log.rewards) else ""
            raise ValueError(f"{NAME} must sum to 1, got {totals[wrong[0]]:g}{where}")
        self.by_row = len(totals) == len(log.rewards)

    def probabilities(self, rows: slice) -> tuple[Floats, Integers | None]:
        """Return distributions over the arms, and which one each row has if there are several."""
        offers, each = self.log.offers, np.arange(rows.stop - rows.start)
        index = None if self.index is None else self.index[rows]
        if offers is None:
            return (self.table[index], each) if self.by_row else (self.table, index)
        distinct, which = np.unique(offers.index[rows], return_inverse=True)
        masks = np.zeros((len(distinct), self.log.n_arms))
        for mask, offer in zip(masks, distinct, strict=True):
            mask[offers.distinct[offer]] = 1
        table = masks[which] * (self.table if index is None else self.table[index])
        totals = table.sum(axis=1, keepdims=True)
        if not totals.all():
            row = rows.start + int(totals.argmin())
            raise ValueError(f"{NAME} are 0 for every arm that is available in row {row}")
        return table / totals, each
