"""The agents for a reservoir, whose arrays had spare room after the arms in use."""

from typing import Any

import numpy as np

from fastbandit_core.legacy.arrays import Arrays, members, stream


def upgrade_reservoir_agent(settings: dict[str, Any], old: Arrays) -> Arrays:
    """This also removes the size of those arrays from the settings."""
    del settings["room"]
    n = old["opened"].item()
    data = {name: old[name] for name in ("done", "verdict", "salt")} | {
        "rng": stream(old["rng"]),
        "pulls": old["pool.pulls"][:n],
        "totals": old["pool.totals"][:n],
        "max_rewards": old["pool.peaks"][:n],
    }
    if "quota" in old:
        data |= {name: old[name] for name in ("stage", "quota", "cursor")}
        data["selections"] = old["pool.asked"][:n]
        data["active.members"] = members(old, "pool.alive")
        return data
    successes = old["pool.posterior.totals"].astype(np.int64)
    if "asked" in old:
        data["n_selections"] = old["asked"]
    elif settings["pool"] is None:
        data["pseudo_arm_successes"], successes = successes[:1], successes[1:]
    return data | {"successes": successes[:n]}
