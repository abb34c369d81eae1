"""Values to JSON and a list of arrays, and back.

Strings, whole numbers, finite floats, booleans, None and lists stand as themselves. Anything else
is an object with one key, which names its kind. A long list of whole numbers, or of floats, goes to
an array, so that the JSON does not grow with the number of arms.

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
from fastbandit.saving.distributions import is_named, scipy_family
from fastbandit_core.base import checks

Arrays = list[NDArray[Any]]
PACKAGES = ("fastbandit", "fastbandit.neural")
PLAIN = {str, int, bool, type(None)}
SHORT = 8  # Lists of up to this many numbers stay in the JSON, where a person can read them.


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


def _encode_list(items: list[Any], arrays: Arrays) -> Any:
    kinds = set(map(type, items))
    if len(items) > SHORT and (
        kinds == {float} or (kinds == {int} and min(items) >= -(2**63) and max(items) < 2**63)
    ):
        arrays.append(np.array(items, np.int64 if kinds == {int} else float))
        return {"numbers": len(arrays) - 1}
    return items if kinds <= PLAIN else [_encode(item, arrays) for item in items]


def _encode(value: Any, arrays: Arrays) -> Any:
    kind = type(value)
    if kind in PLAIN:
        return value
    if kind is np.ndarray and value.dtype.kind in NUMERIC:
        arrays.append(value)
        return {"array": len(arrays) - 1}
    if kind is np.ndarray and value.dtype.kind in "OSU":  # A data set's labels may be text.
        return {"labels": _encode([value.dtype.kind, value.shape, value.ravel().tolist()], arrays)}
    if kind is bytes:
        arrays.append(np.frombuffer(value, np.uint8))
        return {"bytes": len(arrays) - 1}
    if kind is float:
        return value if math.isfinite(value) else {"float": repr(value)}
    if kind is list:
        return _encode_list(value.copy(), arrays)
    if kind is tuple:
        return {"tuple": _encode_list(list(value), arrays)}
    if kind is dict:
        return {"dict": [[_encode(k, arrays), _encode(v, arrays)] for k, v in list(value.items())]}
    if isinstance(value, np.generic) and value.dtype.char in "?bhilqBHILQefdU":
        return _encode(value.item(), arrays)
    if name := _our_name(kind):
        return {"object": [name, _encode(value.__getstate__(), arrays)]}
    if kind.__module__.startswith("scipy.sparse") and getattr(value, "format", "") == "csr":
        return {"csr": _encode([value.data, value.indices, value.indptr, value.shape], arrays)}
    if is_named(value):
        return {"scipy": _encode([value.dist.name, value.args, value.kwds], arrays)}
    raise TypeError(
        f"save holds data only, and {checks.show(value)} is a {kind.__name__}: use pickle"
    )


def decode(value: Any, arrays: Arrays) -> Any:
    if isinstance(value, list):
        return value if PLAIN.issuperset(map(type, value)) else [decode(x, arrays) for x in value]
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
        case "numbers":
            return arrays[inner].ravel().tolist()
        case "labels" if inner[0] in ("O", "S", "U"):
            items = np.fromiter(inner[2], object)
            return (items if inner[0] == "O" else items.astype(inner[0])).reshape(inner[1])
        case "bytes":
            return arrays[inner].tobytes()
        case "csr":
            from scipy.sparse import csr_array

            matrix = csr_array(tuple(inner[:3]), inner[3])
            matrix.check_format(full_check=True)
            return matrix
        case "scipy" if family := scipy_family(inner[0]):
            return family(*inner[1], **inner[2])
        case "object" if cls := _our_class(inner[0]):
            item = cls.__new__(cls)
            item.__setstate__(inner[1])
            return item
    raise ValueError(f"unknown {kind} {checks.show(inner)}")
