"""Multiplicative weight updates for minimax (G- and XY-optimal) experimental designs."""

import numpy as np

from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY, sqrt

from fastbandit_core.base.arrays cimport aligned
from fastbandit_core.numerics.kernels.table cimport kernels
from fastbandit_core.numerics.streaming_qr cimport StreamingQR
from fastbandit_core.linear_best_arm.design cimport Design

from fastbandit_core.linear_best_arm.geometry import Geometry

FLOOR = 1e-12  # A share that reached 0 could never grow again.
cdef double LEAST = FLOOR
cdef double MOMENTUM = 0.3  # With much more, the primal and dual weights oscillate.


cdef class Shares:
    """A point on the simplex, and the factors by which its entries last grew."""

    cdef readonly object array
    cdef double[::1] values, factors
    cdef Py_ssize_t n

    def __cinit__(self, Py_ssize_t n, Py_ssize_t capacity):
        self.n, self.values, self.factors = n, aligned(max(n, capacity)), aligned(n)
        self.array = np.asarray(self.values.base)[:n]
        self.set(np.ones(n))

    def set(self, const double[::1] values not None):
        """Make the shares proportional to these values."""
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
        for i in range(self.n):
            self.factors[i] = rates[i] * (1 + momentum * (self.factors[i] - 1))
        cdef double scale = 1 / self.mean(&self.factors[0]), total = 0
        for i in range(self.n):
            self.factors[i] *= scale
            self.values[i] = max(self.values[i] * self.factors[i], LEAST)
            total += self.values[i]
        scale = 1 / total
        for i in range(self.n):
            self.values[i] *= scale


cdef class Rounds:
    """A primal-dual search for the design that minimises the largest variance of any direction.

    `weights` shares the pulls among `rows`, whose columns are orthonormal. `stress` holds the dual
    weights on the directions. `best` holds the weights with the least `value` so far, and no design
    has a value below `bound`. If `directions` is None they are the rows themselves, and then the
    best dual weights equal the primal ones (the Kiefer-Wolfowitz theorem).
    """

    cdef readonly Shares weights, stress
    cdef readonly double value, bound
    cdef readonly object best
    cdef Design design          # It holds the rows and then the directions, which get no pulls.
    cdef StreamingQR dual_root  # This factors the sum of stress * z z^T over the directions z.
    cdef double[::1] best_view, gains, work
    cdef double since_restart   # This counts the rounds since the momentum was last dropped.

    def __cinit__(self, rows, directions):
        n, dim = rows.shape
        both = rows if directions is None else np.concatenate([rows, directions])
        self.design = Design(Geometry(both, np.zeros((dim, dim)), n))
        self.dual_root = StreamingQR(dim)
        self.weights = Shares(n, len(both))
        self.stress = self.weights if directions is None else Shares(len(directions), 0)
        self.best_view = self.best = self.weights.array.copy()
        self.gains, self.work = aligned((2, self.design.width))
        self.value, self.bound = INFINITY, dim if directions is None else 0

    def play(self, Py_ssize_t n, double tolerance):
        """Play up to n rounds, and return whether the bounds agree to the relative tolerance."""
        cdef Py_ssize_t i, top, ties, first = self.design.n_arms - self.stress.n
        cdef const double *variances = &self.design.variances[first]
        for _ in range(n):
            PyErr_CheckSignals()
            self.design.refit(&self.weights.values[0], 0, NULL, NULL)
            top = kernels.find_top(variances, self.stress.n, &ties)
            if top >= 0 and variances[top] < self.value:
                self.value = variances[top]
                for i in range(self.weights.n):
                    self.best_view[i] = self.weights.values[i]
            if first == 0:
                self.d_optimal_step(variances)
            else:
                self.primal_dual_step(variances)
            self.bound = min(self.bound, self.value)
            if self.value - self.bound <= tolerance * self.value:
                return True
        return False

    cdef void d_optimal_step(self, const double *variances) noexcept:
        """Climb ln det V (Titterington, 1976), with Nesterov's momentum while that leads uphill."""
        cdef Py_ssize_t i
        for i in range(self.weights.n):
            self.work[i] = (variances[i] - self.design.dim) * (self.weights.factors[i] - 1)
        self.since_restart = self.since_restart + 1 if self.weights.mean(&self.work[0]) > 0 else 0
        self.weights.grow(variances, self.since_restart / (self.since_restart + 3))

    cdef void primal_dual_step(self, const double *variances) noexcept:
        cdef Py_ssize_t i, j, n = self.weights.n, dim = self.design.dim, width = self.design.width
        cdef double[:, ::1] root = self.dual_root.triangle
        cdef double top = 0
        for i in range(self.stress.n):
            self.work[i] = sqrt(variances[i])
        self.stress.grow(&self.work[0], MOMENTUM)
        root[:, :] = 0
        for i in range(self.stress.n):
            for j in range(dim):
                self.design.vector[j] = self.design.whitened[j, n + i]
            self.dual_root.add(&self.design.vector[0], 0, self.stress.values[i])
        self.dual_root.flush()
        self.gains[:] = 0
        for j in range(dim):
            self.work[:] = 0
            kernels.add_rows(
                &self.design.whitened[j, 0], dim - j, width, &root[j, j], &self.work[0]
            )
            kernels.add_squares(&self.work[0], n, 0, 1, False, &self.gains[0])
        for i in range(n):
            top, self.work[i] = max(top, self.gains[i]), sqrt(self.gains[i])
        self.bound = max(self.bound, self.stress.mean(variances) ** 2 / top)
        self.weights.grow(&self.work[0], MOMENTUM)
