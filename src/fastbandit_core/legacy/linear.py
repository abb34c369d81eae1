"""Old states of the linear agents and of PerArm."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastbandit_core.legacy.arrays import Arrays, stream

BLOCK_ROWS = 40  # The QR factor had room for this many pending rows.
MOMENTS = ("weight", "mean", "m2")
FIT = (
    "noise_variance", "slope_variance", "rewards.weight", "rewards.mean", "rewards.m2",
    "next_count", "decay", "chi_square",
)  # fmt: skip
PARTICLE_GAIN = {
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
    groups = _group(old)
    agents = [groups[str(arm)] for arm in range(sum(name.isdigit() for name in groups))]
    arms = [_arm(settings, _group(agent)["posterior"]) for agent in agents]
    pooled = _entries("rewards", MOMENTS, old["rewards"])
    pooled |= _range(pooled) | {"count": np.asarray(sum(arm["count"] for arm in arms))}
    data = {f"arms.pooled.{name}": array for name, array in pooled.items()}
    shared = _shared(settings, [_group(agent)["posterior"] for agent in agents], arms)
    data |= {f"arms.{name}": array for name, array in shared.items()}
    for name in arms[0]:
        arrays = [arm[name] for arm in arms]
        if name == "qr.pending_rows":
            data["arms.qr.pending_counts"] = np.array([len(rows) for rows in arrays])
            data[f"arms.{name}"] = np.concatenate(arrays)
        else:
            data[f"arms.{name}"] = np.array(arrays)
    return data


def _posterior(settings: Mapping[str, Any], old: Arrays) -> Arrays:
    data = _arm(settings, old)
    return data | _shared(settings, [old], [data])


def _arm(settings: Mapping[str, Any], old: Arrays) -> Arrays:
    dim = settings["dim"]
    data = _entries("rewards", MOMENTS, old["rewards"])
    data |= _range(data) | {"count": old["count"]}
    if "fit" not in old:
        data |= {new: old[name] for name, new in PARTICLE_GAIN.items() if name in old}
        data["precision"] = np.zeros(())
        data |= {"scales.n_centred": np.array(0), "scales.intercept": np.array(0)}
        data |= {"scales.sums": np.zeros(dim), "scales.centred": np.zeros((min(dim, 64), 2))}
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
        data["particles.n_copies"] = np.array(0)
    if "fit" in old:
        unused = ("rare_variance", "level", "level_variance", "is_stale")
        data |= {f"refit.{name}": np.array(0) for name in unused} | {"refit.width": np.ones(())}
    if "fit" in old and "scales.counts" in old and settings.get("sigma", 1) is None:
        factor = _common_scale(data)
        for name in ("d", "refit.noise_variance", "refit.slope_variance"):
            data[name] = np.asarray(data[name] * factor)
        if "particles.factor" in data:
            data["particles.factor"] = data["particles.factor"] * np.sqrt(factor)
    return data


def _common_scale(data: Arrays) -> float:
    """Between refits, the noise and the covariance were both multiplied by this."""
    weight, mean, m2 = (float(data[f"rewards.{name}"]) for name in MOMENTS)
    guess = m2 / max(weight, 1)
    mean_square = mean * mean + guess
    if mean_square < 1e-220:
        guess = 1
    elif guess <= 1e-28 * mean_square:
        guess = mean_square / weight
    few = 4 * np.count_nonzero(data["scales.inverse"])
    squares = 2 * guess + (
        data["refit.noise_variance"] * data["refit.decay"] * data["refit.chi_square"]
    )
    dof = 2 + weight + few * few / (few + weight + 1)
    return float(squares / (dof * data["refit.noise_variance"]))


def _range(data: Arrays) -> Arrays:
    """The extreme rewards were not kept. These are right for rewards of 0 and one other value."""
    weight, mean, m2 = (float(data[f"rewards.{name}"]) for name in MOMENTS)
    gap = min(m2 / max(weight, 1) / abs(mean) if mean else np.inf, abs(m2) ** 0.5)
    ends = sorted(
        [mean + np.copysign(gap, mean), mean - np.copysign(min(abs(mean), m2**0.5), mean)]
    )
    return {"rewards.least": np.array(ends[0]), "rewards.greatest": np.array(ends[1])}


def _shared(settings: Mapping[str, Any], olds: list[Arrays], arms: list[Arrays]) -> Arrays:
    """What the arms now pool. Where anything is learned, the next row refits it."""
    if "fit" not in olds[0]:
        return {}
    first, is_learned = arms[0], "scales.counts" in olds[0]
    data = {f"pool.{name}": first[f"refit.{name}"] for name in FIT[:7] if "slope" not in name}
    data |= {f"pool.{name}": np.array(0) for name in ("level", "spread", "next_arm", "n_waiting")}
    data |= {"pool.signal": first["refit.slope_variance"], "pool.rows_per_event": np.ones(())}
    if is_learned or len(arms) > 1:
        data["pool.next_count"] = np.zeros(())
    if is_learned:
        data |= {f"features.{name}": array for name, array in _features(olds, arms).items()}
    return data


def _features(olds: list[Arrays], arms: list[Arrays]) -> Arrays:
    """The features' means were not kept, but the rows show them if one feature is constant."""
    counts = np.sum([old["scales.counts"] for old in olds], axis=0)
    squares = np.sum([old["scales.squares"] for old in olds], axis=0)
    dim, n_rows = len(counts), float(sum(arm["count"] for arm in arms))
    inverse = np.sqrt(counts / np.where(counts > 0, squares, 1))
    origins, gram = np.zeros(dim), np.zeros((dim + 1, dim + 1))
    for arm in arms:
        r = np.zeros((dim + 1, dim + 1))
        r[np.triu_indices(dim + 1)] = arm["qr.r"]
        rows = np.vstack([r, arm["qr.pending_rows"]]) * [*inverse, 1]
        gram += rows.T @ rows * arm["refit.decay"]
    weight = float(sum(arm["rewards.weight"] for arm in arms))
    total = float(sum(arm["rewards.weight"] * arm["rewards.mean"] for arm in arms))
    for j in np.flatnonzero((counts == n_rows) & (total != 0)):
        # Only a scaled column of ones, or of minus ones, has both of these sums.
        if np.allclose([gram[j, j], abs(gram[j, dim])], [weight, abs(total)], 1e-9, 0):
            means = gram[j, :dim] / weight * np.sign(gram[j, dim] / total)
            origins = means * n_rows / np.where(counts > 0, counts * inverse, 1)
            m2 = squares - counts * origins**2
            squares = np.where(m2 > 1e-13 * squares, m2, 0)
            squares[j] = 0
            break
    zeros = {name: np.zeros(dim) for name in ("sums", "centres", "limits")}
    return zeros | {
        "weight": np.array(n_rows),
        "n_slopes": np.array(counts.sum() / max(n_rows, 1)),
        "constant": np.array(-1),
        "origins": origins,
        "counts": counts,
        "squares": squares,
        "inverse": inverse,
        "inverse_spread": inverse,
    }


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
