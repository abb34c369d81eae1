"""AdaHedge (de Rooij, van Erven, Grunwald and Koolen, 2014)."""

from libc.math cimport INFINITY, exp, log

cdef double FIRST_SLACK = 0.01  # at 0 the rate would be infinite
cdef double NEGLIGIBLE = -100  # the log of a weight that is taken as 0, to save exponentials


cdef class Hedge(Part):
    def __cinit__(self, Py_ssize_t n_learners, Py_ssize_t size):
        self.size, self.log_size = size, log(max(size, 2))
        self.totals = self.keep("totals", (n_learners, size))
        self.weights = self.keep("weights", (n_learners, size), float, 1.0 / size)
        self.slack = self.keep("slack", n_learners, float, FIRST_SLACK)

    cdef void feed(self, Py_ssize_t learner, const double *gains) noexcept nogil:
        cdef Py_ssize_t i
        cdef double *totals = &self.totals[learner, 0]
        cdef double *weights = &self.weights[learner, 0]
        cdef double rate = self.log_size / self.slack[learner]
        cdef double top = -INFINITY, best = -INFINITY, mean = 0, mix = 0, mass = 0
        for i in range(self.size):
            totals[i] += gains[i]
            best = max(totals[i], best)
            if weights[i] > 0:
                top = max(gains[i], top)
                mean += weights[i] * gains[i]
        for i in range(self.size):
            if weights[i] > 0:
                mix += weights[i] * exp(rate * (gains[i] - top))
        self.slack[learner] += max(top + log(mix) / rate - mean, 0.0)

        rate = self.log_size / self.slack[learner]
        for i in range(self.size):
            totals[i] -= best
            weights[i] = exp(rate * totals[i]) if rate * totals[i] > NEGLIGIBLE else 0
            mass += weights[i]
        mass = 1 / mass
        for i in range(self.size):
            weights[i] *= mass
