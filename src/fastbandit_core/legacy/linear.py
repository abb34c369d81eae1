"""Old states of the linear agents and of PerArm."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastbandit_core.legacy.arrays import Arrays, stream

BLOCK_ROWS = 40  # The QR factor had room for this many pending rows.
MOMENTS = ("weight", "mean", "m2")
FIT = (
    "noise_variance", "prior_variance", "rewards.weight", "rewards.mean", "rewards.m2",
    "next_count", "decay", "chi_square",
)  # fmt: skip
RENAMED = {
    "count": "count",
    "misfit": "noise_estimate",
    "scales.squares": "scales.sum_squares",
    "scales.counts": "scales.n_nonzero",
    "scales.rows": "scales.n_rows",
    "scales.entries": "scales.n_entries",
}
PADDED = {"mean": "mean", "factor.mean": "mean", "factor.diagonal": "d"}


def upgrade_linear(settings: Mapping[str, Any], old: Arrays) -> Arrays:
    data = {"rng": stream(old["rng"]), "columns.digests": old["reader.digests"]}
    if "agent" in settings:
        return data | _per_arm(settings["agent"]._settings, old)
    data["sampler"] = stream(old["sampler"])
    posterior = _posterior(settings, _group(old)["posterior"])
    return data | {f"posterior.{name}": array for name, array in posterior.items()}


def _per_arm(settings: Mapping[str, Any], old: Arrays) -> Arrays:
    """Each arm was a whole agent, named by its position."""
    data = _entries("rewards", MOMENTS, old["rewards"])
    data |= _entries("rescaled_at", MOMENTS, old["scaled_to"])
    groups = _group(old)
    agents = [groups[str(arm)] for arm in range(sum(name.isdigit() for name in groups))]
    arms = [
        {"rng": stream(agent["rng"]), **_posterior(settings, _group(agent)["posterior"])}
        for agent in agents
    ]
    for name in arms[0]:
        arrays = [arm[name] for arm in arms]
        if name == "qr.pending_rows":
            data["arms.qr.pending_counts"] = np.array([len(rows) for rows in arrays])
            data[f"arms.{name}"] = np.concatenate(arrays)
        else:
            data[f"arms.{name}"] = np.array(arrays)
    return data


def _posterior(settings: Mapping[str, Any], old: Arrays) -> Arrays:
    dim = settings["dim"]
    data = _entries("rewards", MOMENTS, old["rewards"])
    data |= {new: old[name] for name, new in RENAMED.items() if name in old}
    data |= {new: old[name][:dim] for name, new in PADDED.items() if name in old}
    for name in data.keys() & {"count", "noise_estimate", "scales.n_rows", "scales.n_entries"}:
        data[name] = data[name].reshape(())
    if "scales.counts" in old:
        data["scales.inverse"] = old["scales.gauge"][:dim]
    if "fit" in old:
        data |= _entries("refit", FIT, old["fit"])
        columns = old["factor.columns"].reshape(_padded(dim), _padded(dim) | 8)
        data["u"] = columns.T[np.triu_indices(dim, 1)]
    if "evidence.triangle" in old:
        triangle = old["evidence.triangle"].reshape(dim + 1, _padded(dim + 1) | 8)
        data["qr.r"] = triangle[np.triu_indices(dim + 1)]
        n_pending = old["evidence.waiting"].item()
        if not 0 <= n_pending < BLOCK_ROWS:
            raise ValueError("the saved state is damaged: it has too many pending rows")
        data["qr.pending_rows"] = old["evidence.block"].reshape(dim + 1, BLOCK_ROWS).T[:n_pending]
    if "particles.rows" in old:
        n_particles = settings["particles"] or (max(16, 2 * dim) if "fit" in old else 32)
        rows = old["particles.rows"].reshape(dim, _padded(n_particles))
        data["particles.factor"] = rows[:, :n_particles]
    return data


def _padded(n: int) -> int:
    return -(-n // 8) * 8


def _entries(prefix: str, names: tuple[str, ...], record: NDArray[Any]) -> Arrays:
    return {f"{prefix}.{name}": np.asarray(x) for name, x in zip(names, record, strict=True)}


def _group(arrays: Arrays) -> dict[str, Arrays]:
    """Sort the arrays by the part of their names before the first dot, which is dropped."""
    groups: dict[str, Arrays] = {}
    for name, array in arrays.items():
        first, _, rest = name.partition(".")
        groups.setdefault(first, {})[rest] = array
    return groups
