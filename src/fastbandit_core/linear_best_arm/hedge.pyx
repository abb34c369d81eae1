"""AdaHedge (de Rooij, van Erven, Grunwald and Koolen, 2014)."""

from libc.math cimport INFINITY, log

from fastbandit_core.base.arrays cimport aligned
from fastbandit_core.numerics.kernels.table cimport kernels

cdef double FIRST_SLACK = 0.01  # With a gap of 0, the learning rate would be infinite.
cdef double NEGLIGIBLE = -100  # A weight whose log is lower is taken as 0.


cdef class AdaHedge(Stateful):
    def __cinit__(self, Py_ssize_t n_learners, Py_ssize_t size):
        self.size, self.log_size = size, log(max(size, 2))
        self.totals = self.keep("totals", (n_learners, size))
        self.weights = self.keep("weights", (n_learners, size), float, 1.0 / size)
        self.mixability_gap = self.keep("mixability_gap", n_learners, float, FIRST_SLACK)
        self.powers = aligned(size)

    cdef void update(self, Py_ssize_t learner, const double *gains) noexcept nogil:
        cdef Py_ssize_t i
        cdef double *totals = &self.totals[learner, 0]
        cdef double *weights = &self.weights[learner, 0]
        cdef double *powers = &self.powers[0]
        cdef double rate = self.log_size / self.mixability_gap[learner]
        cdef double top = -INFINITY, best = -INFINITY, mean, mix, mass = 0
        for i in range(self.size):
            totals[i] += gains[i]
            best = max(totals[i], best)
            top = max(gains[i] if weights[i] > 0 else -INFINITY, top)
        for i in range(self.size):
            powers[i] = rate * min(gains[i] - top, 0.0)
        kernels.exps(powers, self.size)
        kernels.row_dots(weights, 1, self.size, gains, &mean)
        kernels.row_dots(weights, 1, self.size, powers, &mix)
        self.mixability_gap[learner] += max(top + log(mix) / rate - mean, 0.0)

        rate = self.log_size / self.mixability_gap[learner]
        for i in range(self.size):
            totals[i] -= best
            weights[i] = rate * totals[i] if rate * totals[i] > NEGLIGIBLE else -INFINITY
        kernels.exps(weights, self.size)
        for i in range(self.size):
            mass += weights[i]
        mass = 1 / mass
        for i in range(self.size):
            weights[i] *= mass
