"""Multiplicative updates towards the shares that make the largest variance least."""

import numpy as np

from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY, sqrt
from libc.string cimport memcpy, memset

from fastbandit_core.base.arrays cimport aligned
from fastbandit_core.numerics.kernels.table cimport kernels
from fastbandit_core.numerics.streaming_qr cimport StreamingQR
from fastbandit_core.linear_best_arm.design cimport Design

from fastbandit_core.linear_best_arm.geometry import Geometry

FLOOR = 1e-12  # a share that reached 0 could never grow again
cdef double LEAST = FLOOR
cdef double MOMENTUM = 0.3  # with much more, the shares and the stress chase each other in circles


cdef class Shares:
    """Numbers that sum to 1, and the factors by which they last grew."""

    cdef readonly object array
    cdef double[::1] values, factors
    cdef Py_ssize_t n

    def __cinit__(self, Py_ssize_t n, Py_ssize_t room):
        self.n, self.values, self.factors = n, aligned(max(n, room)), aligned(n)
        self.array = np.asarray(self.values.base)[:n]
        self.set(np.ones(n))

    def set(self, const double[::1] values not None):
        """To these, in proportion."""
        if values.shape[0] != self.n:
            raise ValueError("there must be a value for each share")
        self.values[:self.n] = 1
        self.grow(&values[0], 0)
        self.factors[:] = 1

    cdef double mean(self, const double *scores) noexcept:
        cdef double mean
        kernels.row_dots(&self.values[0], 1, self.n, scores, &mean)
        return mean

    cdef void grow(self, const double *rates, double momentum) noexcept:
        cdef Py_ssize_t i
        cdef double *values = &self.values[0]
        cdef double *factors = &self.factors[0]
        for i in range(self.n):
            factors[i] = rates[i] * (1 + momentum * (factors[i] - 1))
        cdef double scale = 1 / self.mean(factors), total = 0
        for i in range(self.n):
            factors[i] *= scale
            values[i] = max(values[i] * factors[i], LEAST)
            total += values[i]
        scale = 1 / total
        for i in range(self.n):
            values[i] *= scale


cdef class Rounds:
    """Shares of the pulls among rows with orthonormal columns, and a stress on each direction.

    `best` are the shares of least `value` so far, and no shares get below `bound`. With no
    directions given they are the rows themselves, whose best stress is the shares.
    """

    cdef readonly Shares weights, stress
    cdef readonly double value, bound
    cdef readonly object best
    cdef Design design    # of the rows, and then of the directions, which get no pulls
    cdef StreamingQR loads   # the root of the sum of stress times z z^T over the directions
    cdef double[::1] kept, gains, work
    cdef double run       # rounds since the momentum was last dropped

    def __cinit__(self, rows, directions):
        n, dim = rows.shape
        both = rows if directions is None else np.concatenate([rows, directions])
        self.design, self.loads = Design(Geometry(both, np.zeros((dim, dim)), n)), StreamingQR(dim)
        self.weights = Shares(n, len(both))
        self.stress = self.weights if directions is None else Shares(len(directions), 0)
        self.kept = self.best = self.weights.array.copy()
        self.gains, self.work = aligned((2, self.design.width))
        self.value, self.bound = INFINITY, dim if directions is None else 0

    def play(self, Py_ssize_t n, double tolerance):
        """Up to n rounds. Return whether the bounds agree to the relative tolerance."""
        cdef Py_ssize_t top, ties, first = self.design.n_arms - self.stress.n
        cdef const double *variances = &self.design.variances[first]
        for _ in range(n):
            PyErr_CheckSignals()
            self.design.refit(&self.weights.values[0], 0, NULL, NULL)
            top = kernels.find_top(variances, self.stress.n, &ties)
            if top >= 0 and variances[top] < self.value:
                self.value = variances[top]
                memcpy(&self.kept[0], &self.weights.values[0], self.weights.n * sizeof(double))
            if first == 0:
                self.climb(variances)
            else:
                self.spar(variances)
            self.bound = min(self.bound, self.value)
            if self.value - self.bound <= tolerance * self.value:
                return True
        return False

    cdef void climb(self, const double *variances) noexcept:
        """Up ln det V (Titterington, 1976), with Nesterov's momentum while that leads uphill."""
        cdef Py_ssize_t i
        for i in range(self.weights.n):
            self.work[i] = (variances[i] - self.design.dim) * (self.weights.factors[i] - 1)
        self.run = self.run + 1 if self.weights.mean(&self.work[0]) > 0 else 0
        self.weights.grow(variances, self.run / (self.run + 3))

    cdef void spar(self, const double *variances) noexcept:
        cdef Py_ssize_t i, j, n = self.weights.n, dim = self.design.dim, width = self.design.width
        cdef double[:, ::1] root = self.loads.triangle
        cdef double *gains = &self.gains[0]
        cdef double *work = &self.work[0]
        cdef double top = 0
        for i in range(self.stress.n):
            work[i] = sqrt(variances[i])
        self.stress.grow(work, MOMENTUM)
        root[:, :] = 0
        for i in range(self.stress.n):
            for j in range(dim):
                self.design.vector[j] = self.design.whitened[j, n + i]
            self.loads.add(&self.design.vector[0], 0, self.stress.values[i])
        self.loads.flush()
        memset(gains, 0, width * sizeof(double))
        for j in range(dim):
            memset(work, 0, width * sizeof(double))
            kernels.add_rows(&self.design.whitened[j, 0], dim - j, width, &root[j, j], work)
            kernels.add_squares(work, n, 0, 1, False, gains)
        for i in range(n):
            top, work[i] = max(top, gains[i]), sqrt(gains[i])
        self.bound = max(self.bound, self.stress.mean(variances) ** 2 / top)
        self.weights.grow(work, MOMENTUM)
