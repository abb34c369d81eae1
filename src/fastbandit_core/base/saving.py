"""The one form in which agents, environments and tuners are pickled and saved.

docs/file-format.md describes it. Every `__getstate__` returns `make_state(...)`, and every
`__setstate__` starts with `read_state`.
"""

import platform
from collections.abc import Mapping
from typing import Any

from fastbandit_core import __version__
from fastbandit_core.numerics.kernels.table import instruction_set

FORMAT = 5
# Caches hold rounded results in a layout that suits one build, so only that build reads them.
BUILD = f"{__version__} {platform.machine()} {instruction_set}"


def make_state(
    settings: Mapping[str, Any],
    data: Mapping[str, Any],
    attributes: Mapping[str, Any],
    caches: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """`settings` are the constructor's arguments, and `attributes` are those that the user set."""
    return {
        "format": FORMAT,
        "settings": dict(settings),
        "data": dict(data),
        "resume": None if caches is None else {"build": BUILD, **caches},
        "attributes": dict(attributes),
    }


def read_state(saved: Mapping[str, Any]) -> dict[str, Any]:
    """A state of any release in today's form. Its "resume" is None unless this build wrote it."""
    if saved["format"] > FORMAT:
        raise ValueError(f"saved in format {saved['format']}: it needs a newer fastbandit")
    if saved["format"] < FORMAT:
        from fastbandit_core import legacy

        return make_state(*legacy.upgrade(saved))
    resume = saved.get("resume")
    return {**saved, "resume": resume if resume and resume["build"] == BUILD else None}
