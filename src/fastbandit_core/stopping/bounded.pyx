"""Evidence from rewards of any distribution in a known range. It adapts to their variance.

A bet b that the mean is above x multiplies wealth by 1 + b (reward - x). Among all non-negative
rewards with the sample's mean and variance, those with only two values, one of them 0, leave the
least wealth. That bound needs no stored rewards, and does not depend on their order.
"""

from libc.math cimport sqrt

from fastbandit_core.stopping.likelihood cimport PairwiseGLR, Likelihood, SampleMoments, gaussian_glr, log_one_plus
from fastbandit_core.models.beta cimport BetaPosterior, prepare
from fastbandit_core.models.posterior cimport Posterior


cdef enum:
    BETS = 16
    BOLD = 4  # the bets after these stake at most a quarter

cdef double MOST_AT_RISK = 0.9  # of the wealth, on one reward
cdef double MOST_COINS = 1e15   # a narrower Beta law is past what doubles resolve


cdef class BoundedPosterior(BetaPosterior):
    """The Beta law with the mean and variance of a Bayesian bootstrap of the arm's mean.

    The prior counts as alpha rewards at the top of the range and beta at the bottom. If the
    rewards lie at the ends too, this is the usual Beta posterior; otherwise it is narrower.
    """

    def __init__(self, BetaPosterior plain not None, alpha, beta):
        BetaPosterior.__init__(
            self, plain.n_arms, alpha, beta, plain.low, plain.high, plain.clip, plain.advice
        )
        self.refresh_all()

    cdef void refresh(self, Py_ssize_t arm) noexcept nogil:
        BetaPosterior.refresh(self, arm)
        cdef double size = self.a[arm] + self.b[arm], stretch
        cdef double centre = self.a[arm] / size, rest = self.b[arm] / size
        cdef double gap = (self.means[arm] - self.low) / self.scale - centre
        cdef double squares = (
            self.m2[arm] / (self.scale * self.scale) + self.weights[arm] * gap * gap
            + self.prior_a[arm] * rest * rest + self.prior_b[arm] * centre * centre
        )
        stretch = max(min((size + 1) * centre * rest / squares - 1 / size, MOST_COINS / size), 1.0)
        self.a[arm] *= stretch
        self.b[arm] *= stretch
        prepare(self, arm)

    cdef void refresh_all(self) noexcept nogil:
        Posterior.refresh_all(self)


cdef inline PairwiseGLR bernstein(SampleMoments high, SampleMoments low, double shift) noexcept nogil:
    """A reward not yet seen may lie at the far end of the range."""
    cdef double half = (high.mean - low.mean + shift) / 2
    high.variance = max(high.variance, half * max(high.mean, half))
    low.variance = max(low.variance, half * max(1 - low.mean, half))
    return gaussian_glr(high, low, shift)


cdef inline double timid_log(double x) noexcept nogil:
    """ln(1 + x) for |x| <= 1/4, by the series for atanh, which unlike libm can be vectorised."""
    cdef double s = x / (2 + x), z = s * s, w = z * z
    cdef double even = 2 + w * (2.0 / 5 + w * (2.0 / 9 + w * (2.0 / 13 + w * (2.0 / 17))))
    return s * (even + z * (2.0 / 3 + w * (2.0 / 7 + w * (2.0 / 11 + w * (2.0 / 15)))))


cdef class BoundedLikelihood(Likelihood):
    def __init__(self, posterior):
        Likelihood.__init__(self, posterior)
        self.origin, self.unit = self.posterior.low, self.posterior.scale
        self.least, self.greatest, self.exact = 0, 1, False
        self.coupling = 0.4  # as for Bernoulli rewards
        self.lay_bets(BETS, 4)

    cdef SampleMoments moments(self, Py_ssize_t arm) noexcept nogil:
        cdef double weight = self.posterior.weights[arm]
        cdef double mean = min(max((self.posterior.means[arm] - self.origin) / self.unit, 0.0), 1.0)
        cdef double spread = self.posterior.m2[arm] / (self.unit * self.unit)
        return SampleMoments(weight, mean, min(spread / max(weight, 1.0), mean * (1 - mean)))

    cdef PairwiseGLR glr(self, Py_ssize_t high, Py_ssize_t low, double shift) noexcept nogil:
        cdef SampleMoments first = BoundedLikelihood.moments(self, high)
        return bernstein(first, BoundedLikelihood.moments(self, low), shift)

    cdef PairwiseGLR glr_of_moments(self, const SampleMoments *high, const SampleMoments *low, double shift) noexcept nogil:
        return bernstein(high[0], low[0], shift)

    cdef double glr_lower_bound(self, SampleMoments high, SampleMoments low, double shift) noexcept nogil:
        """Within `shift` of an end of the range, a wider gap may cost up to a half less."""
        cdef double gap = high.mean - low.mean + shift
        high.variance = max(high.variance, gap * gap / 2)
        low.variance = max(low.variance, gap * gap / 2)
        return bernstein(high, low, shift).value

    cdef double confidence_bound(self, const SampleMoments *sample, double level, double side) noexcept nogil:
        cdef double room = 1 - sample.mean if side > 0 else sample.mean
        cdef double limit = level / sample.weight
        return sample.mean + side * min(max(sqrt(2 * limit * sample.variance), limit * room), room)

    cdef void log_wealth(
        self, Py_ssize_t arm, double x, double side, double *logs, double *slopes
    ) noexcept nogil:
        cdef int k
        cdef SampleMoments sample = self.moments(arm)
        cdef double mean = sample.mean if side > 0 else 1 - sample.mean, bet
        cdef double value = mean + sample.variance / mean if mean > 0 else 1, part = mean / value
        x = x if side > 0 else 1 - x
        for k in range(BOLD):
            bet = self.bets[k] if self.bets[k] * x <= MOST_AT_RISK else MOST_AT_RISK / x
            logs[k] = part * log_one_plus(bet * (value - x)) + (1 - part) * log_one_plus(-bet * x)
        for k in range(BOLD, BETS):
            bet = self.bets[k]
            logs[k] = part * timid_log(bet * (value - x)) + (1 - part) * timid_log(-bet * x)
        for k in range(BETS):
            logs[k], slopes[k] = sample.weight * logs[k], 0
