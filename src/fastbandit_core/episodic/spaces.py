"""Sizes given as counts, or as Gymnasium's spaces, which are known by their attributes alone."""

from typing import Any

from fastbandit_core.base import checks


def discrete(name: str, space: Any) -> int:
    """The number of items in a count or a `Discrete` space."""
    if not hasattr(space, "sample"):
        return checks.count(name, space, 1, checks.MAX_ARMS)
    if not (hasattr(space, "n") and getattr(space, "start", None) == 0):
        raise ValueError(f"{name} must be a count, or a Discrete space from 0; got {space}")
    return discrete(name, space.n)


def discrete_or_shape(name: str, space: Any) -> int | tuple[int, ...]:
    """As `discrete`, or the shape of an array, from a tuple or a space such as `Box`."""
    if hasattr(space, "sample") and not (hasattr(space, "n") and hasattr(space, "start")):
        if space.shape is None:
            raise ValueError(
                f"{name} must be single numbers or arrays, got {space}: "
                "see gymnasium.wrappers.FlattenObservation"
            )
        space = space.shape
    if isinstance(space, tuple | list):
        return tuple(checks.count(f"the shape of {name}", n) for n in space)
    return discrete(name, space)
