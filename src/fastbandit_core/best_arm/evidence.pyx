"""The interface of a model's evidence, and the case of Gaussian rewards with known noise."""

from libc.math cimport INFINITY, sqrt


cdef class Evidence(Part):
    def __init__(self, Posterior posterior not None):
        self.posterior, self.unit = posterior, 1
        self.least, self.greatest = -INFINITY, INFINITY
        self.variance = posterior.scale * posterior.scale if type(self) is Evidence else 0
        self.normal = self.exact = self.paired = True
        self.coupling = 0.8
        self.lay_bets(16, 1 / posterior.scale if posterior.scale else 1)

    cdef lay_bets(self, int n_bets, double boldest):
        """Halving bets, then none at all: an arm with little data can then cost only so much."""
        cdef int k
        cdef double total = 1.0 / 6 - 1.0 / (n_bets + 6)
        self.n_bets = n_bets
        for k in range(n_bets):
            self.bets[k] = boldest * 0.5 ** k if k < n_bets - 1 else 0
            self.stakes[k] = 1 / ((k + 6) * (k + 7) * total)

    cdef Sample sample(self, Py_ssize_t arm) noexcept nogil:
        return Sample(self.posterior.weights[arm], self.posterior.means[arm], self.variance)

    cdef Contest contest(self, Py_ssize_t high, Py_ssize_t low, double shift) noexcept nogil:
        return gaussian(Evidence.sample(self, high), Evidence.sample(self, low), shift)

    cdef Contest weigh(self, const Sample *high, const Sample *low, double shift) noexcept nogil:
        return gaussian(high[0], low[0], shift)

    cdef double point(self, Sample high, Sample low, double shift, double share) noexcept nogil:
        return high.mean - share * (high.mean - low.mean + shift)

    cdef double floor(self, Sample high, Sample low, double shift) noexcept nogil:
        return self.weigh(&high, &low, shift).cost

    cdef double reach(self, const Sample *sample, double level, double side) noexcept nogil:
        return sample.mean + side * sqrt(2 * level * sample.variance / sample.weight)

    cdef void wealth(
        self, Py_ssize_t arm, double x, double side, double *logs, double *slopes
    ) noexcept nogil:
        cdef int k
        cdef Sample sample = self.sample(arm)
        cdef double gap = side * (sample.mean - x)
        for k in range(self.n_bets):
            logs[k] = sample.weight * self.bets[k] * (gap - self.bets[k] * sample.variance / 2)
            slopes[k] = -side * sample.weight * self.bets[k]
