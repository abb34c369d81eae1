"""An orthonormal basis of a matrix's columns, by Householder's reflections."""

import numpy as np

from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport copysign, hypot, sqrt

from fastbandit_core.base.arrays cimport aligned
from fastbandit_core.numerics.kernels.table cimport kernels
from fastbandit_core.numerics.ud_covariance cimport padded

cdef double STALE = 1e-4  # a length found by subtraction is measured again once it falls so far
cdef Py_ssize_t RUN = 256  # the most terms that are summed in one go


cdef double dot(const double *x, const double *y, Py_ssize_t n) noexcept:
    """By halves: rounding in a long run of equal terms adds up, and would pass for a column."""
    cdef Py_ssize_t half = n // 16 * 8
    cdef double total
    if n > RUN:
        return dot(x, y, half) + dot(x + half, y + half, n - half)
    kernels.row_dots(x, 1, n, y, &total)
    return total


cdef double length_of(const double *x, Py_ssize_t n) noexcept:
    cdef double square = dot(x, x, n)
    cdef Py_ssize_t i
    if square > 1e-280:
        return sqrt(square)
    square = 0
    for i in range(n):
        square += (1e170 * x[i]) * (1e170 * x[i])
    return 1e-170 * sqrt(square)


cdef class Columns:
    def __cinit__(self, Py_ssize_t n, Py_ssize_t dim):
        self.n, self.dim, self.stride = n, dim, padded(n)
        self.entries, self.pivots = aligned((dim, self.stride)), aligned(min(n, dim))
        self.order, self.tops = aligned(dim, np.intp), aligned(dim, np.intp)

    @staticmethod
    cdef Columns of(matrix):
        cdef Columns self = Columns(*matrix.shape)
        np.asarray(self.entries)[:, :self.n] = matrix.T
        return self

    cdef int factorise(self) except -1:
        cdef Py_ssize_t i, j, k, top, ties, n = self.n, dim = self.dim
        cdef double[::1] work = aligned(n + 2 * dim)
        cdef double *sizes = &work[0]       # of the rows; -1 once taken
        cdef double *lengths = sizes + n    # of what is left of each column
        cdef double *measured = lengths + dim
        cdef double *x
        cdef double *other
        cdef double head, rest, length, share
        for j in range(dim):
            x, self.order[j] = &self.entries[j, 0], j
            lengths[j] = measured[j] = length_of(x, n)
            for i in range(n):
                sizes[i] = max(sizes[i], abs(x[i]))
        for j in range(min(n, dim)):
            k = j + kernels.find_top(lengths + j, dim - j, &ties)
            x, other = &self.entries[j, 0], &self.entries[k, 0]
            for i in range(n):
                x[i], other[i] = other[i], x[i]
            self.order[j], self.order[k] = self.order[k], self.order[j]
            lengths[k], measured[k] = lengths[j], measured[j]
            top = self.tops[j] = kernels.find_top(sizes, n, &ties)
            head, x[top], sizes[top] = x[top], 0, -1
            rest = length_of(x, n)
            length = self.pivots[j] = hypot(head, rest)
            if rest > 0:
                x[top] = head + copysign(length, head)
                share = sqrt(length) * sqrt(abs(x[top]))  # its inverse might overflow
                for i in range(n):
                    x[i] /= share
            self.reflect(j)
            for k in range(j + 1, dim):
                share = self.entries[k, top] / lengths[k] if lengths[k] > 0 else 0
                self.entries[k, top] = 0
                lengths[k] *= sqrt(max(1 - share * share, 0.0))
                if lengths[k] < STALE * measured[k]:
                    lengths[k] = measured[k] = length_of(&self.entries[k, 0], n)
        return 0

    cdef int expand(self) except -1:
        cdef Py_ssize_t i, j
        cdef double *x
        cdef double step
        for j in range(self.dim - 1, -1, -1):
            self.reflect(j)
            x, step = &self.entries[j, 0], -self.entries[j, self.tops[j]]
            for i in range(self.n):
                x[i] *= step
            x[self.tops[j]] += 1
        return 0

    cdef int reflect(self, Py_ssize_t j) except -1:
        cdef const double *x = &self.entries[j, 0]
        cdef double step
        cdef Py_ssize_t k
        for k in range(j + 1, self.dim):
            step = -dot(&self.entries[k, 0], x, self.stride)
            kernels.add_outer(&self.entries[k, 0], 1, self.stride, &step, x)
        return PyErr_CheckSignals()
