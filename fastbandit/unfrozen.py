"""A SciPy distribution as its name and arguments. Freezing one takes 0.2 ms at every load."""

from typing import Any


def scipy_family(name: str) -> Any:
    from scipy import stats

    family = vars(stats).get(name)
    return family if isinstance(family, stats.rv_continuous | stats.rv_discrete) else None


def is_named(law: Any) -> bool:
    """Whether this is a frozen distribution of one of SciPy's own families."""
    if not (type(law).__module__.startswith("scipy.stats") and hasattr(law, "kwds")):
        return False
    family, own = scipy_family(law.dist.name), law.dist
    return type(family) is type(own) and (family.a, family.b) == (own.a, own.b)


class Unfrozen:
    """As much of a frozen distribution as a tuner needs of a range. Pickles name this class."""

    def __init__(self, name: str, args: tuple[Any, ...], kwds: dict[str, Any]) -> None:
        self.name, self.args, self.kwds = name, args, kwds

    @property
    def dist(self) -> Any:
        return scipy_family(self.name)

    def support(self) -> Any:
        return self.dist.support(*self.args, **self.kwds)

    def ppf(self, q: Any) -> Any:
        return self.dist.ppf(q, *self.args, **self.kwds)
