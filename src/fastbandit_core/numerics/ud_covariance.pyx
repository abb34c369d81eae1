"""A covariance kept as a triangular factor (Bierman, 1977)."""

from libc.math cimport sqrt
from libc.string cimport memset

from fastbandit_core.base.arrays cimport aligned
from fastbandit_core.numerics.kernels.table cimport kernels
from fastbandit_core.numerics.joint_normal cimport LANES
from fastbandit_core.rng cimport fill_normal


cdef class UDCovariance(Stateful):
    def __cinit__(self, Py_ssize_t dim):
        self.dim, self.stride = dim, row_stride(dim)
        self.columns = self.keep("columns", (padded(dim), self.stride))
        self.diagonal = self.keep("diagonal", padded(dim))
        self.mean = self.keep("mean", padded(dim))
        cdef double[::1] scratch = aligned(17 * padded(dim))
        self.gain, self.work = scratch[:padded(dim)], scratch[padded(dim):]

    cdef void restart(self, double variance) noexcept nogil:
        cdef Py_ssize_t j
        cdef bint is_new = self.columns[0, 0] == 0  # then its pages need not be touched
        for j in range(self.dim):
            memset(&self.columns[j, 0], 0, 0 if is_new else j * sizeof(double))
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
        variance = kernels.ud_update(
            &self.columns[first, first], &self.diagonal[first], self.dim - first, self.stride,
            x + first, noise, &self.gain[first],
        )
        kernels.add_outer(&self.mean[0], 1, n, &error, &self.gain[0])
        return error * error / variance

    cdef void deviate(self, Rng *rng, double *out) noexcept nogil:
        cdef double *z = &self.work[0]
        memset(z + padded(self.dim) - 8, 0, 8 * sizeof(double))
        fill_normal(rng, self.dim, z)
        kernels.ud_draw(&self.columns[0, 0], &self.diagonal[0], self.dim, self.stride, z, out)

    cdef void deviate_many(self, Rng *rng, double *out) noexcept nogil:
        cdef double *z = &self.work[0]
        cdef double length
        cdef Py_ssize_t j, lane
        fill_normal(rng, self.dim * LANES, z)
        for j in range(self.dim):
            length = sqrt(self.diagonal[j])
            for lane in range(LANES):
                z[j * LANES + lane] *= length
        memset(out, 0, padded(self.dim) * LANES * sizeof(double))
        for j in range(0, self.dim, 8):
            kernels.add_cross(
                &self.columns[j, j], self.stride, z + j * LANES, LANES, self.dim - j, LANES, 1,
                out + j * LANES, LANES,
            )

    cdef void covariance(self, const double *scales, double *out) noexcept nogil:
        cdef Py_ssize_t first, i, j, dim = self.dim, width = padded(dim)
        cdef double *left = &self.work[0]  # eight rows of U D, transposed
        cdef double *band = left + 8 * width
        for first in range(0, dim, 8):
            for j in range(first, dim):
                for i in range(8):
                    left[8 * j + i] = self.diagonal[j] * self.columns[j, first + i]
            memset(band, 0, 8 * (first + 8) * sizeof(double))
            kernels.add_cross(
                left + 8 * first, 8, &self.columns[first, 0], self.stride, dim - first, first + 8,
                1, band, first + 8,
            )
            for j in range(min(first + 8, dim)):
                for i in range(max(first, j), min(first + 8, dim)):
                    out[i * dim + j] = out[j * dim + i] = (
                        band[(i - first) * (first + 8) + j] * scales[i] * scales[j]
                    )

    cdef void variances(
        self, const double *rows, Py_ssize_t n, const double *gauge, double *out
    ) noexcept nogil:
        kernels.ud_variances(
            &self.columns[0, 0], &self.diagonal[0], self.dim, self.stride, rows, n, gauge,
            &self.work[0], out,
        )
