"""Coordinates for the arms in which neither the features' units nor their redundancy matter."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from fastbandit_core import checks
from fastbandit_core.linear.columns import read_table

if TYPE_CHECKING:
    from numpy.typing import NDArray

MAX_WORK = 10**10  # multiplications in one fit, which cannot be interrupted
ROUNDING = 1e-11  # a smaller relative difference keeps under five digits


class Geometry(NamedTuple):
    """Rows that give the same fit as the features, with rows.T @ rows + root.T @ root = I."""

    rows: NDArray[np.float64]  # equal features give exactly equal rows
    root: NDArray[np.float64]  # of the ridge, or zero; upper triangular with no negative pivot
    n_distinct: int


def read_features(features: Any) -> NDArray[np.float64]:
    """A private, checked copy."""
    array = read_table("features", features)
    checks.count("the number of arms", len(array), 1, 10**6)
    checks.count("the number of features", array.shape[1])
    if not array.any():
        raise ValueError("features are all zero, so every arm's mean is zero")
    return array + 0.0  # which also makes -0.0 equal to 0.0 bit for bit


def geometry(features: NDArray[np.float64], ridge: float = 0.0) -> Geometry:
    n_arms, dim = features.shape
    if (n_arms + dim * (ridge > 0)) * dim * (dim if ridge else min(n_arms, dim)) > MAX_WORK:
        raise ValueError(
            f"{n_arms:,} arms with {dim:,} features are too many: arms x features x features may "
            f"be at most {MAX_WORK:.0e}"
        )
    distinct, first, owners, copies = np.unique(
        features, axis=0, return_index=True, return_inverse=True, return_counts=True
    )
    n, weights = len(distinct), np.sqrt(copies)[:, None]
    if ridge > 0:
        both = _orthonormal(np.vstack([weights * distinct, np.sqrt(ridge) * np.eye(dim)]))
        basis, root = both[:n], np.linalg.qr(both[n:]).R
        root = np.where(np.diag(root)[:, None] < 0, -root, root)
    else:
        columns = _independent(_without_offsets(distinct))
        basis = np.eye(n) if columns.shape[1] == n else _orthonormal(weights * columns)
        root = np.zeros((basis.shape[1],) * 2)
    rows = basis / weights
    _refuse_near_copies(rows, first)
    return Geometry(np.ascontiguousarray(rows[owners.ravel()]), np.ascontiguousarray(root), n)


def _without_offsets(features: NDArray[np.float64]) -> NDArray[np.float64]:
    """The same span. Beside an intercept, a large offset can be taken off without rounding."""
    spread, size = np.ptp(features, axis=0), np.abs(features).max(axis=0)
    if ((spread == 0) & (size > 0)).any():
        return features - np.where((spread > 0) & (spread < size / 4), features[0], 0.0)
    for column in np.flatnonzero((spread > 0) & (spread < ROUNDING * size)):
        raise ValueError(
            f"column {column} of features varies only in its last digits: make it constant, or "
            "subtract its offset and add a column of ones"
        )
    return features


def _levelled(matrix: NDArray[np.float64], axis: int) -> NDArray[np.float64]:
    """Each column (axis 0) or row scaled to about 1, by a power of two, which is exact."""
    powers = np.frexp(np.abs(matrix).max(axis=axis, keepdims=True))[1]
    return np.asarray(np.ldexp(matrix, -powers))


def _independent(features: NDArray[np.float64]) -> NDArray[np.float64]:
    """Columns that span the rest. One too many costs only samples, so the cut is at rounding."""
    from scipy.linalg import qr

    columns = _levelled(features, 0)
    triangle, order = qr(_levelled(_levelled(columns, 1), 0), mode="r", pivoting=True)
    pivots = np.abs(np.diag(triangle))
    rank = np.count_nonzero(pivots > 2e-15 * np.sqrt(len(pivots)) * pivots[0])
    return columns[:, np.sort(order[:rank])]


def _orthonormal(matrix: NDArray[np.float64]) -> NDArray[np.float64]:
    """A basis of the columns. Sorting and pivoting keep short rows accurate beside long ones."""
    from scipy.linalg import qr

    order, basis = np.argsort(-np.abs(matrix).max(axis=1), kind="stable"), np.empty(matrix.shape)
    basis[order] = qr(matrix[order], mode="economic", pivoting=True)[0]
    return basis


def _refuse_near_copies(rows: NDArray[np.float64], arms: NDArray[np.intp]) -> None:
    # Rows that nearly coincide are neighbours along any direction in general position.
    order = np.argsort(rows @ np.cos(np.arange(1, rows.shape[1] + 1)))
    gaps = np.linalg.norm(np.diff(rows[order], axis=0), axis=1)
    for i in np.flatnonzero(gaps <= ROUNDING * np.linalg.norm(rows[order[1:]], axis=1)):
        low, high = sorted(arms[order[i : i + 2]])
        raise ValueError(
            f"rows {low} and {high} of features differ so little that rounding would decide "
            "between them: make them equal, or drop one"
        )
