"""What a test measures for each unit."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any

from fastbandit.models import Bernoulli, Bounded, Model
from fastbandit_core.base import checks


def column_name(name: str, value: Any) -> str:
    if not isinstance(value, str):
        raise TypeError(f"{name} must be the name of a column, got {checks.show(value)}")
    return str(value)


def _usable(name: str, model: Any) -> None:
    if not isinstance(model, Bernoulli | Bounded):
        raise (ValueError if isinstance(model, Model) else TypeError)(
            f"{name} must be Bernoulli() for conversions, or Bounded(low, high, clip=True) with "
            f"the range of one unit's total, since the guarantee needs one; got {model!r}"
        )


@dataclass(frozen=True)
class Metric:
    """The settings that the main metric and the guardrails share."""

    metric: str
    model: Model | None = None
    _: KW_ONLY
    direction: str = "minimize"
    covariate: str | None = None
    denominator: str | None = None
    denominator_model: Model | None = None

    def __post_init__(self) -> None:
        columns = [column_name("metric", self.metric)]
        if self.model is not None:
            _usable("model", self.model)
        checks.option("direction", self.direction, ("maximize", "minimize"))
        if self.denominator is not None:
            columns.append(column_name("denominator", self.denominator))
        if self.denominator_model is not None:
            _usable("denominator_model", self.denominator_model)
            if self.denominator is None:
                raise ValueError("denominator_model needs a denominator")
        if self.covariate is not None and column_name("covariate", self.covariate) in columns:
            raise ValueError("the covariate must be known before assignment, unlike the metric")

    def __setstate__(self, state: dict[str, Any]) -> None:
        type(self).__init__(self, **state)  # A loaded metric is checked like a new one.

    @property
    def title(self) -> str:
        return self.metric if self.denominator is None else f"{self.metric} / {self.denominator}"


@dataclass(frozen=True)
class Guardrail(Metric):
    """A second metric that an arm of an `ABTest` must not harm. Lower is better by default.

    An arm is dropped once it is shown to be worse than the control by more than `margin`, in the
    metric's units. With a positive margin, an arm also cannot win until it is shown to be within
    it. The other parameters are as for `ABTest`.

    >>> Guardrail("crashed", margin=0.002).direction
    'minimize'
    """

    _: KW_ONLY
    margin: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "margin", checks.real("margin", self.margin, 0))


def as_guardrails(value: Any) -> tuple[Guardrail, ...]:
    if isinstance(value, Mapping):
        return tuple(Guardrail(name, direction=way) for name, way in value.items())
    if value is None or isinstance(value, str | Guardrail):
        value = [] if value is None else [value]
    return tuple(
        x if isinstance(x, Guardrail) else Guardrail(column_name("a guardrail", x))
        for x in checks.listed("guardrails", value)
    )
