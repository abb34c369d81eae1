"""Coordinates for the arms in which neither the features' units nor their redundancy matter."""

from collections import namedtuple

import numpy as np

from libc.math cimport cos, frexp, ldexp, sqrt
from libc.string cimport memcmp, memcpy

from fastbandit_core.base.arrays cimport address, aligned
from fastbandit_core.numerics.kernels.table cimport kernels
from fastbandit_core.linear_best_arm.basis cimport Columns

from fastbandit_core.base import checks
from fastbandit_core.base.columns import read_table

MAX_WORK = 10**10  # multiplications in one fit, which cannot be interrupted
cdef double ROUNDING = 1e-11  # a smaller relative difference keeps under five digits
cdef double PLAINLY = 1e-6  # columns whose pivots fall no further are independent at any row scales

# Rows that give the same fit as the features, with rows.T @ rows + root.T @ root = I. Equal
# features give exactly equal rows. The root is the ridge's, or zero: upper triangular, with no
# negative pivot.
Geometry = namedtuple("Geometry", ["rows", "root", "n_distinct"])


def read_features(features):
    """A private, checked copy."""
    array = read_table("features", features)
    checks.count("the number of arms", len(array), 1, 10**6)
    checks.count("the number of features", array.shape[1])
    if kernels.all_within(<double *> address(array), array.size, 0):
        raise ValueError("features are all zero, so every arm's mean is zero")
    return array + 0.0  # which also makes -0.0 equal to 0.0 bit for bit


def geometry(features, double ridge=0, rank=None):
    """`rank` settles how many columns there are, where rounding could decide that."""
    n_arms, dim = features.shape
    if (n_arms + dim * (ridge > 0)) * dim * (dim if ridge else min(n_arms, dim)) > MAX_WORK:
        raise ValueError(
            f"{n_arms:,} arms with {dim:,} features are too many: arms x features x features may "
            f"be at most {MAX_WORK:.0e}"
        )
    cdef Distinct distinct = Distinct(features)
    cdef Columns basis
    if ridge > 0:
        basis = distinct.columns(np.zeros(dim), np.ones(dim), dim)
        np.fill_diagonal(np.asarray(basis.entries)[:, distinct.n:], sqrt(ridge))
        basis.factorise()
        basis.expand()
        root = np.linalg.qr(np.asarray(basis.entries)[:, distinct.n:basis.n].T).R
        root = np.ascontiguousarray(np.where(np.diag(root)[:, None] < 0, -root, root))
    else:
        basis = span_of(distinct, rank)
        root = np.zeros((basis.dim, basis.dim))
    rows = distinct.rows(basis)
    refuse_near_copies(rows, distinct)
    return Geometry(rows, root, distinct.n)


cdef class Distinct:
    """The sets of equal rows, in sorted order. Each counts as one row, weighted by its size."""

    cdef const double[:, ::1] features
    cdef Py_ssize_t n, dim
    cdef Py_ssize_t[::1] firsts, owners  # each set's first row, and the set that each row is in
    cdef double[::1] weights

    def __cinit__(self, features):
        self.features, self.dim = features, features.shape[1]
        cdef const Py_ssize_t[::1] order = features[:, 0].argsort()
        cdef Py_ssize_t i, n_arms = order.shape[0], size = self.dim * sizeof(double)
        for i in range(1, n_arms):
            if self.features[order[i], 0] == self.features[order[i - 1], 0]:
                order = np.lexsort(features.T[::-1])  # else the other columns have no say
                break
        self.firsts, self.owners = aligned(n_arms, np.intp), aligned(n_arms, np.intp)
        self.weights = aligned(n_arms)
        for i in range(n_arms):
            if i == 0 or memcmp(&self.features[order[i], 0], &self.features[order[i - 1], 0], size):
                self.firsts[self.n] = order[i]
                self.n += 1
            self.owners[order[i]] = self.n - 1
            self.weights[self.n - 1] += 1
        for i in range(self.n):
            self.weights[i] = sqrt(self.weights[i])

    cdef Columns columns(self, double[::1] offsets, double[::1] scales, Py_ssize_t spare):
        """Of the weighted rows, with room for more."""
        cdef Columns out = Columns(self.n + spare, self.dim)
        cdef const double *row
        cdef Py_ssize_t i, j
        for i in range(self.n):
            row = &self.features[self.firsts[i], 0]
            for j in range(self.dim):
                out.entries[j, i] = (row[j] - offsets[j]) * scales[j] * self.weights[i]
        return out

    cdef rows(self, Columns basis):
        """One for each arm, without the weights."""
        rows = np.empty((self.owners.shape[0], basis.dim))
        cdef double *out = <double *> address(rows)
        cdef double inverse
        cdef Py_ssize_t arm, i, j, dim = basis.dim
        for i in range(self.n):
            arm, inverse = self.firsts[i], 1 / self.weights[i]
            for j in range(dim):
                out[arm * dim + j] = basis.entries[j, i] * inverse
        for arm in range(self.owners.shape[0]):
            i = self.firsts[self.owners[arm]]
            if i != arm:
                memcpy(out + arm * dim, out + i * dim, dim * sizeof(double))
        return rows


