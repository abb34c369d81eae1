"""SciPy's random variables, such as `stats.Normal()`, as frozen distributions."""

from collections.abc import Callable
from typing import Any

import numpy as np

# These have frozen equals, which are quicker and can be saved as data.
FROZEN: dict[str, Callable[[Any, Any], Any]] = {
    "Uniform": lambda stats, x: stats.uniform(float(x.a), float(x.b - x.a)),
    "Normal": lambda stats, x: stats.norm(float(x.mu), float(x.sigma)),
    "Logistic": lambda stats, x: stats.logistic(),
    "Binomial": lambda stats, x: stats.binom(int(x.n), float(x.p)),
}


def _scipy_bases(item: Any) -> list[str]:
    """SciPy does not export the base classes of its random variables, so go by their names."""
    bases = (item if isinstance(item, type) else type(item)).__mro__
    return [base.__name__ for base in bases if base.__module__.startswith("scipy.stats")]


def is_random_variable(item: Any) -> bool:
    return hasattr(item, "icdf") and bool(_scipy_bases(item))


def _repair(variable: Any) -> None:
    """Undo a fault of SciPy 1.17, where a copied `Normal` becomes a `StandardNormal`.

    The copy keeps its parameters, but ignores them. Pickling and scikit-learn's `clone` both copy.
    """
    from scipy import stats

    if "StandardNormal" in _scipy_bases(variable) and getattr(variable, "_parameters", None):
        variable.__class__ = stats.Normal
        variable.reset_cache()  # It holds the methods of the wrong class.
    for value in vars(variable).values():
        for part in value if isinstance(value, list | tuple) else [value]:
            if is_random_variable(part) and not isinstance(part, type):
                _repair(part)


class ContinuousVariable:
    """As much of a frozen distribution as a tuner needs. Pickles name this class."""

    def __init__(self, variable: Any) -> None:
        _repair(variable)
        self.variable = variable

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.variable,)

    def support(self) -> Any:
        return self.variable.support()

    def ppf(self, q: Any) -> Any:
        return self.variable.icdf(q)

    def cdf(self, x: Any) -> Any:
        return self.variable.cdf(x)


class DiscreteVariable(ContinuousVariable):
    def pmf(self, x: Any) -> Any:
        return self.variable.pmf(x)


def as_frozen(name: str, variable: Any) -> Any:
    from scipy import stats

    if isinstance(variable, type):
        raise TypeError(f"the distribution of {name!r} needs its arguments")
    _repair(variable)
    low, high = variable.support()
    if np.ndim(low) or not low <= high:
        raise ValueError(f"the distribution of {name!r} has invalid arguments, or arrays for them")
    for kind, freeze in FROZEN.items():
        if isinstance(variable, getattr(stats, kind, ())):  # An older SciPy lacks some of them.
            return freeze(stats, variable)
    discrete = "DiscreteDistribution" in _scipy_bases(variable)
    return DiscreteVariable(variable) if discrete else ContinuousVariable(variable)
