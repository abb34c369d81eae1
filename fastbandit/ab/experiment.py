"""The design of an A/B test."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass, fields
from typing import TYPE_CHECKING, Any

import numpy as np

from fastbandit.ab import assignment, shares, times
from fastbandit.ab.analysis import Analysis
from fastbandit.ab.metrics import Metric, as_guardrails
from fastbandit.ab.report import ABReport
from fastbandit.models import Model
from fastbandit_core.base import checks, tables
from fastbandit_core.base.saving import make_state, read_state

if TYPE_CHECKING:
    from collections.abc import Hashable, Iterable

    from numpy.typing import NDArray

MAX_ARMS = 100


def _labels(arms: Any) -> tuple[Hashable, ...]:
    if isinstance(arms, int | np.integer):
        arms = range(checks.count("arms", arms, 2, MAX_ARMS))
    if isinstance(arms, str | bytes | set | frozenset) or not hasattr(arms, "__iter__"):
        raise TypeError(f"arms must be a list of labels or a count, got {checks.show(arms)}")
    kind = tables.kind_of(arms)[0]
    if kind and kind != "series":
        raise TypeError("arms must be a list of labels or a count, not a table: pass one column")
    listed = tables.to_list(arms) if kind else checks.listed("arms", arms)
    labels = tuple(x.item() if isinstance(x, np.generic) else x for x in listed)
    if not 2 <= len(labels) <= MAX_ARMS:
        raise ValueError(f"a test has from 2 to {MAX_ARMS} arms, got {len(labels)}")
    for label in labels:
        if not isinstance(label, str | int | float) or label != label:
            raise TypeError(f"an arm's label must be text or a number, got {checks.show(label)}")
    if len(set(labels)) < len(labels) or len(set(map(str, labels))) < len(labels):
        raise ValueError(f"the arms' labels must differ, even as text; got {checks.show(labels)}")
    return labels


@dataclass(frozen=True)
class ABTest:
    """An A/B/n test on a table of events, which may be rerun as often as you like.

    The winner is more than `epsilon` from the best with probability at most `delta`, however the
    arms' common level moves. A test keeps no data, only these settings.

    Parameters
    ----------
    arms : list of labels, or a count
    metric : str
        The column that is summed over each unit's rows. A missing value is 0.
    model : Bernoulli or Bounded
        Whether any of a unit's rows is positive, or the range of a unit's sum. Without a model,
        flags and counts up to 10 are read as under `Bernoulli()`, and amounts are refused.
    control : label
        The arm from which lifts are measured; the first by default.
    name : str
        Tests with different names assign units independently.
    window : duration
        How long after a unit's first row its rows still count, such as "3D".
    period : duration
        Arms are compared within periods of this length, and judged at their ends.
    delta, epsilon : float
        The error rate, and the difference that does not matter, in the metric's units.
    direction : "maximize" or "minimize"
    shares : list, dict or "unknown"
        The planned split, even by default. A ramp maps each stage's first time to its shares.
    covariate : str
        A column that predicts the metric and is known before assignment.
    denominator : str
        A column that makes the metric a ratio of two sums over all units.
    denominator_model : Bounded
        The range of one unit's denominator; `model` by default.
    guardrails : list of Guardrail or of column names
        Metrics that the winner must not harm.

    Examples
    --------
    >>> test = ABTest(["old", "new"], metric="bought")
    >>> events = {"arm": ["old", "new"] * 1000, "bought": [0, 1] * 100 + [0, 0] * 900}
    >>> test.analyze(events, unit=None, time=None).winner
    'new'
    """

    arms: Any
    metric: str
    model: Model | None = None
    _: KW_ONLY
    control: Hashable = None
    name: str = ""
    window: Any = None
    period: Any = "1D"
    delta: float = 0.05
    epsilon: float = 0.0
    direction: str = "maximize"
    shares: Any = None
    covariate: str | None = None
    denominator: str | None = None
    denominator_model: Model | None = None
    guardrails: Any = ()

    def __post_init__(self) -> None:
        def keep(name: str, value: object) -> None:
            object.__setattr__(self, name, value)

        keep("arms", _labels(self.arms))
        control = 0 if self.control is None else self._position("control", self.control)
        keep("control", self.arms[control])
        if not isinstance(self.name, str):
            raise TypeError(f"name must be text, got {checks.show(self.name)}")
        if self.window is not None:
            keep("window", times.duration("window", self.window, positive=False))
        keep("period", times.duration("period", self.period, positive=True))
        keep("delta", checks.real("delta", self.delta, 1e-100, 1, "[)"))
        keep("epsilon", checks.real("epsilon", self.epsilon, 0))
        keep("shares", shares.checked(self.shares, self.arms))
        keep("guardrails", as_guardrails(self.guardrails))
        self._metrics()

    def _metrics(self) -> list[Metric]:
        main = Metric(**{field.name: getattr(self, field.name) for field in fields(Metric)})
        return [main, *self.guardrails]

    def _position(self, name: str, label: Any) -> int:
        if not isinstance(label, str | int | float | np.generic) or label not in self.arms:
            raise ValueError(f"{name} must be one of {list(self.arms)}, got {checks.show(label)}")
        return int(self.arms.index(label))

    def __getstate__(self) -> dict[str, Any]:
        return make_state(vars(self), {}, {})

    def __setstate__(self, state: dict[str, Any]) -> None:
        ABTest.__init__(self, **read_state(state)["settings"])

    def assign(self, unit: Any, live: Iterable[Hashable] | None = None, *, time: Any = None) -> Any:
        """The unit's arm, which is the same in every process. 17 and "17" are one unit.

        Leaving an arm out of `live` moves that arm's units and no others. With ramped shares,
        `time` is when the unit was first seen.
        """
        return self.assign_many([unit], live, time=time).item()

    def assign_many(
        self, units: Any, live: Iterable[Hashable] | None = None, *, time: Any = None
    ) -> NDArray[Any]:
        """An array of what `assign` gives for each of the ids."""
        split = shares.at(self.shares, len(self.arms), time)
        if isinstance(live, str | dict):
            raise TypeError(f"live must be a list of arms, got {checks.show(live)}")
        offered = self.arms if live is None else checks.listed("live", live)
        positions = sorted({self._position("each of live", label) for label in offered})
        if not (positions := [i for i in positions if split[i] > 0]):
            raise ValueError("live must hold an arm that has a share")
        if not isinstance(units, list | tuple):
            units = tables.column("units", units).tolist()
        labels = [self.arms[i] for i in positions]
        chosen = assignment.assign(self.name, units, labels, split[positions].tolist())
        whole = all(type(label) is int and abs(label) < 2**63 for label in self.arms)
        return np.array(labels, np.int64 if whole else object)[chosen]

    def analyze(
        self,
        events: Any,
        *,
        unit: str | None = "user",
        arm: str = "arm",
        time: str | None = "time",
        now: Any = None,
    ) -> ABReport:
        """Report on a table with a row for each exposure or event, in any order.

        `unit`, `arm` and `time` name columns. `unit=None` makes each row a unit, and `time=None`
        makes the table one period, for one look. `now` is the time up to which the table is
        complete; it is the latest in the table by default, and later rows are ignored.
        """
        return ABReport(Analysis(self, events, unit, arm, time, now))
