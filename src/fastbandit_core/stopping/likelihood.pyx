"""The interface of a model's likelihood, and its form for Gaussian rewards of known variance."""

from libc.math cimport INFINITY, sqrt


cdef class Likelihood(Stateful):
    def __init__(self, Posterior posterior not None):
        self.posterior, self.unit = posterior, 1
        self.least, self.greatest = -INFINITY, INFINITY
        self.variance = posterior.scale * posterior.scale if type(self) is Likelihood else 0
        self.normal = self.exact = self.paired = True
        self.coupling = 0.8
        self.set_bets(16, 1 / posterior.scale if posterior.scale else 1)

    cdef set_bets(self, int n_bets, double largest):
        """Each bet is half the last. The final bet is 0, which limits a new arm's losses."""
        cdef int k
        cdef double total = 1.0 / 6 - 1.0 / (n_bets + 6)
        self.n_bets = n_bets
        for k in range(n_bets):
            self.bets[k] = largest * 0.5 ** k if k < n_bets - 1 else 0
            self.bet_weights[k] = 1 / ((k + 6) * (k + 7) * total)

    cdef SampleMoments moments(self, Py_ssize_t arm) noexcept nogil:
        return SampleMoments(self.posterior.weights[arm], self.posterior.means[arm], self.variance)

    cdef PairwiseGLR glr(self, Py_ssize_t high, Py_ssize_t low, double shift) noexcept nogil:
        return gaussian_glr(Likelihood.moments(self, high), Likelihood.moments(self, low), shift)

    cdef PairwiseGLR glr_of_moments(
        self, const SampleMoments *high, const SampleMoments *low, double shift
    ) noexcept nogil:
        return gaussian_glr(high[0], low[0], shift)

    cdef double constrained_mean(
        self, SampleMoments high, SampleMoments low, double shift, double share
    ) noexcept nogil:
        return high.mean - share * (high.mean - low.mean + shift)

    cdef double glr_lower_bound(
        self, SampleMoments high, SampleMoments low, double shift
    ) noexcept nogil:
        return self.glr_of_moments(&high, &low, shift).value

    cdef double confidence_bound(
        self, const SampleMoments *sample, double level, double side
    ) noexcept nogil:
        return sample.mean + side * sqrt(2 * level * sample.variance / sample.weight)

    cdef void log_wealth(
        self, Py_ssize_t arm, double x, double side, double *logs, double *slopes
    ) noexcept nogil:
        cdef int k
        cdef SampleMoments sample = self.moments(arm)
        cdef double gap = side * (sample.mean - x)
        for k in range(self.n_bets):
            logs[k] = sample.weight * self.bets[k] * (gap - self.bets[k] * sample.variance / 2)
            slopes[k] = -side * sample.weight * self.bets[k]
