"""Values that carry labels, and the line between labels and a row index.

A dict's keys are always labels. A pandas index may be labels, as after `groupby`, or may only
number the rows of a frame that was shuffled or filtered. It is taken for row numbers if it is
pandas' default, if the arms came with the same index, or if it does not name the arms.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from fastbandit_core.base import checks, tables


@dataclass(frozen=True)
class Labels:
    """A dict's keys, or an index: of text or other objects, or of numbers with a name or none."""

    items: tuple[Any, ...]
    kind: Literal["keys", "text", "named", "unnamed"]


@dataclass(frozen=True)
class ByLabel:
    """Checked numbers that wait for the arms to be known, as a model's prior does."""

    labels: Labels
    values: tuple[float, ...]

    def __repr__(self) -> str:
        return repr(dict(zip(self.labels.items, self.values, strict=True)))


def labels_of(value: Any) -> Labels | None:
    """Return what may be the labels of the value's entries or rows."""
    if isinstance(value, ByLabel):
        return value.labels
    if isinstance(value, Mapping):
        return Labels(tuple(value), "keys")
    index = tables.index_of(value)
    if index is None:
        return None
    if index.nlevels == 1:  # A MultiIndex of one level would give tuples.
        index = index.get_level_values(0)
    if index.name is None and (getattr(index, "start", None), getattr(index, "step", 0)) == (0, 1):
        return None
    if index.dtype.kind not in "iuf":
        return Labels(tuple(index.tolist()), "text")
    return Labels(tuple(index.tolist()), "unnamed" if index.name is None else "named")


def unlabelled(value: Any) -> Any:
    """Return the values of a dict in its own order. Anything else can be read as it is."""
    if isinstance(value, ByLabel):
        return value.values
    return list(value.values()) if isinstance(value, Mapping) else value


def one_or_many(name: str, value: Any, check: Callable[[str, Any], float]) -> Any:
    """Do what `checks.one_or_many` does, but keep any labels."""
    found, values = labels_of(value), checks.one_or_many(name, unlabelled(value), check)
    return ByLabel(found, values) if found and isinstance(values, tuple) else values


def _order(name: str, found: Labels, arms: Sequence[Any], rows: bool, noun: str) -> Any:
    """Return where each arm is among the labels, or None if entries pair by position."""
    items, wanted = found.items, set(arms)
    positions = {label: i for i, label in enumerate(items)}
    shared, same = not wanted.isdisjoint(positions), wanted == positions.keys()
    distinct = len(positions) == len(items) and len(wanted) == len(arms)
    if same and items == tuple(arms):
        return None
    if found.kind == "unnamed":
        if same and distinct:
            raise ValueError(
                f"the index of {name} lists the {noun}s in another order, but may be row numbers: "
                "use .to_dict() to match by label, or .to_numpy() to pair by position"
            )
        return None
    if found.kind == "named" and not (same and distinct if rows else shared):
        return None
    if found.kind == "text" and not shared:
        # Text beside other labels is a slip, but beside counted arms it is all the names they have.
        counted = all(type(arm) is int and arm < len(arms) for arm in arms)
        if rows or counted or not distinct or not all(isinstance(x, str) for x in items):
            return None
    advice = "" if found.kind == "keys" else "; use .to_numpy() to pair by position"
    for arm in arms:
        if arm not in positions:
            raise ValueError(
                f"{name} has no entry for the {noun} {checks.show(arm)}, "
                f"only for {checks.show(list(items))}{advice}"
            )
    for label in items:
        if label not in wanted:
            raise ValueError(
                f"{name} has an entry for {checks.show(label)}, which is not among the {noun}s "
                f"{checks.show(list(arms))}{advice}"
            )
    if not distinct:
        raise ValueError(f"{name} cannot be matched by label, since some {noun} repeats{advice}")
    return [positions[arm] for arm in arms]


