"""TabularHyperAgent, which saved its linked lists of next states as they lay in memory."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fastbandit_core.legacy.arrays import Arrays, stream


def upgrade_tabular(settings: Mapping[str, Any], old: Arrays) -> Arrays:
    """A link was a row of the earlier link, the next state and a count. Row 0 ended every list."""
    links = old["links"].reshape(-1, 3)[: old["n_links"].item() + 1].astype(np.int64)
    owners = np.full(len(links), -1)
    pairs = np.flatnonzero(old["newest_link"])
    rows = old["newest_link"][pairs]
    while len(rows):
        if rows.min() < 0 or rows.max() >= len(links) or (owners[rows] >= 0).any():
            raise ValueError("the saved state is damaged: links holds an impossible value")
        owners[rows], rows = pairs, links[rows, 0]
        pairs, rows = pairs[rows != 0], rows[rows != 0]
    columns = *np.divmod(owners, max(int(settings["actions"]), 1)), links[:, 1], links[:, 2]
    return {name: old[name] for name in ("reward_sums", "plan", "planned")} | {
        "rng": stream(old["rng"]),
        "counts": old["visits"],
        "spread": old["spreads"],
        "transitions": np.column_stack(columns)[1:],
    }
