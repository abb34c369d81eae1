"""A tuner's trials as the arrays of a saved state."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from fastbandit.tuning.history import History, Trial
from fastbandit.tuning.space import Space
from fastbandit_core.base import checks


def export_trials(history: History, space: Space, max_resource: int | None) -> dict[str, Any]:
    """Running and failed trials both have the value NaN, but only failed ones have an error."""
    trials = history.trials
    data = {
        "points": history.points.copy(),
        "values": history.sign * history.scores,
        "errors": {trial.number: trial.error for trial in trials if trial.error is not None},
    }
    for name in space.reals:  # Working these out from the points would round them.
        data[f"params.{name}"] = np.array([trial.params[name] for trial in trials], float)
    if max_resource:
        data["resources"] = np.array([trial.resource for trial in trials], np.int64)
    return data


def import_trials(
    history: History, space: Space, max_resource: int | None, data: Mapping[str, Any]
) -> None:
    points = checks.reals("points", data["points"], 2, 0, 1)
    values = checks.numbers("values", data["values"], 1).tolist()
    if points.shape != (len(values), space.dim):
        raise ValueError("the saved points do not fit the space and the trials")
    reals = {
        name: checks.numbers(name, data[f"params.{name}"], 1) for name in space.reals if values
    }
    resources = data["resources"].tolist() if max_resource else [None] * len(values)
    rows = zip(space.many_params(points, reals), resources, values, strict=True)
    trials = []
    for number, (params, resource, value) in enumerate(rows):
        resource = checks.count("resource", resource, 1, max_resource) if max_resource else None
        if math.isfinite(value):
            trials.append(Trial(number, params, resource, value))
        elif number in data["errors"]:
            trials.append(Trial(number, params, resource, math.nan, str(data["errors"][number])))
        else:
            trials.append(Trial(number, params, resource))
    history.fill(points, trials)
