"""The split of the traffic that a test plans: even, uneven, or ramped in stages."""

from __future__ import annotations

from collections.abc import Mapping
from datetime import datetime
from typing import TYPE_CHECKING, Any

import numpy as np

from fastbandit.ab import times
from fastbandit_core.base import checks, labels

if TYPE_CHECKING:
    from collections.abc import Hashable, Sequence

    from fastbandit._typing import Floats


def _split(value: Any, arms: Sequence[Hashable], last: bool) -> tuple[float, ...]:
    shares = checks.reals("shares", labels.in_order("shares", value, list(arms)), low=0)
    if len(shares) != len(arms):
        raise ValueError(f"shares must have {len(arms)} entries, one for each arm")
    tiny = shares <= 1e-12 * shares.max()
    if tiny.all() or (tiny & (last | (shares > 0))).any():
        raise ValueError(
            "shares must be positive, though an arm may have 0 before a ramp's last stage; "
            f"got {checks.show(value)}"
        )
    return tuple(shares.tolist())


def _is_ramp(value: Any) -> bool:
    entries = list(value.values()) if isinstance(value, Mapping) else value
    return isinstance(entries, list | tuple) and any(hasattr(x, "__len__") for x in entries)


def checked(value: Any, arms: Sequence[Hashable]) -> Any:
    """The form that is saved: None, "unknown", a share for each arm, or (time, shares) pairs."""
    if value is None or isinstance(value, str):
        return checks.option("shares that are not numbers", value, (None, "unknown"))
    if not _is_ramp(value):
        return _split(value, arms, True)
    pairs = list(value.items() if isinstance(value, Mapping) else value)
    if not all(isinstance(pair, list | tuple) and len(pair) == 2 for pair in pairs):
        raise ValueError("a ramp of shares must map each stage's first time to its shares")
    starts: list[Any] = [times.moment("a time in shares", start) for start, _ in pairs]
    if len(set(map(times.kind_of, starts))) > 1 or len(set(starts)) < len(starts):
        raise ValueError("the times in shares must differ, and be of one kind")
    return tuple(
        (
            start.isoformat() if isinstance(start, datetime) else start,
            _split(pairs[starts.index(start)][1], arms, start == max(starts)),
        )
        for start in sorted(starts)
    )


def stages(shares: Any, n_arms: int) -> tuple[list[Any], Floats]:
    """The times at which the split changes, and each stage's shares, which sum to 1."""
    if shares is None or shares == "unknown":
        changes, rows = [], [(1.0,) * n_arms]
    elif _is_ramp(shares):
        changes, rows = [start for start, _ in shares[1:]], [row for _, row in shares]
    else:
        changes, rows = [], [shares]
    table = np.array(rows)
    return changes, table / table.sum(axis=1, keepdims=True)


def at(shares: Any, n_arms: int, time: Any) -> Floats:
    """The shares for a unit that was first seen at `time`."""
    if shares == "unknown":
        raise ValueError('a test with shares="unknown" cannot assign units')
    changes, table = stages(shares, n_arms)
    if not changes:
        return table[0]  # type: ignore[no-any-return]
    if time is None:
        raise ValueError("the shares are ramped, so give time=, when the unit was first seen")
    starts: list[Any] = [times.moment("time", start) for start in changes]
    time, kind = times.moment("time", time), times.kind_of(starts[0])
    if times.kind_of(time) != kind:
        raise ValueError(f"the ramp has {kind}, so time must too; got {time}")
    return table[sum(start <= time for start in starts)]  # type: ignore[no-any-return]
