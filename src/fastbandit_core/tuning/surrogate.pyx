"""A sparse Gaussian process (FITC; Snelson and Ghahramani, 2006), as a linear posterior.

A point's features are its covariances with the inducing points, and the weights' prior covariance
is the inverse of the inducing points' own. If every point tried is an inducing point, this is the
exact process. With fewer, the variance that they leave unexplained counts as noise.
"""

import numpy as np

from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport M_PI, M_SQRT1_2, erfc, exp, log, sqrt
from libc.string cimport memcpy

from fastbandit_core.base.arrays cimport aligned
from fastbandit_core.numerics.kernels.table cimport kernels
from fastbandit_core.numerics.ud_covariance cimport UDCovariance
from fastbandit_core.tuning.process cimport Process, multiply

cdef double NEGLIGIBLE = 0.01  # A point with under this fraction of the noise left adds nothing.
cdef double ROUNDING = 1e-8    # This fraction of the prior variance may be rounding error.
cdef enum:
    BLOCK = 32


cdef inline double log_improvement(double gap, double deviation) noexcept:
    """Return ln E[max(0, X)] for a normal X with this mean and deviation."""
    cdef double z = gap / deviation, log_density = -z * z / 2 - log(2 * M_PI) / 2
    if z < -25:  # Here the two terms below would cancel and underflow, so a series is used.
        return log_density + log(deviation / (z * z + 3))
    return log(deviation * (exp(log_density) + z * erfc(-z * M_SQRT1_2) / 2))


cdef class Surrogate:
    cdef Process process
    cdef UDCovariance posterior  # Its dimension grows with the inducing points, up to `capacity`.
    cdef Py_ssize_t capacity
    cdef double[::1] rows, ones

    def __cinit__(self, unordered, scales, Py_ssize_t capacity):
        self.process = Process(unordered, scales, capacity)
        self.capacity = self.process.inverse.dim
        self.posterior = UDCovariance(self.capacity)
        self.rows, self.ones = aligned(BLOCK * self.capacity + 8), np.ones(self.capacity)

    def add_inducing_points(self, const double[:, ::1] points not None, Py_ssize_t most):
        """Add these in order, skipping those that add nothing, up to `most` in all.

        A new point's weight is independent of all that was observed before it.
        """
        cdef Process process = self.process
        cdef double least = max(NEGLIGIBLE * process.noise, ROUNDING * process.total)
        cdef Py_ssize_t i, j, size
        self.require(points, False)
        for i in range(points.shape[0]):
            j = process.size
            if j >= min(most, self.capacity):
                break
            process.covariances(&points[i, 0], &process.row[0], NULL)
            if process.add_point(&points[i, 0], 0, least):
                size = (j + 1) * sizeof(double)
                memcpy(&self.posterior.columns[j, 0], &process.inverse.columns[j, 0], size)
                self.posterior.diagonal[j] = process.inverse.diagonal[j]
                self.posterior.dim = process.inverse.dim = j + 1

    cdef require(self, const double[:, ::1] points, bint started=True):
        if started and self.process.size == 0:
            raise ValueError("there is no inducing point yet")
        if points.shape[1] != self.process.dim:
            raise ValueError(f"a point has {self.process.dim} entries, got {points.shape[1]}")

    cdef void featurize(self, const double *points, Py_ssize_t n, double *residual) noexcept:
        """Put up to BLOCK points' features in `rows`, and unexplained variances in `residual`."""
        cdef Py_ssize_t i, size = self.process.size
        for i in range(n):
            self.process.covariances(points + i * self.process.dim, &self.rows[i * size], NULL)
        self.process.inverse.variances(&self.rows[0], n, &self.ones[0], residual)
        for i in range(n):
            residual[i] = max(self.process.total - residual[i], 0.0)

    def observe(self, const double[:, ::1] points not None, const double[::1] scores not None):
        cdef Py_ssize_t i, n = points.shape[0], size = self.process.size
        cdef double residual[BLOCK]
        cdef double *row = &self.process.row[0]
        self.require(points)
        if scores.shape[0] != n:
            raise ValueError(f"there are {n} points and {scores.shape[0]} scores")
        for i in range(n):
            if i % BLOCK == 0:
                PyErr_CheckSignals()
                self.featurize(&points[i, 0], min(n - i, <Py_ssize_t> BLOCK), residual)
            memcpy(row, &self.rows[i % BLOCK * size], size * sizeof(double))
            self.posterior.observe(row, scores[i], self.process.noise + residual[i % BLOCK], 0)

    def predict(self, const double[:, ::1] points not None):
        """The posterior mean and variance of the true score at each point."""
        cdef Py_ssize_t first, n = points.shape[0]
        cdef double[::1] means = np.empty(n), variances = np.empty(n)
        self.require(points)
        for first in range(0, n, BLOCK):
            self.moments(
                &points[first, 0], min(n - first, <Py_ssize_t> BLOCK),
                &means[first], &variances[first],
            )
        return means.base, variances.base

    cdef void moments(
        self, const double *points, Py_ssize_t n, double *means, double *variances
    ) noexcept:
        cdef double residual[BLOCK]
        cdef Py_ssize_t i
        self.featurize(points, n, residual)
        kernels.row_dots(&self.rows[0], n, self.process.size, &self.posterior.mean[0], means)
        self.posterior.variances(&self.rows[0], n, &self.ones[0], variances)
        for i in range(n):
            variances[i] += residual[i]

    def acquisition(
        self, const double[:, ::1] points not None, leader, double inflation,
        const double[::1] edge_costs not None,
    ):
        """Return the log of each point's augmented expected improvement.

        That is its expected margin over the leader, with deviations `inflation` times as wide,
        times 1 - sqrt(noise / (noise + variance)) (Huang et al., 2006). Each coordinate has a
        cost at the ends of its range, falling as the fourth power towards the middle.
        """
        cdef const double[:, ::1] leader_row = np.reshape(leader, (1, self.process.dim))
        cdef double[::1] out = np.empty(points.shape[0]), cross = np.zeros(self.posterior.stride)
        cdef double means[BLOCK]
        cdef double variances[BLOCK]
        cdef double covariances[BLOCK]
        cdef double mean, variance, gap, discount, edge, noise = self.process.noise
        cdef Py_ssize_t i, j, first, n, size = self.process.size
        self.require(points)
        if edge_costs.shape[0] != self.process.dim:
            raise ValueError("edge_costs needs an entry for each coordinate")
        self.moments(&leader_row[0, 0], 1, &mean, &variance)
        memcpy(&self.process.row[0], &self.rows[0], size * sizeof(double))
        multiply(self.posterior, size, &self.process.row[0], &self.process.work[0], &cross[0])
        kernels.row_dots(&self.rows[0], 1, size, &cross[0], &variance)
        for first in range(0, points.shape[0], BLOCK):
            n = min(points.shape[0] - first, <Py_ssize_t> BLOCK)
            self.moments(&points[first, 0], n, means, variances)
            kernels.row_dots(&self.rows[0], n, size, &cross[0], covariances)
            for i in range(n):
                gap = sqrt(max(variances[i] + variance - 2 * covariances[i], 0.0))
                discount = 1 - sqrt(noise / (noise + variances[i]))
                out[first + i] = log_improvement(means[i] - mean, inflation * gap + 1e-12)
                out[first + i] += log(discount + 1e-12)
                for j in range(self.process.dim):
                    edge = (2 * points[first + i, j] - 1) * (2 * points[first + i, j] - 1)
                    out[first + i] -= edge_costs[j] * edge * edge
        return out.base
