"""Old states of the agents with finitely many arms, searches included."""

from typing import Any

import numpy as np

from fastbandit_core.legacy.arrays import Arrays, members, stream

RENAMED = {
    "pulls": "counts",
    "posterior.carries": "posterior.compensation",
    "posterior.spreads": "posterior.m2",
    "scores": "rule.scores",
    "excess": "rule.excess",
    "standings.salt": "test.salt",
    "fit.salt": "test.salt",
    "halving.quota": "test.quota",
    "halving.budget_left": "test.budget_left",
    **{f"posterior.{x}": f"posterior.{x}" for x in ("weights", "totals", "means")},
    **{f"posterior.{x}": f"posterior.{x}" for x in ("least", "greatest")},
    "posterior.borrowed": "posterior.fallback_scale",
    **{f"drift.{x}": f"drift.{x}" for x in ("weight", "clock", "aged_at")},
    **{f"stopping.{x}": f"test.stopping.{x}" for x in ("blocker", "direct")},
    **{f"misfit.{x}": f"test.check.{x}" for x in ("values", "tallies", "dropped")},
    **{f"hedge.{x}": f"rule.hedge.{x}" for x in ("totals", "weights")},
    "hedge.slack": "rule.hedge.mixability_gap",
}


def _unaudited(old: Arrays) -> Arrays:
    """A search had no audit and set nothing aside. Its state becomes the first checkpoint."""
    n_arms, rows = len(old["pulls"]), int(old["pulls"].any())
    zeros = "test.pending", "test.n_alarms", "aside.n_rewards", "aside.n_partial", "aside.n_coming"
    return {
        **{name: np.array(0) for name in zeros},
        "test.last_choice": np.array(-1),
        "test.first_arm": np.array(-1),
        "test.audit.counts": old["pulls"][None][:rows],
        "test.audit.means": old["posterior.means"][None][:rows],
        "test.check.origins": np.zeros(n_arms),
        "test.check.power_sums": np.zeros((n_arms, 4)),
    }


def upgrade_finite(settings: dict[str, Any], old: Arrays) -> Arrays:
    """Return the data, and add to the settings."""
    if "fit.design.whitened" in old:  # It had a row as long as the variances for each dimension.
        settings["rank"] = old["fit.design.whitened"].size // old["fit.design.variances"].size
    data = {new: old[name] for name, new in RENAMED.items() if name in old}
    data["rng"] = stream(old["rng"])
    data["warmup_pending"] = np.zeros(old["pulls"].shape, np.int64)
    if "drift.slot" in old:  # A window was a ring buffer, whose next slot followed the newest.
        slot, held = int(old["drift.slot"].item()), int(old["drift.weight"].item())
        if not 0 <= held <= len(old["drift.arms"]):
            raise ValueError("the saved state is damaged: its window is too full")
        for name in ("drift.arms", "drift.rewards"):
            data[name] = old[name][np.arange(slot - held, slot)]
    if "done" in old:
        data["test.verdict"] = old["verdict"] if old["done"].item() else np.array(-1)
        data.update(_unaudited(old))
    if (planned := old.get("booked", old.get("planned"))) is not None:
        data["rule.pending"] = planned.astype(np.int64) - old["pulls"].astype(np.int64)
    for name, new in [("misfit.arms", "test.check.flagged"), ("halving.alive", "test.live")]:
        if f"{name}.size" in old:
            data[f"{new}.members"] = members(old, name)
    return data
