"""Merging: the rows' QR factor, the rewards' moments and the features' scales all add up."""

import numpy as np

from libc.float cimport DBL_MAX
from libc.string cimport memcpy, memset

from fastbandit_core.base.arrays cimport address
from fastbandit_core.numerics.kernels.table cimport FOLDED_ROWS, kernels
from fastbandit_core.numerics.ud_covariance cimport UDCovariance
from fastbandit_core.linear.ridge cimport RidgePosterior
from fastbandit_core.numerics.moments cimport add_moments, subtract_moments
from fastbandit_core.linear.subtraction cimport difference
from fastbandit_core.base.state cimport copy_state

from fastbandit_core.linear.subtraction import NOT_EARLIER


cdef check_additive(LinearPosterior posterior):
    if posterior.not_additive is not None:
        raise ValueError(f"these statistics do not add up: {posterior.not_additive}")


cdef check_compatible(LinearPosterior target, LinearPosterior source):
    check_additive(source)
    if source.dim != target.dim:
        raise ValueError(f"this agent has dim {target.dim}, but the other has {source.dim}")
    if target.scales.learned and not source.scales.learned:
        raise ValueError(
            "this agent learns its prior from the features' units, "
            "which the other, having a prior_variance, has not kept"
        )


cdef triangle_of(UDCovariance ud, Py_ssize_t dim, double chi_square):
    """Return rows that stand for a posterior's data and prior together, at unit noise."""
    rows = np.zeros((dim + 1, dim + 1))
    inverse = np.linalg.inv(ud.array("columns")[:dim, :dim].T)
    rows[:dim, :dim] = inverse / np.sqrt(ud.array("d")[:dim])[:, None]
    rows[:dim, dim] = rows[:dim, :dim] @ ud.array("mean")[:dim]
    rows[dim, dim] = chi_square ** 0.5
    return rows


cdef SufficientStats stats_of(LinearPosterior source):
    cdef RidgePosterior ridge = <RidgePosterior> source
    cdef SufficientStats stats = SufficientStats.__new__(SufficientStats)
    cdef Py_ssize_t n = ridge.dim + 1, width = ridge.dim + 1
    table = np.empty((2 + width + FOLDED_ROWS, width))
    cdef double *out = <double *> address(table)
    cdef UDCovariance ud = None if ridge.refits else UDCovariance(ridge.dim)

    # No Python code runs until all is read: other threads may go on updating the source.
    stats.count, stats.rewards = ridge.count, ridge.own.rewards
    stats.n_rows, stats.n_entries = ridge.scales.n_rows, ridge.scales.n_entries
    memset(out, 0, 2 * width * sizeof(double))
    if ridge.scales.learned:
        memcpy(out, &ridge.scales.sum_squares[0], ridge.dim * sizeof(double))
        memcpy(out + width, &ridge.scales.n_nonzero[0], ridge.dim * sizeof(double))
    if ridge.refits:
        n = ridge.qr.copy_to(out + 2 * width)
    else:
        copy_state(ud, ridge.ud)
        table[2:2 + n] = triangle_of(ud, ridge.dim, ridge.fit.chi_square) * ridge.sigma
    if not kernels.all_within(out + 2 * width, n * width, DBL_MAX):
        raise ValueError("the other agent's features are too large for its noise to be merged")
    stats.table, stats.cost = table[:2 + n], <double> ridge.dim * ridge.cost
    return stats


cdef class SufficientStats:
    cdef subtract(self, SufficientStats earlier):
        if len(earlier.table) == 2 and earlier.count == 0:
            return
        (squares, counts), rows = self.table[:2], self.table[2:]
        self.count, counts = self.count - earlier.count, counts - earlier.table[1]
        if self.count < 0 or counts.min() < 0:
            raise ValueError(NOT_EARLIER)
        squares = np.maximum(squares - earlier.table[0], 1e-16 * squares * (counts > 0))
        if earlier.table[2:].any():
            rows, self.tolerances = difference(rows, earlier.table[2:], self.count)
        self.table = np.ascontiguousarray(np.vstack([squares, counts, rows]))
        self.rewards = subtract_moments(self.rewards, earlier.rewards)
        self.n_rows -= earlier.n_rows
        self.n_entries -= earlier.n_entries

    cdef reorder(self, list order):
        if order is not None:
            self.table = self.table.take([*order, len(order)], 1)
            self.tolerances = None if self.tolerances is None else self.tolerances[order]

    cdef merge_into(self, LinearPosterior target, Rng *rng, InterruptGuard guard):
        cdef RidgePosterior ridge = <RidgePosterior> target
        cdef Py_ssize_t i, j, dim = ridge.dim
        cdef double *tolerances = NULL
        cdef const double[:, ::1] table = self.table
        if self.count == 0:
            return
        ridge.count += self.count
        add_moments(&ridge.own.rewards, self.rewards)
        if ridge.scales.learned:
            ridge.scales.merge(table[0], table[1], self.n_rows, self.n_entries)
        if ridge.refits and self.tolerances is not None:
            tolerances = <double *> address(self.tolerances)
            ridge.qr.flush()
            for j in range(dim):  # A column that is known to be independent stays so.
                tolerances[j] *= ridge.qr.triangle[j, j] == 0
        for i in range(2, table.shape[0]):
            if ridge.refits:
                ridge.qr.add(&table[i, 0], table[i, dim], 1)
            else:
                ridge.add_weighted(&table[i, 0], table[i, dim], 1, rng)
            guard.poll(ridge.cost)
        if tolerances != NULL:
            ridge.qr.flush()
            ridge.qr.prune(tolerances)
        if ridge.refits:
            ridge.refit(rng)
