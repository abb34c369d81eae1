"""Running standardisation, which frees a network's settings from the units of its data."""

import numpy as np

from libc.math cimport copysign, fabs, fabsf, log1p, sqrt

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

    def apply(self, const double[:, ::1] rows not None):
        """As float32. Values far outside the data are drawn in, but keep their order."""
        cdef Py_ssize_t i, j, width = rows.shape[1]
        self.require(width)
        cdef float[:, ::1] out = np.empty((rows.shape[0], width), np.float32)
        cdef const double *means = &self.means[0]
        cdef double *inverses = &self.inverses[0]
        cdef const double *row
        cdef float *scaled
        cdef double value
        cdef float reach = REACH
        cdef int far
        for j in range(width):
            inverses[j] = 1 / self.scales[j]
        for i in range(rows.shape[0]):
            row, scaled, far = &rows[i, 0], &out[i, 0], 0
            for j in range(width):
                scaled[j] = <float> ((row[j] - means[j]) * inverses[j])
                far |= fabsf(scaled[j]) > reach
            for j in range(width if far else 0):
                value = (row[j] - means[j]) * inverses[j]
                if fabs(value) > REACH:
                    scaled[j] = copysign(REACH + log1p(log1p(fabs(value) - REACH)), value)
        return out.base
