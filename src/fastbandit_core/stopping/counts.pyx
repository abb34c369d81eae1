"""The likelihood of Bernoulli and Poisson rewards, whose variance follows from the mean."""

from libc.math cimport INFINITY, expm1, fabs, log, sqrt

from fastbandit_core.stopping.likelihood cimport (
    MAX_BETS, PairwiseGLR, Likelihood, SampleMoments, ahead, log_near_one, log_one_plus, zero_glr,
)
from fastbandit_core.base.arrays cimport aligned


cdef class CountLikelihood(Likelihood):
    cdef double curve               # The variance at mean x is x (1 - curve x).
    cdef double gains[2][MAX_BETS]  # These are exp(bet) - 1 and exp(-bet) - 1.
    cdef double[:, ::1] memo        # Each arm's last mean and its negentropy are kept here.

    def __init__(self, posterior, bint bernoulli):
        Likelihood.__init__(self, posterior)
        self.memo = aligned((self.posterior.n_arms, 2))
        self.curve, self.least, self.greatest = bernoulli, 0, 1 if bernoulli else INFINITY
        self.normal = False
        self.coupling = 0.4  # Near an end of the range, two arms' best bets differ widely.
        # The best bet is the gap over the variance, which large counts make tiny.
        self.set_bets(16 if bernoulli else MAX_BETS, 4 if bernoulli else 1)
        for k in range(self.n_bets):
            self.gains[0][k], self.gains[1][k] = expm1(self.bets[k]), expm1(-self.bets[k])

    cdef SampleMoments moments(self, Py_ssize_t arm) noexcept nogil:
        cdef double weight = self.posterior.weights[arm], mean = self.posterior.means[arm]
        return SampleMoments(weight, mean, mean * (1 - self.curve * mean))

    cdef inline double kl_divergence(self, double mean, double x) noexcept nogil:
        """The textbook form cancels near the mean, and loses every digit at counts of 1e9."""
        cdef double gap = mean - x, inverse = 1 / x
        cdef double part = mean * log_near_one(mean * inverse, gap * inverse) if mean > 0 else 0
        if self.curve == 0:
            return part - gap
        if mean >= 1:
            return part
        inverse = 1 / (1 - x)
        return part + (1 - mean) * log_near_one((1 - mean) * inverse, -gap * inverse)

    cdef double constrained_mean(
        self, SampleMoments high, SampleMoments low, double shift, double share
    ) noexcept nogil:
        """Safeguarded Newton steps find where the derivative, times both variances, is zero."""
        cdef double even = low.weight / (high.weight + low.weight)
        if shift == 0:
            return high.mean - even * (high.mean - low.mean)
        cdef double left = max(low.mean - shift, 0.0), right = min(high.mean, self.greatest - shift)
        cdef double x = right - even * (right - left), close = 1e-7 * (right - left)
        cdef double y, own, other, value, step
        if not left < right:
            return left
        for _ in range(60):
            y = x + shift
            own = high.weight * y * (1 - self.curve * y)
            other = low.weight * x * (1 - self.curve * x)
            value = (x - high.mean) * own + (y - low.mean) * other
            left, right = (x, right) if value < 0 else (left, x)
            step = value / (
                own + other
                + high.weight * (x - high.mean) * (1 - 2 * self.curve * y)
                + low.weight * (y - low.mean) * (1 - 2 * self.curve * x)
            )
            if not left <= x - step <= right:
                step = x - (left + right) / 2
            x -= step
            if fabs(step) <= close:
                break
        return x

    cdef PairwiseGLR glr_of_moments(
        self, const SampleMoments *high, const SampleMoments *low, double shift
    ) noexcept nogil:
        if not ahead(high[0], low[0], shift):
            return zero_glr(high[0], low[0])
        cdef double x = CountLikelihood.constrained_mean(self, high[0], low[0], shift, 0)
        cdef double y = min(x + shift, self.greatest - 2e-16)  # At 1, a failure is impossible.
        cdef double own = high.weight * max(self.kl_divergence(high.mean, x), 0.0)
        cdef double glr = own + low.weight * max(self.kl_divergence(low.mean, y), 0.0)
        if not 0 < glr < INFINITY:  # The means are a rounding error apart.
            return zero_glr(high[0], low[0])
        return PairwiseGLR(glr, own / glr)

    cdef inline double negentropy(self, Py_ssize_t arm) noexcept nogil:
        cdef double mean = self.posterior.means[arm]
        if self.memo[arm, 0] != mean:
            self.memo[arm, 0] = mean
            self.memo[arm, 1] = mean * log(mean) + (1 - mean) * log(1 - mean) if 0 < mean < 1 else 0
        return self.memo[arm, 1]

    cdef PairwiseGLR glr(self, Py_ssize_t high, Py_ssize_t low, double shift) noexcept nogil:
        """Bernoulli rewards with no shift have a form that takes half as many logarithms."""
        cdef double first = self.posterior.weights[high], second = self.posterior.weights[low]
        cdef double top = self.posterior.means[high], bottom = self.posterior.means[low]
        cdef double x = (first * top + second * bottom) / (first + second), own, other, up, down
        if self.curve == 1 and shift == 0 and bottom < x < top and first * second > 0:
            up, down = log(x), log(1 - x)
            own = first * (self.negentropy(high) - top * up - (1 - top) * down)
            other = second * (self.negentropy(low) - bottom * up - (1 - bottom) * down)
            if own > 1e-12 * first and other > 1e-12 * second:  # Otherwise that form has cancelled.
                return PairwiseGLR(own + other, own / (own + other))
        cdef SampleMoments leader = SampleMoments(first, top, 0)
        cdef SampleMoments rival = SampleMoments(second, bottom, 0)
        return CountLikelihood.glr_of_moments(self, &leader, &rival, shift)

    cdef double confidence_bound(
        self, const SampleMoments *sample, double level, double side
    ) noexcept nogil:
        cdef double mean = sample.mean, limit = level / sample.weight, near = mean, excess, step
        cdef double far = 0 if side < 0 else min(self.greatest, 2 * mean + 4 * limit)
        cdef double x = mean + side * sqrt(2 * limit * mean * (1 - self.curve * mean))
        if far == mean:
            return mean
        for _ in range(60):
            if not (x - near) * (far - x) > 0:
                x = (near + far) / 2
            excess = self.kl_divergence(mean, x) - limit
            near, far = (x, far) if excess < 0 else (near, x)
            step = excess * x * (1 - self.curve * x) / (x - mean)
            if not fabs(step) > 1e-6 * fabs(x - mean):
                break
            x -= step
        return x

    cdef void log_wealth(
        self, Py_ssize_t arm, double x, double side, double *logs, double *slopes
    ) noexcept nogil:
        cdef int k
        cdef double weight = self.posterior.weights[arm], mean = self.posterior.means[arm], gain
        for k in range(self.n_bets):
            gain = self.gains[side < 0][k]
            logs[k] = weight * (
                side * self.bets[k] * mean - (log_one_plus(x * gain) if self.curve else x * gain)
            )
            slopes[k] = -weight * gain / (1 + self.curve * x * gain)
