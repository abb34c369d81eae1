"""SciPy's distributions, which a file holds as a name and arguments."""

from typing import Any


def scipy_family(name: str) -> Any:
    from scipy import stats

    family = vars(stats).get(name)
    return family if isinstance(family, stats.rv_continuous | stats.rv_discrete) else None


def is_named(value: Any) -> bool:
    """Whether this is a frozen distribution of one of SciPy's own families."""
    if not (type(value).__module__.startswith("scipy.stats") and hasattr(value, "kwds")):
        return False
    family, own = scipy_family(value.dist.name), value.dist
    return type(family) is type(own) and (family.a, family.b) == (own.a, own.b)
