"""The likelihood of Gaussian rewards of unknown variance, with scale-invariant t-test mixtures."""

from libc.math cimport expm1, sqrt

from fastbandit_core.stopping.likelihood cimport (
    MAX_BETS, PairwiseGLR, Likelihood, SampleMoments, gaussian_glr, log_one_plus,
)
from fastbandit_core.models.student cimport StudentPosterior


cdef inline double profiled(double glr, double weight) noexcept nogil:
    """Turn a Gaussian GLR into the profile GLR, in which the variance may grow to fit the gap."""
    return weight / 2 * log_one_plus(2 * glr / weight)


cdef class StudentLikelihood(Likelihood):
    # For each side, these remember the last weight seen and the terms that follow from it.
    cdef double last_weights[2]
    cdef double penalties[2][MAX_BETS]
    cdef double shrinkages[2][MAX_BETS]

    def __init__(self, StudentPosterior posterior not None):
        Likelihood.__init__(self, posterior)
        self.exact = self.paired = False
        self.coupling, self.n_bets = 0, 12
        for k in range(self.n_bets):
            self.bets[k] = 4.0 ** k  # A bet is the precision of a normal prior on mean / sigma.
            self.bet_weights[k] = 1 / ((k + 3) * (k + 4) * (1.0 / 3 - 1.0 / 15))

    cdef SampleMoments moments(self, Py_ssize_t arm) noexcept nogil:
        cdef double variance = (<StudentPosterior> self.posterior).noise_variance(arm)
        return SampleMoments(self.posterior.weights[arm], self.posterior.means[arm], variance)

    cdef PairwiseGLR glr(self, Py_ssize_t high, Py_ssize_t low, double shift) noexcept nogil:
        """Take the least of three fits of the null: both means move, or only one of them does."""
        cdef SampleMoments sample = StudentLikelihood.moments(self, high)
        cdef PairwiseGLR both = gaussian_glr(sample, StudentLikelihood.moments(self, low), shift)
        cdef PairwiseGLR best
        cdef double first = self.posterior.weights[high], second = self.posterior.weights[low]
        cdef double own, glr
        if both.value == 0:
            return both
        own = profiled(both.value * both.share, first)
        glr = own + profiled(both.value * (1 - both.share), second)
        best = PairwiseGLR(glr, own / glr if glr > 0 else both.share)
        # A logarithm grows so slowly that the arm with fewer rewards may take the whole gap.
        if both.value > min(first, second) / 4:
            glr = profiled(both.value / both.share, first)
            if glr < best.value:
                best = PairwiseGLR(glr, 1)
            glr = profiled(both.value / (1 - both.share), second)
            if glr < best.value:
                best = PairwiseGLR(glr, 0)
        return best

    cdef double glr_lower_bound(
        self, SampleMoments high, SampleMoments low, double shift
    ) noexcept nogil:
        """Profiling is concave, and takes the most from the arm with less weight."""
        cdef double glr = gaussian_glr(high, low, shift).value
        return profiled(glr, min(high.weight, low.weight)) if glr > 0 else 0

    cdef double confidence_bound(
        self, const SampleMoments *sample, double level, double side
    ) noexcept nogil:
        cdef double growth = expm1(min(2 * level / sample.weight, 200))
        return sample.mean + side * sqrt(sample.variance * growth)

    cdef void log_wealth(
        self, Py_ssize_t arm, double x, double side, double *logs, double *slopes
    ) noexcept nogil:
        cdef int k
        cdef double weight = self.posterior.weights[arm], m2 = self.posterior.m2[arm]
        cdef double gap = max(side * (self.posterior.means[arm] - x), 0.0)
        cdef double explained = weight * gap * gap
        explained = explained / (explained + m2) if explained > 0 else 0
        cdef double *penalties = self.penalties[side < 0]
        cdef double *shrinkages = self.shrinkages[side < 0]
        if self.last_weights[side < 0] != weight:
            self.last_weights[side < 0] = weight
            for k in range(self.n_bets):
                penalties[k] = log_one_plus(weight / self.bets[k])
                shrinkages[k] = weight / (weight + self.bets[k])
        for k in range(self.n_bets):
            logs[k] = -(penalties[k] + weight * log_one_plus(-explained * shrinkages[k])) / 2
            slopes[k] = 0
