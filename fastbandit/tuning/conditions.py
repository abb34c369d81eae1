"""Parameters that are used only when another has certain values."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from fastbandit._typing import Flags, Floats

MOST_VALUES = 32  # A parameter with more values is not taken for a switch, as it could fit by luck.


class Condition(NamedTuple):
    """The `children` go unused when the `switch` is at one of the `coordinates`."""

    switch: int
    coordinates: list[float]
    children: list[int]


def unused(conditions: list[Condition], points: Floats) -> Flags:
    found = np.zeros(points.shape, bool)
    for switch, coordinates, children in conditions:
        found[:, children] |= (points[:, switch, None] == coordinates).any(axis=1, keepdims=True)
    return found


def infer(points: Floats, used: Flags, sizes: list[float]) -> list[Condition]:
    """A few conditions that explain what trials left unused, and that no trial contradicts."""
    conditions = []
    patterns, groups = np.unique(used, axis=1, return_inverse=True)
    for group, pattern in enumerate(patterns.T):
        children, left = np.flatnonzero(groups.ravel() == group).tolist(), ~pattern
        switches = np.flatnonzero(used[pattern].all(axis=0) & np.less_equal(sizes, MOST_VALUES))
        explains = {
            j: used[:, j] & ~np.isin(points[:, j], points[pattern, j]) for j in switches.tolist()
        }
        while coordinates := {
            j: np.unique(points[left & rows, j]) for j, rows in explains.items() if rows[left].any()
        }:
            # Prefer a switch that explains all the rest, and then the most trials for each value.
            switch = max(
                coordinates,
                key=lambda j: (
                    explains[j][left].all(),
                    explains[j][left].sum() / len(coordinates[j]),
                ),
            )
            conditions.append(Condition(switch, coordinates[switch].tolist(), children))
            left &= ~explains[switch]
    return conditions
