"""Values to JSON and a list of arrays, and back.

Strings, whole numbers, finite floats, booleans, None and lists stand as themselves. Anything else
is an object with one key, which names its kind.

An object of ours is saved as its `__getstate__()`, and rebuilt by `__setstate__`, which must
check what it is given. Only public classes that define `__setstate__` can be named.
"""

import importlib
import math
import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastbandit.saving.archive import NUMERIC
from fastbandit.unfrozen import Unfrozen, is_named, scipy_family
from fastbandit_core.base import checks

Arrays = list[NDArray[Any]]
PACKAGES = ("fastbandit", "fastbandit.neural")
PLAIN = {str, int, bool, type(None)}


def _our_class(name: str) -> Any:
    package, _, attribute = name.rpartition(".")
    cls = (
        getattr(importlib.import_module(package), attribute, None) if package in PACKAGES else None
    )
    return cls if isinstance(cls, type) and hasattr(cls, "__setstate__") else None


def _our_name(cls: type) -> str | None:
    names = (f"{package}.{cls.__name__}" for package in PACKAGES if package in sys.modules)
    return next((name for name in names if _our_class(name) is cls), None)


def encode(item: object) -> tuple[Any, Arrays]:
    if _our_name(type(item)) is None:
        raise TypeError(
            "save(item, path) takes one of fastbandit's own agents, environments or tuners, such "
            f"as a search's .tuner; use pickle for a {type(item).__name__}"
        )
    arrays: Arrays = []
    return _encode(item, arrays), arrays


def _is_plain(items: list[Any]) -> bool:
    """A quick way past a long list of labels."""
    return len(items) > 8 and PLAIN.issuperset(map(type, items))


def _encode(value: Any, arrays: Arrays) -> Any:
    kind = type(value)
    if kind in PLAIN:
        return value
    if kind is np.ndarray and value.dtype.kind in NUMERIC:
        arrays.append(value)
        return {"array": len(arrays) - 1}
    if kind is bytes:
        arrays.append(np.frombuffer(value, np.uint8))
        return {"bytes": len(arrays) - 1}
    if kind is float:
        return value if math.isfinite(value) else {"float": repr(value)}
    if kind is list:
        return value.copy() if _is_plain(value) else [_encode(item, arrays) for item in value]
    if kind is tuple:
        return {"tuple": _encode(list(value), arrays)}
    if kind is dict:
        return {"dict": [[_encode(k, arrays), _encode(v, arrays)] for k, v in list(value.items())]}
    if isinstance(value, np.generic) and value.dtype.char in "?bhilqBHILQefdU":
        return _encode(value.item(), arrays)
    if name := _our_name(kind):
        return {"object": [name, _encode(value.__getstate__(), arrays)]}
    if kind is Unfrozen or is_named(value):
        parts = _encode([value.dist.name, value.args, value.kwds], arrays)
        return {"unfrozen" if kind is Unfrozen else "scipy": parts}
    raise TypeError(
        f"save holds data only, and {checks.show(value)} is a {kind.__name__}: use pickle"
    )


def decode(value: Any, arrays: Arrays) -> Any:
    if isinstance(value, list):
        return value if _is_plain(value) else [decode(item, arrays) for item in value]
    if not isinstance(value, dict):
        return value
    ((kind, inner),) = value.items()
    inner = decode(inner, arrays)
    match kind:
        case "float":
            return float(inner)
        case "tuple":
            return tuple(inner)
        case "dict":
            return dict(inner)
        case "array":
            return arrays[inner].copy()
        case "bytes":
            return arrays[inner].tobytes()
        case "scipy" if family := scipy_family(inner[0]):
            return family(*inner[1], **inner[2])
        case "unfrozen" if scipy_family(inner[0]):
            return Unfrozen(*inner)
        case "object" if cls := _our_class(inner[0]):
            item = cls.__new__(cls)
            item.__setstate__(inner[1])
            return item
    raise ValueError(f"unknown {kind} {checks.show(inner)}")
