"""save and load: one file format, of data only, for every agent and tuner."""

from __future__ import annotations

import os
from typing import Any

__all__ = ["load", "save"]


def save(item: object, path: str | os.PathLike[str]) -> None:
    """Write an agent, an environment or a tuner to a file, which is replaced whole or not at all.

    Labels and parameters must be data: strings, bytes, numbers, booleans, None, tuples of them,
    or named SciPy distributions. For anything else, your own subclasses included, use pickle.

    A file that is replaced keeps its permissions, owner and group; if it cannot, this raises a
    PermissionError. A target that is not a regular file, such as a named pipe, is refused.
    """
    from fastbandit.saving import archive, tree

    archive.write(path, *tree.encode(item))


def load(path: str | os.PathLike[str]) -> Any:
    """Read what `save` wrote. No code in the file is run.

    A file that is truncated, damaged or from a newer release raises a ValueError that says which.
    """
    from fastbandit.saving import archive, tree

    description, arrays = archive.read(path)
    try:
        return tree.decode(description, arrays)
    except (AttributeError, LookupError, OverflowError, RecursionError, TypeError, ValueError) as e:
        raise ValueError(f"{os.fspath(path)} is damaged: {e!r}") from e
