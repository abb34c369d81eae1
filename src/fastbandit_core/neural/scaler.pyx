"""Running standardisation, which frees a network's settings from the units of its data."""

import numpy as np

from libc.math cimport INFINITY, copysign, fabs, log1p, sqrt

from fastbandit_core.numerics.kernels.table cimport kernels

cdef double REACH = 6  # no value seen so far scales to more than this, however rare
cdef double SMALLEST = 1e-150  # a scale at which any change from a constant is a large one


cdef class Scaler:
    """Centres each column on its mean, and divides by its standard deviation."""

    cdef readonly object state, mean, scale
    cdef double[::1] means, squares, lows, highs, scales, inverses

    def __cinit__(self, Py_ssize_t width):
        self.state, self.inverses = np.zeros((5, width)), np.empty(width)
        self.means, self.squares, self.lows, self.highs, self.scales = self.state
        self.mean, self.scale = self.state[0], self.state[4]
        self.scale[:] = SMALLEST

    cdef require(self, Py_ssize_t width):
        if not 0 < width == self.means.shape[0]:
            raise ValueError(f"a row has {self.means.shape[0]} entries, got {width}")

    def add(self, const double[::1] row not None, double count):
        """Take in row number `count`, counting from 1."""
        cdef Py_ssize_t j
        cdef double step, floor
        self.require(row.shape[0])
        for j in range(row.shape[0]):
            if count == 1:
                self.means[j] = self.lows[j] = self.highs[j] = row[j]
            step = row[j] - self.means[j]
            self.means[j] += step / count
            self.squares[j] += step * (row[j] - self.means[j])
            self.lows[j], self.highs[j] = min(self.lows[j], row[j]), max(self.highs[j], row[j])
            floor = max((self.highs[j] - self.lows[j]) / REACH, SMALLEST)
            self.scales[j] = max(sqrt(self.squares[j] / count), floor)

    def apply(
        self, const double[:, ::1] rows not None, const Py_ssize_t[::1] wanted=None,
        double largest=INFINITY,
    ):
        """As float32. Values far outside the data are drawn in, but keep their order.

        `wanted` lists rows in rising order. With `largest`, it gives None unless every row is
        within that size: checking them beforehand would take a second trip through memory.
        """
        cdef Py_ssize_t i, j, done = 0, width = rows.shape[1]
        cdef Py_ssize_t n = rows.shape[0] if wanted is None else wanted.shape[0]
        self.require(width)
        cdef float[:, ::1] out = np.empty((n, width), np.float32)
        cdef const double *means = &self.means[0]
        cdef double *inverses = &self.inverses[0]
        cdef const double *row
        cdef float *scaled
        cdef double value
        cdef int far, wary = 0  # wary: even a value near the data may be too large
        for j in range(width):
            inverses[j] = 1 / self.scales[j]
            wary |= fabs(means[j]) + 2 * REACH * self.scales[j] > largest
        for i in range(rows.shape[0]):
            row = &rows[i, 0]
            if wanted is not None and (done == n or wanted[done] != i):
                if not kernels.all_within(row, width, largest):
                    return None
                continue
            scaled, done = &out[done, 0], done + 1
            far = wary | kernels.standardise(row, width, means, inverses, REACH, scaled)
            if far and not kernels.all_within(row, width, largest):
                return None
            for j in range(width if far else 0):
                value = (row[j] - means[j]) * inverses[j]
                if fabs(value) > REACH:
                    scaled[j] = copysign(REACH + log1p(log1p(fabs(value) - REACH)), value)
        return out.base
