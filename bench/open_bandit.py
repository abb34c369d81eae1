"""Compares `evaluate` with Open Bandit Pipeline on its sample of the Open Bandit Dataset.

    pip install --no-deps obp==0.4.1 seaborn
    python -m bench.open_bandit

Its pins would downgrade NumPy, hence `--no-deps`. It also imports torch and matplotlib.
"""

from pathlib import Path

import numpy as np
import obp
import pandas as pd
from obp.ope import (
    DoublyRobust,
    InverseProbabilityWeighting,
    SelfNormalizedInverseProbabilityWeighting,
)

import fastbandit as fb

ESTIMATORS = InverseProbabilityWeighting, SelfNormalizedInverseProbabilityWeighting, DoublyRobust
COLUMNS = {"arms": "item_id", "rewards": "click", "probabilities": "propensity_score"}


def read(logger, campaign):
    folder = Path(obp.__file__).parent / "dataset" / "obd" / logger / campaign
    return pd.read_csv(folder / f"{campaign}.csv", usecols=[*COLUMNS.values(), "position"])


def compare(shares, predicted, log):
    """Judge items x positions of probabilities. Return our table and its greatest difference."""
    slots, n = log["position"].to_numpy() - 1, len(log)
    table = fb.evaluate(
        dict(enumerate(shares.T, 1)),
        log,
        **COLUMNS,
        positions="position",
        predictions=predicted.T[slots],
    )
    given = {
        "reward": log["click"].to_numpy(),
        "action": log["item_id"].to_numpy(),
        "pscore": log["propensity_score"].to_numpy(),
        "position": slots,
        "action_dist": np.broadcast_to(shares, (n, *shares.shape)),
        "estimated_rewards_by_reg_model": np.broadcast_to(predicted, (n, *shares.shape)),
    }
    theirs = [estimator().estimate_policy_value(**given) for estimator in ESTIMATORS]
    np.testing.assert_allclose(table["estimate"], theirs, rtol=1e-9, atol=1e-13)
    return table, np.abs(table["estimate"] - theirs).max()


def main():
    for campaign in "all", "men", "women":
        logs = {logger: read(logger, campaign) for logger in ("random", "bts")}
        n_items = logs["random"]["item_id"].max() + 1
        for own, other in ("random", "bts"), ("bts", "random"):
            counts, clicks = np.zeros((2, n_items, 3))
            cells = logs[own]["item_id"], logs[own]["position"] - 1
            np.add.at(counts, cells, 1)
            np.add.at(clicks, cells, logs[own]["click"])
            predicted = (clicks + 1) / (counts + 250)
            table, gap = compare(counts / counts.sum(axis=0), predicted, logs[other])
            ends = ", ".join(
                f"[{a:.4f}, {b:.4f}]" for a, b in zip(table["low"], table["high"], strict=True)
            )
            earned = logs[own]["click"].mean()
            print(f"{campaign}: {own} earned {earned:.4f}; on the other log {ends}; gap {gap:.0e}")
        single = (np.tile(row[:, None], 3) for row in np.eye(n_items))
        found = [compare(shares, predicted, logs["random"]) for shares in single]
        narrowest = min((table["high"] - table["low"]).min() for table, _ in found)
        gap = max(gap for _, gap in found)
        print(
            f"{campaign}: {n_items} single items; narrowest interval {narrowest:.4f}; gap {gap:.0e}"
        )


if __name__ == "__main__":
    main()
