"""Sticky assignment by weighted rendezvous hashing.

Each arm draws an exponential waiting time for the unit, at a rate equal to its share, and the
earliest arm gets the unit. An arm's draw does not depend on the other arms, so removing one moves
only its own units. Any change here would move the users of running tests.
"""

from __future__ import annotations

from hashlib import blake2s
from typing import TYPE_CHECKING, Any

import numpy as np

from fastbandit_core.base import checks

if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence

    from numpy.typing import NDArray

    from fastbandit._typing import Integers

BLOCK = 1 << 16  # This many ids are hashed at a time, which keeps the scratch arrays in cache.


def id_bytes(unit: Any) -> bytes:
    """The one spelling of an id, which 17, 17.0, "17" and NumPy's 17 share."""
    if isinstance(unit, str):
        return unit.encode("utf-8", "surrogatepass")
    if isinstance(unit, int | np.integer) and not isinstance(unit, bool):
        return b"%d" % unit
    if isinstance(unit, bytes):
        return unit
    if isinstance(unit, float | np.floating):
        if unit.is_integer() and -1 <= np.spacing(unit) <= 1:
            return b"%d" % unit
        raise ValueError(
            f"an id that is a float must be a whole number that floats hold exactly, got {unit}"
        )
    from uuid import UUID

    if isinstance(unit, UUID):
        return str(unit).encode()
    raise TypeError(f"an id must be text, a whole number or a UUID, got {checks.show(unit)}")


def mix(words: NDArray[Any]) -> NDArray[Any]:
    """SplitMix64's output function on unsigned words, which makes each bit depend on all 64."""
    words = (words ^ (words >> 30)) * 0xBF58476D1CE4E5B9
    words = (words ^ (words >> 27)) * 0x94D049BB133111EB
    mixed: NDArray[Any] = words ^ (words >> 31)
    return mixed


def _spelled(ids: Sequence[Any]) -> Iterable[bytes]:
    """The usual ids, all whole numbers or all ASCII text, skip a call of `id_bytes` each."""
    kinds = set(map(type, ids))
    if kinds == {int}:
        return map(b"%d".__mod__, ids)
    return map(str.encode if kinds == {str} and all(map(str.isascii, ids)) else id_bytes, ids)


def _hashes(salt: bytes, texts: Iterable[bytes]) -> NDArray[np.uint64]:
    digests = b"".join([blake2s(salt + text).digest() for text in texts])
    return np.frombuffer(digests, "<u8")[::4].astype(np.uint64)


def assign(name: str, ids: Sequence[Any], labels: list[Any], shares: list[float]) -> Integers:
    """For each id, a position in `labels`. Every share must be positive."""
    salt = b"%d:%s" % (len(id_bytes(name)), id_bytes(name))
    keys = _hashes(b"arm:" + salt, [id_bytes(str(label)) for label in labels])[:, None]
    rates = np.array(shares)[:, None]
    chosen = np.empty(len(ids), np.int64)
    for start in range(0, len(ids), BLOCK):
        hashes = _hashes(salt, _spelled(ids[start : start + BLOCK]))
        uniforms = ((mix(hashes ^ keys) >> 12) + 0.5) * 2.0**-52
        chosen[start : start + BLOCK] = (np.log(uniforms) / rates).argmax(axis=0)
    return chosen
