"""The arms that were on offer in each row of a log."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from fastbandit_core.base import checks

if TYPE_CHECKING:
    from collections.abc import Hashable, Sequence

    from fastbandit._typing import Integers
    from fastbandit_core.base.arms import Arms


@dataclass(frozen=True)
class Offers:
    distinct: list[Integers]  # Each holds the indices of some arms, in order.
    index: Integers  # This says which of them each row has.


def _key(entry: Any) -> Hashable:
    """Equal keys mean equal offers. Reading only the distinct ones is many times quicker."""
    if type(entry) in (list, tuple, set, frozenset, range):
        return tuple(entry)
    if isinstance(entry, np.ndarray) and entry.ndim == 1:
        return entry.dtype.kind, None, tuple(entry.tolist())
    if isinstance(entry, Mapping):
        return "flags", None, tuple(entry.items())
    return id(entry) if entry is None else object()


def _read_offer(entry: Any, size: int | None, every: Arms, n_arms: int) -> Integers:
    labels = every.as_sequence()
    if entry is None:
        return np.arange(len(labels) if size is None else size)
    if isinstance(entry, np.ndarray) and entry.dtype == bool and entry.shape == (n_arms,):
        entry = [labels[i] for i in np.flatnonzero(entry).tolist()]
    arms = every.offered(entry)
    if size is not None and arms[-1] >= size:
        raise ValueError(f"it names option {arms[-1]}, and the row has {size} options")
    if arms[0] >= n_arms:
        raise ValueError("all its arms are retired, so the policy has no choice: drop the row")
    return arms


def read_offers(
    available: Sequence[Any] | None,
    sizes: Integers | None,
    every: Arms,
    n_arms: int,
    logged: Integers,
) -> Offers | None:
    """`every` has the policy's `n_arms` arms and then the retired ones, which `logged` indexes."""
    if available is None and sizes is None:
        return None
    n = len(logged)
    seen: dict[Hashable, int] = {}
    distinct: list[Integers] = []
    found: list[int] = []
    entries = [None] * n if available is None else available
    for entry, size in zip(entries, [None] * n if sizes is None else sizes.tolist(), strict=True):
        try:
            number = seen.setdefault((_key(entry), size), len(seen))
            if number == len(distinct):
                distinct.append(_read_offer(entry, size, every, n_arms))
        except (TypeError, ValueError) as error:
            kind = TypeError if isinstance(error, TypeError) else ValueError
            raise kind(
                f"row {len(found)} of available must list the arms on offer: {error}"
            ) from None
        found.append(number)
    index, labels = np.array(found, np.intp), every.as_sequence()
    pairs = np.concatenate([i * len(labels) + arms for i, arms in enumerate(distinct)])
    if (absent := np.flatnonzero(~np.isin(index * len(labels) + logged, pairs))).size:
        arm = checks.show(labels[logged[absent[0]]])
        raise ValueError(f"row {absent[0]} of arms is {arm}, which was not available in that row")
    return Offers([arms[arms < n_arms] for arms in distinct], index)