def in_order(
    name: str,
    values: Any,
    arms: Sequence[Any],
    source: Any = None,
    *,
    rows: bool = False,
    noun: str = "arm",
) -> Any:
    """Return the values in the order of the arms. Those without labels are returned as they are.

    `source` is the argument that the arms were read from. `rows` says that the values are usually
    a frame's rows, so that an index needs more evidence to count as labels.
    """
    found = labels_of(values)
    if found is None or (found.kind != "keys" and found == labels_of(source)):
        return unlabelled(values)
    if rows and found.kind == "unnamed":
        of_frame = getattr(values, "name", None) is not None or values.ndim == 2
        if of_frame and set(found.items) == set(range(len(values))):  # The frame was shuffled.
            return values
    order, values = _order(name, found, arms, rows, noun), unlabelled(values)
    if order is None:
        return values
    return (
        tuple(values[i] for i in order) if isinstance(values, list | tuple) else values.take(order)
    )


def like(name: str, values: Any, other: Any, size: int) -> Any:
    """Return values for `size` arms in the order of another argument, whose labels they have."""
    found = labels_of(other)
    return in_order(name, values, found.items if found else range(size), other)


def may_name_arms(values: Any, source: Any, n_arms: int, is_arm: Callable[[Any], bool]) -> bool:
    """Return False where a batch's column plainly pairs by position, without reading its index."""
    if (index := tables.index_of(values)) is None:
        return False
    beside = tables.index_of(source)
    if beside is not None and beside.names == index.names and beside.equals(index):
        return False
    return len(index) <= n_arms or (index.dtype.kind not in "iuf" and is_arm(index[0]))


def read_mask(available: Any, arms: Sequence[Any]) -> tuple[Sequence[Any], Sequence[bool]] | None:
    """Return the labels and flags of a dict or a pandas Series of flags, or else None."""
    if isinstance(available, Mapping):
        keys, flags = list(available), list(available.values())
    elif (index := tables.index_of(available)) is None or available.ndim != 1:
        return None
    else:
        keys, flags, found = index.tolist(), available.tolist(), labels_of(available)
        if not any(isinstance(flag, bool | np.bool_) for flag in flags):
            return None
        by_label = found is not None and found.kind == "text"
        if not by_label and any(isinstance(arm, bool | np.bool_) for arm in arms):
            return None
        # The options of a linear agent are positions, which a frame's index need not follow.
        by_label |= found is not None and found.kind == "named" and not isinstance(arms, range)
        if not by_label and keys != list(arms):
            raise ValueError(
                "available holds flags, and its index may be row numbers: "
                "list the arms, or use .to_dict() if the index holds them"
            )
    for key, flag in zip(keys, flags, strict=True):
        checks.flag(f"available[{checks.show(key)}]", flag)
    return keys, flags


def note_arms(settings: dict[str, Any], found: Labels | None) -> None:
    """Keep the labels of an environment's means, so that a study can compare an agent's."""
    if found and found.kind != "unnamed" and {str, int}.issuperset(map(type, found.items)):
        settings["arms"] = found.items


def note_columns(settings: dict[str, Any], table: Any) -> None:
    """Keep the names of an environment's features, for the same reason."""
    names = tables.names("features", table) if tables.is_table(table) else []
    if names != list(range(len(names))):
        settings["columns"] = tuple(map(str, names))


def require_same_order(agent: Any, env: Any) -> None:
    """A study pairs arms and features by position. The agent must be a private copy."""
    ours, theirs = agent._settings.get("arms"), env._settings.get("arms")
    if isinstance(ours, tuple) and theirs and ours != theirs and set(ours) == set(theirs):
        raise ValueError(
            f"the agent's arms are {checks.show(ours)}, but the environment's means are in the "
            f"order {checks.show(theirs)}: give both in one order"
        )
    if (columns := env._settings.get("columns")) and hasattr(agent, "_ordered"):
        try:
            order = agent._ordered({name: j for j, name in enumerate(columns)})
        except ValueError:  # Other names say nothing of the order, and the loop checks the width.
            return
        if (np.diff(order) < 0).any():
            raise ValueError(
                f"the agent knows the environment's columns {checks.show(columns)} in another "
                "order: give both in one order"
            )