cdef level(Distinct distinct, double[::1] offsets, double[::1] scales):
    """Find how to bring each column to about 1, with the same span and without rounding.

    The scales are powers of two. Beside an intercept, a large offset can be taken off.
    """
    cdef Py_ssize_t i, j, dim = distinct.dim
    cdef double[::1] work = aligned(2 * dim)
    cdef double *high = &work[0]
    cdef double *low = high + dim
    cdef const double *row
    cdef const double *first = &distinct.features[distinct.firsts[0], 0]
    cdef double spread, size
    cdef bint has_intercept = False
    cdef int power
    for j in range(dim):
        high[j] = low[j] = first[j]
    for i in range(distinct.features.shape[0]):
        row = &distinct.features[i, 0]
        for j in range(dim):
            high[j], low[j] = max(high[j], row[j]), min(low[j], row[j])
    for j in range(dim):
        has_intercept |= high[j] == low[j] != 0
    for j in range(dim):
        spread, size = high[j] - low[j], max(high[j], -low[j])
        if has_intercept and 0 < spread < size / 4:
            offsets[j] = first[j]
        elif 0 < spread < ROUNDING * size:
            raise ValueError(
                f"column {j} of features varies only in its last digits: make it constant, or "
                "subtract its offset and add a column of ones"
            )
        frexp(max(high[j] - offsets[j], offsets[j] - low[j]), &power)
        scales[j] = ldexp(1, min(-power, 1023))


cdef levelled(matrix, axis):
    """Each column (axis 0) or row scaled to about 1, by a power of two, which is exact."""
    return np.ldexp(matrix, -np.frexp(np.abs(matrix).max(axis=axis, keepdims=True))[1])


cdef Columns span_of(Distinct distinct, rank):
    cdef double[::1] offsets = aligned(distinct.dim), scales = aligned(distinct.dim)
    cdef Py_ssize_t n = distinct.n
    cdef Columns basis
    level(distinct, offsets, scales)
    if distinct.dim < n:
        basis = distinct.columns(offsets, scales, 0)
        basis.factorise()
        if basis.pivots[basis.dim - 1] > PLAINLY * basis.pivots[0]:
            basis.expand()
            return basis
    # Columns that span the rest. One too many costs only samples, so the cut is at rounding.
    columns = (np.asarray(distinct.features)[distinct.firsts[:n]] - offsets) * scales
    basis = Columns.of(levelled(levelled(columns, 1), 0))
    basis.factorise()
    pivots = np.asarray(basis.pivots)
    if rank is None or not np.count_nonzero(pivots > ROUNDING * pivots[0]) <= rank <= len(pivots):
        rank = np.count_nonzero(pivots > 2e-15 * sqrt(len(pivots)) * pivots[0])
    if rank == n:
        return Columns.of(np.eye(n))
    weights = np.asarray(distinct.weights)[:n, None]
    basis = Columns.of(weights * columns[:, np.sort(basis.order[:rank])])
    basis.factorise()
    basis.expand()
    return basis


cdef refuse_near_copies(const double[:, ::1] rows, Distinct distinct):
    # Rows that nearly coincide are neighbours along any direction in general position.
    cdef Py_ssize_t i, j, low, high, dim = rows.shape[1]
    cdef double[::1] direction = aligned(dim), places = np.empty(rows.shape[0])
    cdef double gap, square
    for j in range(dim):
        direction[j] = cos(j + 1)
    kernels.row_dots(&rows[0, 0], rows.shape[0], dim, &direction[0], &places[0])
    cdef const Py_ssize_t[::1] order = places.base.argsort()
    for i in range(1, order.shape[0]):
        low, high = distinct.owners[order[i - 1]], distinct.owners[order[i]]
        if low == high or places[order[i]] - places[order[i - 1]] > ROUNDING * dim:
            continue  # no row is longer than 1
        low, high, gap, square = distinct.firsts[low], distinct.firsts[high], 0, 0
        for j in range(dim):
            gap += (rows[high, j] - rows[low, j]) ** 2
            square += rows[high, j] ** 2
        if gap <= ROUNDING * ROUNDING * square:
            raise ValueError(
                f"rows {min(low, high)} and {max(low, high)} of features differ so little that "
                "rounding would decide between them: make them equal, or drop one"
            )
