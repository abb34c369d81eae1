"""A tuner's trials as plain data. Columns are several times quicker to save than rows."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from fastbandit.tuning.history import History, Trial
from fastbandit.tuning.space import Space
from fastbandit_core.base import checks

if TYPE_CHECKING:
    from fastbandit._typing import Floats


def columns(history: History, space: Space) -> dict[str, Any]:
    """A trial that is running has the value NaN, and so has one that failed, with its error."""
    trials = history.trials
    return {
        "exact": {name: np.array([t.params[name] for t in trials], float) for name in space.reals},
        "resources": [t.resource for t in trials],
        "tags": [history.tags[t.number] or None for t in trials],
        "values": history.sign * history.scores,
        "errors": [t.error for t in trials],
    }


def from_rows(rows: list[Any], space: Space) -> dict[str, Any]:
    """The columns of a state in format 1."""
    exact, resources, tags, values, errors = zip(*rows, strict=True) if rows else [()] * 5
    return {
        "exact": {name: [known[name] for known in exact] for name in space.reals},
        "resources": resources,
        "tags": tags,
        "values": [math.nan if value is None else value for value in values],
        "errors": errors,
    }


def restore(
    history: History, space: Space, points: Floats, saved: dict[str, Any], most: int | None
) -> None:
    """`most` is the largest resource, for a method that has one."""
    values = checks.numbers("values", saved["values"], 1).tolist()
    if points.shape != (len(values), space.dim) or len(saved["tags"]) != len(values):
        raise ValueError("the saved points do not fit the space and the trials")
    exact = {name: checks.numbers(name, saved["exact"][name], 1) for name in space.reals}
    rows = space.many_params(points, exact), saved["resources"], values, saved["errors"]
    trials = []
    for number, (params, resource, value, error) in enumerate(zip(*rows, strict=True)):
        resource = checks.count("resource", resource, 1, most) if most else None
        if math.isfinite(value):
            trials.append(Trial(number, params, resource, value))
        elif error is None:
            trials.append(Trial(number, params, resource))
        else:
            trials.append(Trial(number, params, resource, math.nan, str(error)))
    history.fill(points, trials, [tuple(tag or ()) for tag in saved["tags"]])
