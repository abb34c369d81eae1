"""Environments, whose arrays have kept their names."""

from fastbandit_core.legacy.arrays import Arrays, stream


def is_environment(old: Arrays) -> bool:
    """No agent had a stream for noise. DeepSea had none either, and is known by its count."""
    return "noise" in old or "treasures" in old


def upgrade_environment(old: Arrays) -> Arrays:
    """A user's subclass may have given its arrays any names, so only the streams are touched."""
    return {name: stream(x) if name in ("rng", "noise") else x for name, x in old.items()}
