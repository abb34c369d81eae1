"""Coordinates for the arms in which neither the features' units nor their redundancy matter."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from fastbandit_core.base import checks
from fastbandit_core.base.columns import read_table

if TYPE_CHECKING:
    from numpy.typing import NDArray

    Floats = NDArray[np.float64]
    Indices = NDArray[np.intp]

MAX_WORK = 10**10  # One fit cannot be interrupted, so it may take only this many multiplications.
ROUNDING = 1e-11  # A smaller relative difference keeps fewer than five digits.
INDEPENDENT = 1e-6  # Columns whose pivots fall no further are independent at any row scales.


class Geometry(NamedTuple):
    """Rows that give the same fit as the features, with rows.T @ rows + root.T @ root = I.

    Equal features give exactly equal rows. `root` is the square root of the ridge penalty in these
    coordinates, or zero. It is upper triangular, with no negative entry on its diagonal.
    """

    rows: Floats
    root: Floats
    n_distinct: int


def read_features(features: Any) -> Floats:
    """Return a private, checked copy."""
    array: Floats = read_table("features", features)
    checks.count("the number of arms", len(array), 1, 10**6)
    checks.count("the number of features", array.shape[1])
    if not array.any():
        raise ValueError("features are all zero, so every arm's mean is zero")
    return array + 0.0  # This also turns -0.0 into 0.0.


def geometry(features: Floats, ridge: float = 0.0, rank: int | None = None) -> Geometry:
    """`rank` settles how many columns there are, where rounding could decide that."""
    n_arms, dim = features.shape
    if (n_arms + dim * (ridge > 0)) * dim * (dim if ridge else min(n_arms, dim)) > MAX_WORK:
        raise ValueError(
            f"{n_arms:,} arms with {dim:,} features are too many: arms x features x features may "
            f"be at most {MAX_WORK:.0e}"
        )
    firsts, groups = _distinct_rows(features)
    weights = np.sqrt(np.bincount(groups))[:, None]  # Equal rows count as one weighted row.
    if ridge > 0:
        stacked = _pivoted_qr(np.r_[weights * features[firsts], np.sqrt(ridge) * np.eye(dim)])[0]
        basis, root = stacked[:-dim], np.linalg.qr(stacked[-dim:]).R
        root = np.ascontiguousarray(np.where(np.diag(root)[:, None] < 0, -root, root))
    else:
        basis = _column_basis(_standardised(features[firsts]), weights, rank)
        root = np.zeros((basis.shape[1], basis.shape[1]))
    rows = basis * (1 / weights)
    _refuse_near_copies(rows, firsts)
    return Geometry(np.ascontiguousarray(rows[groups]), root, len(firsts))


def _distinct_rows(features: Floats) -> tuple[Indices, Indices]:
    """Sort the groups of equal rows, and return each group's first row and each row's group."""
    order = features[:, 0].argsort()
    is_first = np.ones(len(order), bool)
    if not np.diff(features[order, 0]).all():  # The other columns matter only where the first ties.
        order = np.lexsort(features.T[::-1])
        ordered = features[order]
        is_first[1:] = (ordered[1:] != ordered[:-1]).any(axis=1)
    groups = np.empty_like(order)
    groups[order] = is_first.cumsum() - 1
    return order[is_first], groups


def _equilibrated(matrix: Floats, axis: int) -> Floats:
    """Scale each column (axis 0) or row to about 1, by a power of two, which is exact."""
    powers = np.frexp(np.abs(matrix).max(axis=axis, keepdims=True))[1]
    return np.asarray(np.ldexp(matrix, -powers))


def _standardised(features: Floats) -> Floats:
    """Bring each column to about 1, with the same span and without rounding."""
    high, low = features.max(axis=0), features.min(axis=0)
    span, size = high - low, np.maximum(high, -low)
    if ((span == 0) & (size > 0)).any():  # Beside an intercept, a large offset can be taken off.
        features = features - np.where((span > 0) & (span < size / 4), features[0], 0)
    elif (faint := (span > 0) & (span < ROUNDING * size)).any():
        raise ValueError(
            f"column {faint.argmax()} of features varies only in its last digits: make it "
            "constant, or subtract its offset and add a column of ones"
        )
    return _equilibrated(features, 0)


def _pivoted_qr(matrix: Floats) -> tuple[Floats, Floats, Indices]:
    """Return Q, the sizes of R's diagonal, and the order in which the columns were taken.

    Taking the longest rows first, as well as pivoting the columns, keeps short rows accurate
    beside long ones (Cox and Higham, 1998).
    """
    from scipy.linalg import qr  # SciPy loads slowly, so it waits until it is needed.

    order = np.argsort(-np.abs(matrix).max(axis=1), kind="stable")
    q, r, columns = qr(matrix[order], mode="economic", pivoting=True, check_finite=False)
    unsorted = np.empty(q.shape)
    unsorted[order] = q
    return unsorted, np.abs(r.diagonal()), columns


def _few_rows(matrix: Floats) -> Floats:
    """Return a short matrix with the same R factor, by factorising blocks of rows (TSQR).

    Rounding errors add up in a long sum of equal terms, and would pass for one more column.
    """
    height = max(64, 2 * matrix.shape[1])
    while len(matrix) > height:
        blocks = np.split(matrix, range(height, len(matrix), height))
        matrix = np.concatenate([np.linalg.qr(block, "r") for block in blocks])
    return matrix


def _column_basis(features: Floats, weights: Floats, rank: int | None) -> Floats:
    """Return an orthonormal basis of the columns of weights * features."""
    n, dim = features.shape
    if dim < n:
        basis, pivots, _ = _pivoted_qr(weights * features)
        if pivots[-1] > INDEPENDENT * pivots[0]:
            return basis
    # Keep columns that span the rest. One too many costs only samples, so the cut is at rounding.
    _, pivots, columns = _pivoted_qr(_few_rows(_equilibrated(_equilibrated(features, 1), 0)))
    if rank is None or not np.count_nonzero(pivots > ROUNDING * pivots[0]) <= rank <= len(pivots):
        rank = int(np.count_nonzero(pivots > 2e-15 * np.sqrt(len(pivots)) * pivots[0]))
    if rank == n:
        return np.eye(n)
    return _pivoted_qr(weights * features[:, np.sort(columns[:rank])])[0]


def _refuse_near_copies(rows: Floats, arms: Indices) -> None:
    """Rows that nearly coincide are neighbours along any direction in general position."""
    dim = rows.shape[1]
    projections = rows @ np.cos(np.arange(1, dim + 1))
    order = projections.argsort()
    close = np.flatnonzero(np.diff(projections[order]) <= ROUNDING * dim)  # No row is over 1 long.
    low, high = order[close], order[close + 1]
    gaps, lengths = np.square(rows[high] - rows[low]).sum(1), np.square(rows[high]).sum(1)
    if (copies := gaps <= ROUNDING**2 * lengths).any():
        first, second = sorted(arms[[low[copies][0], high[copies][0]]])
        raise ValueError(
            f"rows {first} and {second} of features differ so little that rounding would decide "
            "between them: make them equal, or drop one"
        )
