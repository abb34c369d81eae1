"""Decide what to try next: earn while learning, or find the best option."""

from importlib import import_module as _import
from importlib.util import find_spec as _find
from typing import TYPE_CHECKING, Any

from fastbandit_core import __version__ as __version__
from fastbandit_core.numerics.kernels.table import instruction_set as instruction_set

if TYPE_CHECKING:
    from fastbandit.ab import *
    from fastbandit.best_arm import *
    from fastbandit.contextual import *
    from fastbandit.embedding import *
    from fastbandit.environments import *
    from fastbandit.episodic import *
    from fastbandit.experiments import *
    from fastbandit.infinite import *
    from fastbandit.linear import *
    from fastbandit.linear_best_arm import *
    from fastbandit.models import *
    from fastbandit.nonlinear import *
    from fastbandit.offline import *
    from fastbandit.regret import *
    from fastbandit.saving import *
    from fastbandit.table import *
    from fastbandit.tuning import *
else:
    # The same parts are imported in this order, until one has the name asked for.
    #
    # A part that uses a module inside another must import that part itself first. Python locks a
    # module before its package, so otherwise two threads can each hold the lock that the other
    # needs, and one of them then gets an ImportError.
    _PARTS = (
        *("models", "regret", "table", "saving", "embedding", "environments", "experiments"),
        *("linear", "best_arm", "offline", "linear_best_arm", "infinite", "tuning"),
        *("nonlinear", "episodic", "ab", "contextual"),
    )

    def _parts() -> Any:
        return (_import(f"{__name__}.{part}") for part in _PARTS)

    def __getattr__(name: str) -> Any:
        if name == "__all__":
            return ["instruction_set", *(name for part in _parts() for name in part.__all__)]
        if name.isidentifier() and not name.startswith("_"):
            if name.islower() and _find(f"{__name__}.{name}"):
                return _import(f"{__name__}.{name}")
            for part in _parts():
                if name in part.__all__:
                    return globals().setdefault(name, getattr(part, name))
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return [*__getattr__("__all__"), "__version__"]
