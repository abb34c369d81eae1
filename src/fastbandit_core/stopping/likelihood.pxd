from libc.math cimport log

from fastbandit_core.models.posterior cimport Posterior
from fastbandit_core.base.state cimport Stateful


cdef enum:
    MAX_BETS = 32


# A summary of one arm's rewards, on the likelihood's scale.
cdef struct SampleMoments:
    double weight
    double mean
    double variance  # This is the variance of one reward.


# The generalised likelihood ratio (GLR) against the null hypothesis that the high arm's mean +
# shift is at most the low arm's. It is small enough to be returned in two registers.
cdef struct PairwiseGLR:
    double value  # This is the log of the ratio, which papers call the transportation cost W.
    double share  # This is the fraction of the value that comes from the high arm.


# A reward model's GLR statistics and test martingales, in which priors play no part. This base
# class treats rewards as Gaussian with the variances that `moments` gives. To seek the lowest
# mean, swap the two arms of each pair.
cdef class Likelihood(Stateful):
    cdef Posterior posterior
    cdef double origin, unit     # A reward is origin + unit * its value on the likelihood's scale.
    cdef double least, greatest  # The model allows means in this range, on that scale.
    cdef double variance         # This is the known variance of Gaussian rewards, or else 0.
    cdef bint normal      # True if `glr_of_moments` depends on the weights as a Gaussian GLR does.
    cdef bint exact       # True if the GLR bounds each bet's log wealth, and not just estimates it.
    cdef bint paired      # True if two arms' bets share a filtration, and may be mixed jointly.
    cdef double coupling  # A joint mixture puts this weight on pairs of bets of similar size.
    cdef int n_bets
    cdef double bets[MAX_BETS]         # These run from the largest bet to the smallest.
    cdef double bet_weights[MAX_BETS]  # These are their weights in the mixture.

    cdef set_bets(self, int n_bets, double largest)
    cdef SampleMoments moments(self, Py_ssize_t arm) noexcept nogil
    cdef PairwiseGLR glr(self, Py_ssize_t high, Py_ssize_t low, double shift) noexcept nogil
    cdef PairwiseGLR glr_of_moments(
        self, const SampleMoments *high, const SampleMoments *low, double shift
    ) noexcept nogil
    # Return the maximum likelihood estimate of the high arm's mean under the null hypothesis.
    # `share` is that of the pair's GLR.
    cdef double constrained_mean(
        self, SampleMoments high, SampleMoments low, double shift, double share
    ) noexcept nogil
    # Return a lower bound on the GLR of any pair with a wider gap, more weight or less variance.
    cdef double glr_lower_bound(
        self, SampleMoments high, SampleMoments low, double shift
    ) noexcept nogil
    # Return the furthest mean above the sample's (side 1) or below it (side -1) whose
    # log-likelihood ratio is at most `level`.
    cdef double confidence_bound(
        self, const SampleMoments *sample, double level, double side
    ) noexcept nogil
    # Write each bet's log wealth, or a lower bound on it, from betting that the mean is above x
    # (side 1) or below x (side -1). The wealth is an e-process at the true mean, and never rises
    # with side * x. If `exact`, its log is convex in x, and `slopes` gets the derivatives.
    cdef void log_wealth(
        self, Py_ssize_t arm, double x, double side, double *logs, double *slopes
    ) noexcept nogil


cdef inline SampleMoments moments_of(Likelihood likelihood, Py_ssize_t arm) noexcept nogil:
    """This is `moments` for loops over the arms. It saves the call if the variance is known."""
    if likelihood.variance == 0:
        return likelihood.moments(arm)
    return SampleMoments(
        likelihood.posterior.weights[arm], likelihood.posterior.means[arm], likelihood.variance
    )


cdef inline bint ahead(SampleMoments high, SampleMoments low, double shift) noexcept nogil:
    return high.weight * low.weight > 0 and high.mean - low.mean + shift > 0


cdef inline PairwiseGLR zero_glr(SampleMoments high, SampleMoments low) noexcept nogil:
    """Return the GLR of a pair whose sample means satisfy the null hypothesis."""
    cdef double total = high.weight + low.weight
    return PairwiseGLR(0, low.weight / total if total > 0 else 0.5)


cdef inline PairwiseGLR gaussian_glr(
    SampleMoments high, SampleMoments low, double shift
) noexcept nogil:
    if not ahead(high, low, shift):
        return zero_glr(high, low)
    cdef double gap = high.mean - low.mean + shift, own = high.variance * low.weight
    cdef double inverse = 1 / (own + low.variance * high.weight)
    cdef double value = gap * gap * inverse * high.weight * low.weight / 2
    return PairwiseGLR(min(value, 1e300), own * inverse)


cdef inline double log_near_one(double ratio, double excess) noexcept nogil:
    """Return ln(ratio), given excess = ratio - 1. This is as accurate as log1p, and quicker."""
    cdef double x = excess, square = x * x
    if square > 1e-4:
        return log(ratio)
    return x + square * (
        (x * (1.0 / 3) - 0.5) + square * ((x * 0.2 - 0.25) + square * (x * (1.0 / 7) - 1.0 / 6))
    )


cdef inline double log_one_plus(double x) noexcept nogil:
    return log_near_one(1 + x, x)
