"""A covariance kept as a triangular factor (Bierman, 1977)."""

from libc.string cimport memset

from fastbandit_core.kernels.table cimport kernels
from fastbandit_core.rng cimport fill_normal
from fastbandit_core.state cimport aligned


cdef class Factor(Part):
    def __cinit__(self, Py_ssize_t dim):
        self.dim, self.stride = dim, row_stride(dim)
        self.columns = self.keep("columns", (padded(dim), self.stride))
        self.diagonal = self.keep("diagonal", padded(dim))
        self.mean = self.keep("mean", padded(dim))
        self.gain = aligned(padded(dim))
        self.work = aligned(16 * padded(dim))

    cdef void restart(self, double variance) noexcept nogil:
        cdef Py_ssize_t j
        for j in range(self.dim):
            memset(&self.columns[j, 0], 0, j * sizeof(double))
            self.columns[j, j], self.diagonal[j], self.mean[j] = 1, variance, 0

    cdef double observe(
        self, const double *x, double y, double noise, Py_ssize_t first
    ) noexcept nogil:
        cdef double error, variance
        cdef Py_ssize_t n = padded(self.dim)
        first &= ~7
        if first > 0:
            memset(&self.gain[0], 0, first * sizeof(double))
        kernels.row_dots(x, 1, n, &self.mean[0], &error)
        error = y - error
        variance = kernels.factor_update(
            &self.columns[first, first], &self.diagonal[first], self.dim - first, self.stride,
            x + first, noise, &self.gain[first],
        )
        kernels.add_outer(&self.mean[0], 1, n, &error, &self.gain[0])
        return error * error / variance

    cdef void deviate(self, Rng *rng, double *out) noexcept nogil:
        cdef double *z = &self.work[0]
        memset(z + padded(self.dim) - 8, 0, 8 * sizeof(double))
        fill_normal(rng, self.dim, z)
        kernels.factor_draw(&self.columns[0, 0], &self.diagonal[0], self.dim, self.stride, z, out)

    cdef void variances(
        self, const double *rows, Py_ssize_t n, const double *gauge, double *out
    ) noexcept nogil:
        kernels.factor_variances(
            &self.columns[0, 0], &self.diagonal[0], self.dim, self.stride, rows, n, gauge,
            &self.work[0], out,
        )
