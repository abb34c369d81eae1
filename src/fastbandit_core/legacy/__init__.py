"""The reader of the states that releases 0.1.0 to 0.4.0 wrote, in files and in pickles.

It is frozen, and no other code knows an old name or layout. It tells the families apart by what a
state holds, so that users' subclasses need nothing of their own.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fastbandit_core.base.arms import is_missing
from fastbandit_core.legacy.arrays import unpack
from fastbandit_core.legacy.environments import is_environment, upgrade_environment
from fastbandit_core.legacy.finite import upgrade_finite
from fastbandit_core.legacy.linear import upgrade_linear
from fastbandit_core.legacy.neural import upgrade_neural, upgrade_neural_settings
from fastbandit_core.legacy.reservoirs import upgrade_reservoir_agent
from fastbandit_core.legacy.tabular import upgrade_tabular
from fastbandit_core.legacy.tuner import upgrade_tuner

Upgraded = tuple[Mapping[str, Any], Mapping[str, Any], Mapping[str, Any]]
NO_HISTORY = {
    "history.length": np.array(0),
    "history.fingerprint": np.array(0),
    "history.segments": np.empty(0, np.int64),
}


def upgrade(saved: Mapping[str, Any]) -> Upgraded:
    """The settings, the data and the attributes of an old state."""
    settings, data, attributes = _upgrade_family(saved)
    # Those releases resumed every stream exactly, whether or not it came from a seed.
    return settings, {**data, "seeded": np.array(1, np.int64)}, attributes


def _upgrade_family(saved: Mapping[str, Any]) -> Upgraded:
    if "space" in saved:
        return *upgrade_tuner(saved), saved["attributes"]
    if "records" in saved:
        return upgrade_neural_settings(saved), upgrade_neural(saved), saved["attributes"]
    settings, old = dict(saved["settings"]), unpack(saved)
    if type(arms := settings.get("arms")) is tuple:  # NA and NaT are no longer labels.
        settings["arms"] = tuple(str(arm) if is_missing(arm) else arm for arm in arms)
    if is_environment(old):  # This comes first, since a user's may have arrays of any name.
        return settings, upgrade_environment(old), saved["attributes"]
    if "pool.pulls" in old:
        return settings, upgrade_reservoir_agent(settings, old), saved["attributes"]
    if "newest_link" in old:
        return settings, upgrade_tabular(settings, old), saved["attributes"]
    if "reader.digests" in old:
        return settings, upgrade_linear(settings, old) | NO_HISTORY, saved["attributes"]
    return settings, upgrade_finite(settings, old) | NO_HISTORY, saved["attributes"]
