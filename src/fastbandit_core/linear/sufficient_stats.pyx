"""Merging: the rows' QR factor, the rewards' moments and the features' scales all add up."""

import numpy as np

from libc.float cimport DBL_MAX
from libc.string cimport memcpy

from fastbandit_core.base.arrays cimport address
from fastbandit_core.numerics.kernels.table cimport FOLDED_ROWS, kernels
from fastbandit_core.linear.hierarchy cimport add_range
from fastbandit_core.linear.ridge cimport RidgePosterior
from fastbandit_core.numerics.moments cimport Moments, add_moments, subtract_moments
from fastbandit_core.linear.subtraction cimport difference

from fastbandit_core.linear.subtraction import NOT_EARLIER


cdef check_additive(LinearPosterior posterior):
    if posterior.not_additive is not None:
        raise ValueError(f"these statistics do not add up: {posterior.not_additive}")


cdef check_compatible(LinearPosterior target, LinearPosterior source):
    check_additive(source)
    if source.dim != target.dim:
        raise ValueError(f"this agent has dim {target.dim}, but the other has {source.dim}")
    if target.learns_prior and not source.learns_prior:
        raise ValueError(
            "this agent learns its prior from the features' units, "
            "which the other, having a prior_variance, has not kept"
        )


cdef triangle_of(factor, double chi_square):
    """Return rows that stand for a posterior's data and prior together, at unit noise.

    `factor` has the columns of U as its first rows, and then D and the mean.
    """
    dim = len(factor) - 2
    rows = np.zeros((dim + 1, dim + 1))
    rows[:dim, :dim] = np.linalg.inv(factor[:dim].T) / np.sqrt(factor[dim])[:, None]
    rows[:dim, dim] = rows[:dim, :dim] @ factor[dim + 1]
    rows[dim, dim] = chi_square ** 0.5
    return rows


cdef SufficientStats stats_of(LinearPosterior source, Py_ssize_t arm):
    cdef RidgePosterior ridge = <RidgePosterior> source
    cdef SufficientStats stats = SufficientStats.__new__(SufficientStats)
    cdef Py_ssize_t j, dim = ridge.dim, size = dim * sizeof(double)
    table = np.empty((dim + 1 + FOLDED_ROWS, dim + 1) if ridge.refits else (dim + 2, dim))
    cdef double *out = <double *> address(table)

    # No Python code runs until all is read: other threads may go on updating the source.
    ridge.seek(arm)
    stats.tally = ridge.own.tally
    if ridge.refits:
        table = table[:ridge.qr.copy_to(out)]
    else:
        for j in range(dim):
            memcpy(out + j * dim, &ridge.ud.columns[j, 0], size)
        memcpy(out + dim * dim, &ridge.ud.diagonal[0], size)
        memcpy(out + (dim + 1) * dim, &ridge.ud.mean[0], size)
        table = triangle_of(table, ridge.fit.chi_square) * ridge.sigma
    if not kernels.all_within(<double *> address(table), table.size, DBL_MAX):
        raise ValueError("the other agent's features are too large for its noise to be merged")
    stats.table, stats.cost = table, <double> dim * ridge.cost
    return stats


cdef FeatureStats features_of(LinearPosterior source):
    cdef RidgePosterior ridge = <RidgePosterior> source
    cdef FeatureStats stats = FeatureStats.__new__(FeatureStats)
    cdef Py_ssize_t j
    stats.table = np.zeros((ridge.dim, 3))
    if ridge.learns_prior:
        stats.weight = ridge.scales.totals.weight
        for j in range(ridge.dim):
            moments_at(stats, j)[0] = ridge.scales.moments(j)
    return stats


cdef inline Moments *moments_at(FeatureStats stats, Py_ssize_t j) noexcept:
    return <Moments *> &stats.table[j, 0]


cdef class SufficientStats:
    cdef subtract(self, SufficientStats earlier):
        if len(earlier.table) == 0 and earlier.tally.count == 0:
            return
        self.tally.count -= earlier.tally.count
        if self.tally.count < 0:
            raise ValueError(NOT_EARLIER)
        if earlier.table.any():
            rows, self.tolerances = difference(self.table, earlier.table, self.tally.count)
            self.table = np.ascontiguousarray(rows)
        self.tally.rewards = subtract_moments(self.tally.rewards, earlier.tally.rewards)

    cdef reorder(self, list order):
        if order is not None:
            self.table = self.table.take([*order, len(order)], 1)
            self.tolerances = None if self.tolerances is None else self.tolerances[order]

    cdef merge_into(self, LinearPosterior target, Py_ssize_t arm, Rng *rng, InterruptGuard guard):
        cdef RidgePosterior ridge = <RidgePosterior> target
        cdef Py_ssize_t i, j, dim = ridge.dim
        cdef double *tolerances = NULL
        cdef const double[:, ::1] table = self.table
        if self.tally.count == 0:
            return
        if ridge.refits and self.tolerances is not None:
            tolerances = <double *> address(self.tolerances)
            ridge.seek(arm)
            ridge.qr.flush()
            for j in range(dim):  # A column that is known to be independent stays so.
                tolerances[j] *= ridge.qr.triangle[j, j] == 0
        for i in range(table.shape[0]):
            ridge.seek(arm)
            if ridge.refits:
                ridge.qr.add(&table[i, 0], table[i, dim], 1)
            else:
                ridge.add_weighted(&table[i, 0], table[i, dim], 1, rng)
            guard.poll(ridge.cost)
        ridge.seek(arm)
        if tolerances != NULL:
            ridge.qr.flush()
            ridge.qr.prune(tolerances)
        add_range(&ridge.own.tally, self.tally.least, self.tally.greatest)
        add_moments(&ridge.own.tally.rewards, self.tally.rewards)
        ridge.own.tally.count += self.tally.count


cdef class FeatureStats:
    cdef subtract(self, FeatureStats earlier):
        """What the other's removed arms saw stays in, since it still describes the contexts."""
        cdef Py_ssize_t j
        self.weight -= earlier.weight
        for j in range(self.table.shape[0]):
            if moments_at(self, j).weight < moments_at(earlier, j).weight:
                raise ValueError(NOT_EARLIER)
            moments_at(self, j)[0] = subtract_moments(
                moments_at(self, j)[0], moments_at(earlier, j)[0]
            )

    cdef reorder(self, list order):
        if order is not None:
            self.table = np.asarray(self.table)[order]

    cdef merge_into(self, LinearPosterior target, Rng *rng):
        cdef RidgePosterior ridge = <RidgePosterior> target
        cdef Moments moments
        cdef Py_ssize_t j
        ridge.pool_rewards()
        if ridge.learns_prior:
            ridge.scales.totals.weight += self.weight
            for j in range(ridge.dim):
                moments = ridge.scales.moments(j)
                add_moments(&moments, moments_at(self, j)[0])
                ridge.scales.set_moments(j, moments)
        if ridge.refits:
            ridge.refit_all(rng)
