"""A Gaussian process over the unit cube, and the marginal likelihood of its scales."""

import numpy as np

from libc.math cimport exp, log
from libc.string cimport memset

from fastbandit_core.base.arrays cimport aligned
from fastbandit_core.numerics.kernels.table cimport kernels
from fastbandit_core.numerics.ud_covariance cimport padded

cdef double MEAN_VARIANCE = 1  # This is the prior variance of the unknown mean.
cdef double LOG_LIMIT = 30


cdef double multiply(
    UDCovariance factor, Py_ssize_t n, const double *x, double *work, double *out
) noexcept:
    cdef double total = 0
    cdef Py_ssize_t i
    kernels.row_dots(&factor.columns[0, 0], n, factor.stride, x, work)
    for i in range(n):
        total += factor.diagonal[i] * work[i] * work[i]
        work[i] *= factor.diagonal[i]
    kernels.add_rows(&factor.columns[0, 0], n, factor.stride, work, out)
    return total


cdef class Process:
    """`scales` holds the logs of the length scales, then of the signal and noise variances."""

    def __cinit__(self, unordered, scales, Py_ssize_t capacity):
        self.unordered = np.asarray(unordered, bool).view(np.uint8)
        self.dim = self.unordered.shape[0]
        if np.shape(scales) != (self.dim + 2,) or not np.abs(scales).max() <= LOG_LIMIT:
            raise ValueError(f"scales must be {self.dim + 2} logarithms of a moderate size")
        self.rates = 5 * np.exp(-2 * scales[:self.dim])
        self.signal, self.noise = exp(scales[self.dim]), exp(scales[self.dim + 1])
        self.total = self.signal + MEAN_VARIANCE
        self.inverse = UDCovariance(max(capacity, 1))
        self.points = aligned((self.dim, self.inverse.stride))
        self.row, self.work = aligned(self.inverse.stride), aligned(self.inverse.stride)

    cdef void add_squares(self, Py_ssize_t j, double x, Py_ssize_t n, double *out) noexcept:
        kernels.add_squares(&self.points[j, 0], n, x, self.rates[j], self.unordered[j], out)

    cdef void covariances(self, const double *point, double *out, double *slopes) noexcept:
        cdef Py_ssize_t j
        memset(out, 0, padded(self.size) * sizeof(double))
        for j in range(self.dim):
            self.add_squares(j, point[j], self.size, out)
        slopes = slopes if slopes else &self.work[0]
        kernels.matern(out, self.size, self.signal, MEAN_VARIANCE, slopes)

    cdef bint add_point(self, const double *point, double extra, double least) noexcept:
        cdef double *column = &self.inverse.columns[self.size, 0]
        cdef double residual = self.total + extra
        cdef Py_ssize_t j
        residual -= multiply(self.inverse, self.size, &self.row[0], &self.work[0], column)
        for j in range(self.size):
            column[j] = -column[j] if residual >= least else 0
        if residual < least:
            return False
        column[self.size], self.inverse.diagonal[self.size] = 1, 1 / max(residual, extra)
        for j in range(self.dim):
            self.points[j, self.size] = point[j]
        self.size += 1
        return True


def log_marginal_likelihood(unordered, scales, const double[:, ::1] points not None, scores):
    """Return its value, less a constant, and its gradient in `scales`."""
    cdef Py_ssize_t i, j, n = points.shape[0]
    cdef Process process = Process(unordered, scales, n)
    if points.shape[1] != process.dim or np.shape(scores) != (n,) or n == 0:
        raise ValueError("each score needs one point, with an entry for each coordinate")
    cdef Py_ssize_t stride = process.inverse.stride
    cdef double[:, ::1] slopes = aligned((n, stride)), outer = aligned((n, stride))
    cdef double[::1] weights = aligned(stride), gradient = np.zeros(process.dim + 2)
    cdef double *row = &process.row[0]
    cdef double *work = &process.work[0]
    cdef const double *column
    cdef double value, term, trace = 0, total = 0

    for i in range(n):
        process.covariances(&points[i, 0], row, &slopes[i, 0])
        process.add_point(&points[i, 0], process.noise, -1e300)
    np.asarray(process.row)[:n] = scores
    cdef double square = multiply(process.inverse, n, row, work, &weights[0])

    # Each derivative is half the sum of dK times outer = weights weights^T - inverse.
    value = -square / 2
    kernels.add_outer(&outer[0, 0], n, stride, &weights[0], &weights[0])
    for j in range(n):
        value += log(process.inverse.diagonal[j]) / 2
        column = &process.inverse.columns[j, 0]
        for i in range(j + 1):
            work[i] = -process.inverse.diagonal[j] * column[i]
        kernels.add_outer(&outer[0, 0], j + 1, stride, work, column)
    for i in range(n):
        trace += outer[i, i]
        for j in range(i):
            total += 2 * outer[i, j]
            slopes[i, j] *= outer[i, j]
        for j in range(process.dim):
            memset(work, 0, padded(i) * sizeof(double))
            process.add_squares(j, points[i, j], i, work)
            kernels.row_dots(work, 1, i, &slopes[i, 0], &term)
            gradient[j] += term
    # Scaling all of K gives square - n; the signal's part is what the other two leave.
    term = square - n - process.noise * trace - MEAN_VARIANCE * (total + trace)
    gradient[process.dim] = term / 2
    gradient[process.dim + 1] = process.noise * trace / 2
    return value, gradient.base
