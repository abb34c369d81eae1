"""The neural agents, whose state had one version."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fastbandit_core.legacy.arrays import Arrays

ARRAYS = {
    "first": "first_moment",
    "second": "second_moment",
    "features": "feature_scaler",
    "rewards": "reward_scaler",
    "columns": "column_digests",
    "target": "target_weights",
    "acting": "episode_index",
}
RECORDS = {"seen": "observation", "then": "next_observation", "carry": "discount"}


def upgrade_neural_settings(saved: Mapping[str, Any]) -> dict[str, Any]:
    """The episodic agents had no `standardise`, and their weights fit unscaled numbers."""
    return {"standardise": False, **saved["settings"]}


def upgrade_neural(saved: Mapping[str, Any]) -> Arrays:
    state, rng = saved["state"], saved["state"]["rng"]
    words = [*divmod(rng["state"]["state"], 2**64), *divmod(rng["state"]["inc"], 2**64)]
    return {
        "rng": np.array([*words, rng["has_uint32"], rng["uinteger"]], np.uint64),
        "steps": np.array(state["steps"]),
        "count": np.array(saved["count"]),
        **{ARRAYS.get(name, name): x for name, x in state["arrays"].items()},
        **{f"replay.{RECORDS.get(name, name)}": x for name, x in saved["records"].items()},
    }
