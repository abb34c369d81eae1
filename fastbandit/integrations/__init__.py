"""Adapters for other libraries. Each needs the extra of the same name."""

from importlib import import_module as _import
from importlib.util import find_spec as _find
from types import ModuleType as _Module


def __getattr__(name: str) -> _Module:
    if name.isidentifier() and not name.startswith("_") and _find(f"{__name__}.{name}"):
        return _import(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
