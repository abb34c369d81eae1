"""Running standardisation, which frees a network's settings from the units of its data."""

import numpy as np

from libc.math cimport INFINITY, copysign, fabs, log1p, sqrt

from fastbandit_core.numerics.kernels.table cimport kernels

cdef double MAX_Z = 6  # No value seen so far is scaled to more than this, however rare it is.
cdef double SMALLEST = 1e-150  # At this scale, any change from a constant is a large one.


cdef class Scaler:
    """Centres each column on its mean, and divides by its standard deviation."""

    cdef readonly object state, mean, scale  # The rows of `state` are the first five views below.
    cdef double[::1] means, m2, lows, highs, scales, inverse_scales

    def __cinit__(self, Py_ssize_t width):
        self.state, self.inverse_scales = np.zeros((5, width)), np.empty(width)
        self.means, self.m2, self.lows, self.highs, self.scales = self.state
        self.mean, self.scale = self.state[0], self.state[4]
        self.scale[:] = SMALLEST

    cdef require(self, Py_ssize_t width):
        if not 0 < width == self.means.shape[0]:
            raise ValueError(f"a row has {self.means.shape[0]} entries, got {width}")

    def add(self, const double[::1] row not None, double count):
        """Add row number `count`, counting from 1, by Welford's method."""
        cdef Py_ssize_t j
        cdef double step, floor
        self.require(row.shape[0])
        for j in range(row.shape[0]):
            if count == 1:
                self.means[j] = self.lows[j] = self.highs[j] = row[j]
            step = row[j] - self.means[j]
            self.means[j] += step / count
            self.m2[j] += step * (row[j] - self.means[j])
            self.lows[j], self.highs[j] = min(self.lows[j], row[j]), max(self.highs[j], row[j])
            floor = max((self.highs[j] - self.lows[j]) / MAX_Z, SMALLEST)
            self.scales[j] = max(sqrt(self.m2[j] / count), floor)

    def apply(
        self, const double[:, ::1] rows not None, const Py_ssize_t[::1] wanted=None,
        double largest=INFINITY,
    ):
        """Standardise rows as float32. Values far outside the data are compressed, but keep order.

        `wanted` lists rows in rising order. With `largest`, it returns None unless every row is
        within that size: checking them beforehand would take a second trip through memory.
        """
        cdef Py_ssize_t i, j, done = 0, width = rows.shape[1]
        cdef Py_ssize_t n = rows.shape[0] if wanted is None else wanted.shape[0]
        self.require(width)
        cdef float[:, ::1] out = np.empty((n, width), np.float32)
        cdef const double *means = &self.means[0]
        cdef double *inverse_scales = &self.inverse_scales[0]
        cdef const double *row
        cdef float *scaled
        cdef double value
        cdef int far, check_all = 0  # With `check_all`, even a usual value may be too large.
        for j in range(width):
            inverse_scales[j] = 1 / self.scales[j]
            check_all |= fabs(means[j]) + 2 * MAX_Z * self.scales[j] > largest
        for i in range(rows.shape[0]):
            row = &rows[i, 0]
            if wanted is not None and (done == n or wanted[done] != i):
                if not kernels.all_within(row, width, largest):
                    return None
                continue
            scaled, done = &out[done, 0], done + 1
            far = check_all | kernels.standardise(row, width, means, inverse_scales, MAX_Z, scaled)
            if far and not kernels.all_within(row, width, largest):
                return None
            for j in range(width if far else 0):
                value = (row[j] - means[j]) * inverse_scales[j]
                if fabs(value) > MAX_Z:
                    scaled[j] = copysign(MAX_Z + log1p(log1p(fabs(value) - MAX_Z)), value)
        return out.base
