"""A Kalman filter for fixed weights, by Bierman's U-D factorisation (1977)."""

import numpy as np

from libc.math cimport sqrt
from libc.string cimport memset

from fastbandit_core.base.arrays cimport aligned
from fastbandit_core.numerics.kernels.table cimport kernels
from fastbandit_core.numerics.joint_normal cimport LANES
from fastbandit_core.rng cimport fill_normal


cdef upper_mask(Py_ssize_t n, Py_ssize_t offset):
    positions = np.arange(n)
    return positions[:, None] + offset <= positions


cdef export_triangle(SavedData saved, str name, matrix, Py_ssize_t n, Py_ssize_t offset):
    saved.put(name, matrix[..., :n, :n][..., upper_mask(n, offset)])


cdef import_triangle(SavedData saved, str name, matrix, Py_ssize_t n, Py_ssize_t offset):
    shape = (*matrix.shape[:matrix.ndim - 2], (n - offset) * (n - offset + 1) // 2)
    matrix[..., :n, :n][..., upper_mask(n, offset)] = saved.get(name, shape)


cdef class UDCovariance(Stack):
    def __cinit__(self, Py_ssize_t dim, tuple stack_shape=()):
        self.set_stack(stack_shape)
        self.dim, self.stride = dim, row_stride(dim)
        self.columns = self.keep_each("columns", None, (padded(dim), self.stride))
        self.diagonal = self.keep_each("d", (dim,), (padded(dim),))
        self.mean = self.keep_each("mean", (dim,), (padded(dim),))
        cdef double[::1] scratch = aligned(17 * padded(dim))
        self.gain, self.work = scratch[:padded(dim)], scratch[padded(dim):]

    cdef export_data(self, SavedData saved):
        Stack.export_data(self, saved)
        export_triangle(saved, "u", self.array("columns").swapaxes(-1, -2), self.dim, 1)

    cdef import_data(self, SavedData saved):
        Stack.import_data(self, saved)
        columns, positions = self.array("columns"), np.arange(self.dim)
        import_triangle(saved, "u", columns.swapaxes(-1, -2), self.dim, 1)
        columns[..., positions, positions] = 1

    cdef void seek(self, Py_ssize_t member) noexcept nogil:
        # A view is moved in place, because slicing a new one costs two atomic operations.
        cdef Py_ssize_t shift = (member - self.member) * self.mean.shape[0] * sizeof(double)
        self.member = member
        self.columns._data += shift * self.stride
        self.diagonal._data += shift
        self.mean._data += shift

    cdef void restart(self, double variance) noexcept nogil:
        cdef Py_ssize_t j
        cdef bint is_new = self.columns[0, 0] == 0  # New memory is zero, and is best left unread.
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

    cdef void draw_centred(self, Rng *rng, double *out) noexcept nogil:
        cdef double *z = &self.work[0]
        memset(z + padded(self.dim) - 8, 0, 8 * sizeof(double))
        fill_normal(rng, self.dim, z)
        kernels.ud_draw(&self.columns[0, 0], &self.diagonal[0], self.dim, self.stride, z, out)

    cdef void draw_centred_lanes(self, Rng *rng, double *out) noexcept nogil:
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
        cdef double *left = &self.work[0]  # This holds eight rows of U D, transposed.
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
        self, const double *rows, Py_ssize_t n, const double *inverse_scales, double *out
    ) noexcept nogil:
        kernels.ud_variances(
            &self.columns[0, 0], &self.diagonal[0], self.dim, self.stride, rows, n, inverse_scales,
            &self.work[0], out,
        )
