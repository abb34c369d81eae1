"""Betting on the mean of any rewards in a known range, in a way that adapts to their variance.

A bet b that the mean is above x multiplies wealth by 1 + b (reward - x). Among all non-negative
rewards with the sample's mean and variance, those with only two values, one of them 0, leave the
least wealth. That bound needs no stored rewards, and does not depend on their order.
"""

from libc.math cimport sqrt

from fastbandit_core.stopping.likelihood cimport (
    PairwiseGLR, Likelihood, SampleMoments, gaussian_glr, log_one_plus,
)


cdef enum:
    BETS = 16
    LARGE_BETS = 4  # The bets after these are at most 1/4.

cdef double MOST_AT_RISK = 0.9  # One reward may lose at most this fraction of the wealth.


cdef inline PairwiseGLR bernstein_glr(
    SampleMoments high, SampleMoments low, double shift
) noexcept nogil:
    """Inflate the variances as Bernstein's bound does, since an unseen reward may be extreme."""
    cdef double half = (high.mean - low.mean + shift) / 2
    high.variance = max(high.variance, half * max(high.mean, half))
    low.variance = max(low.variance, half * max(1 - low.mean, half))
    return gaussian_glr(high, low, shift)


cdef inline double small_log1p(double x) noexcept nogil:
    """Return ln(1 + x) for |x| <= 1/4 by the series for atanh, which can be vectorised."""
    cdef double s = x / (2 + x), z = s * s, w = z * z
    cdef double even = 2 + w * (2.0 / 5 + w * (2.0 / 9 + w * (2.0 / 13 + w * (2.0 / 17))))
    return s * (even + z * (2.0 / 3 + w * (2.0 / 7 + w * (2.0 / 11 + w * (2.0 / 15)))))


cdef class BoundedLikelihood(Likelihood):
    def __init__(self, posterior):
        Likelihood.__init__(self, posterior)
        self.origin, self.unit = self.posterior.low, self.posterior.scale
        self.least, self.greatest, self.exact = 0, 1, False
        self.coupling = 0.4  # This is the value for Bernoulli rewards.
        self.set_bets(BETS, 4)

    cdef SampleMoments moments(self, Py_ssize_t arm) noexcept nogil:
        cdef double weight = self.posterior.weights[arm]
        cdef double mean = min(max((self.posterior.means[arm] - self.origin) / self.unit, 0.0), 1.0)
        cdef double m2 = self.posterior.m2[arm] / (self.unit * self.unit)
        return SampleMoments(weight, mean, min(m2 / max(weight, 1.0), mean * (1 - mean)))

    cdef PairwiseGLR glr(self, Py_ssize_t high, Py_ssize_t low, double shift) noexcept nogil:
        cdef SampleMoments first = BoundedLikelihood.moments(self, high)
        return bernstein_glr(first, BoundedLikelihood.moments(self, low), shift)

    cdef PairwiseGLR glr_of_moments(
        self, const SampleMoments *high, const SampleMoments *low, double shift
    ) noexcept nogil:
        return bernstein_glr(high[0], low[0], shift)

    cdef double glr_lower_bound(
        self, SampleMoments high, SampleMoments low, double shift
    ) noexcept nogil:
        """Within `shift` of an end of the range, a wider gap may have up to half less GLR."""
        cdef double gap = high.mean - low.mean + shift
        high.variance = max(high.variance, gap * gap / 2)
        low.variance = max(low.variance, gap * gap / 2)
        return bernstein_glr(high, low, shift).value

    cdef double confidence_bound(
        self, const SampleMoments *sample, double level, double side
    ) noexcept nogil:
        cdef double room = 1 - sample.mean if side > 0 else sample.mean
        cdef double limit = level / sample.weight
        return sample.mean + side * min(max(sqrt(2 * limit * sample.variance), limit * room), room)

    cdef void log_wealth(
        self, Py_ssize_t arm, double x, double side, double *logs, double *slopes
    ) noexcept nogil:
        cdef int k
        cdef SampleMoments sample = self.moments(arm)
        cdef double mean = sample.mean if side > 0 else 1 - sample.mean, bet
        cdef double value = mean + sample.variance / mean if mean > 0 else 1, mass = mean / value
        x = x if side > 0 else 1 - x
        for k in range(LARGE_BETS):
            bet = self.bets[k] if self.bets[k] * x <= MOST_AT_RISK else MOST_AT_RISK / x
            logs[k] = mass * log_one_plus(bet * (value - x)) + (1 - mass) * log_one_plus(-bet * x)
        for k in range(LARGE_BETS, BETS):
            bet = self.bets[k]
            logs[k] = mass * small_log1p(bet * (value - x)) + (1 - mass) * small_log1p(-bet * x)
        for k in range(BETS):
            logs[k], slopes[k] = sample.weight * logs[k], 0
