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
PLAINLY = 1e-6  # columns whose pivots fall no further are independent however rows are scaled
BLOCK = 35  # room for LAPACK to work in blocks, for each column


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
    first, owners = _copies(features)
    n, distinct, weights = len(first), features[first], np.sqrt(np.bincount(owners))[:, None]
    if ridge > 0:
        both = _orthonormal(np.vstack([weights * distinct, np.sqrt(ridge) * np.eye(dim)]))[0]
        basis, root = both[:n], np.linalg.qr(both[n:]).R
        root = np.where(np.diag(root)[:, None] < 0, -root, root)
    else:
        basis = _basis(_levelled(_without_offsets(np.asfortranarray(distinct)), 0), weights)
        root = np.zeros((basis.shape[1],) * 2)
    rows = basis / weights
    _refuse_near_copies(rows, first)
    return Geometry(np.ascontiguousarray(rows[owners]), np.ascontiguousarray(root), n)


def _copies(features: NDArray[np.float64]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The first of each set of equal rows, in sorted order, and the set that each row is in."""
    order = features[:, 0].argsort()
    column, fresh = features[order, 0], np.ones(len(order), bool)
    if (column[1:] == column[:-1]).any():  # else the other columns have no say
        order = np.lexsort(features.T[::-1])
        fresh[1:] = (features[order[1:]] != features[order[:-1]]).any(axis=1)
    owners = np.empty_like(order)
    owners[order] = fresh.cumsum() - 1
    return order[fresh], owners


def _without_offsets(features: NDArray[np.float64]) -> NDArray[np.float64]:
    """The same span. Beside an intercept, a large offset can be taken off without rounding."""
    high, low = features.max(axis=0), features.min(axis=0)
    spread, size = high - low, np.maximum(high, -low)
    if (spread >= size / 4).all():
        return features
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


def _basis(columns: NDArray[np.float64], weights: NDArray[np.float64]) -> NDArray[np.float64]:
    if columns.shape[1] < len(columns):
        basis, pivots = _orthonormal(weights * columns)
        if pivots[-1] > PLAINLY * pivots[0]:
            return basis
    # Columns that span the rest. One too many costs only samples, so the cut is at rounding.
    factors, order, _ = _pivoted(_levelled(_levelled(columns, 1), 0))
    pivots = np.abs(factors.diagonal())
    rank = np.count_nonzero(pivots > 2e-15 * np.sqrt(len(pivots)) * pivots[0])
    if rank == len(columns):
        return np.eye(len(columns))
    return _orthonormal(weights * columns[:, np.sort(order[:rank])])[0]


def _pivoted(matrix: NDArray[np.float64]) -> tuple[Any, Any, Any]:
    """LAPACK's pivoted QR, without the checks of SciPy's, which cost more than a small one does."""
    from scipy.linalg import lapack

    factors, order, scales, _, _ = lapack.dgeqp3(matrix, BLOCK * (matrix.shape[1] + 1))
    return factors, order - 1, scales


def _orthonormal(matrix: NDArray[np.float64]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """A basis of the columns, and the pivots.

    Sorting and pivoting keep short rows accurate beside long ones.
    """
    from scipy.linalg import lapack

    order, basis = (-np.abs(matrix).max(axis=1)).argsort(kind="stable"), np.empty(matrix.shape)
    factors, _, scales = _pivoted(matrix[order])
    basis[order] = lapack.dorgqr(factors, scales, BLOCK * matrix.shape[1])[0]
    return basis, np.abs(factors.diagonal())


def _refuse_near_copies(rows: NDArray[np.float64], arms: NDArray[np.intp]) -> None:
    # Rows that nearly coincide are neighbours along any direction in general position.
    order = (rows @ np.cos(np.arange(1, rows.shape[1] + 1))).argsort()
    rows = rows[order]
    gaps, rows = rows[1:] - rows[:-1], rows[1:]
    for i in (np.vecdot(gaps, gaps) <= ROUNDING**2 * np.vecdot(rows, rows)).nonzero()[0]:
        low, high = sorted(arms[order[i : i + 2]])
        raise ValueError(
            f"rows {low} and {high} of features differ so little that rounding would decide "
            "between them: make them equal, or drop one"
        )
