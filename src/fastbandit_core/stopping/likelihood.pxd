from libc.math cimport log

from fastbandit_core.models.posterior cimport Posterior
from fastbandit_core.base.state cimport Stateful


cdef enum:
    MAX_BETS = 32


# An arm's rewards in brief, on the evidence's own scale.
cdef struct SampleMoments:
    double weight
    double mean
    double variance  # of one reward


# The case against "the high arm's mean + shift is at most the low arm's". It fits two registers.
cdef struct PairwiseGLR:
    double value  # the log-likelihood ratio, W in the papers
    double share  # the high arm's part of the cost


# What one reward model's data say about the means, priors aside. As it stands, this class treats
# rewards as Gaussian with the variances that `moments` gives. To seek the lowest mean, swap the
# two arms of a contest.
cdef class Likelihood(Stateful):
    cdef Posterior posterior
    cdef double origin, unit      # a reward is origin + unit * its value on this scale
    cdef double least, greatest   # the means that the model allows, on this scale
    cdef double variance          # of every reward, if they are Gaussian and it is known; else 0
    cdef bint normal              # `glr_of_moments` is Gaussian in the weights
    cdef bint exact               # costs bound the log wealth of every bet; else they estimate it
    cdef bint paired              # two arms' bets share a filtration, so they may be mixed jointly
    cdef double coupling          # if so, the weight on pairs of bets of like size
    cdef int n_bets
    cdef double bets[MAX_BETS]    # from the boldest down to the most timid
    cdef double stakes[MAX_BETS]  # their weights in the mixture

    cdef lay_bets(self, int n_bets, double boldest)
    cdef SampleMoments moments(self, Py_ssize_t arm) noexcept nogil
    # The contest of two arms, and of any two samples.
    cdef PairwiseGLR glr(self, Py_ssize_t high, Py_ssize_t low, double shift) noexcept nogil
    cdef PairwiseGLR glr_of_moments(self, const SampleMoments *high, const SampleMoments *low, double shift) noexcept nogil
    # The high arm's mean in the likeliest world where the claim holds, given a contest's share.
    cdef double constrained_mean(self, SampleMoments high, SampleMoments low, double shift, double share) noexcept nogil
    # At most the cost of any pair with a wider gap, more weight or less variance.
    cdef double glr_lower_bound(self, SampleMoments high, SampleMoments low, double shift) noexcept nogil
    # The furthest mean, above the sample's if side is 1 or below if -1, that costs at most `level`.
    cdef double confidence_bound(self, const SampleMoments *sample, double level, double side) noexcept nogil
    # Each bet's log wealth, or a lower bound on it, from betting that the mean is above x (side 1)
    # or below (side -1). Wealth never rises with side * x. If `exact`, its log is convex in x,
    # and `slopes` gets the derivatives.
    cdef void log_wealth(
        self, Py_ssize_t arm, double x, double side, double *logs, double *slopes
    ) noexcept nogil


cdef inline SampleMoments moments_of(Likelihood likelihood, Py_ssize_t arm) noexcept nogil:
    """`moments`, for loops over the arms: with known noise it makes no call."""
    if likelihood.variance == 0:
        return likelihood.moments(arm)
    return SampleMoments(likelihood.posterior.weights[arm], likelihood.posterior.means[arm], likelihood.variance)


cdef inline bint ahead(SampleMoments high, SampleMoments low, double shift) noexcept nogil:
    return high.weight * low.weight > 0 and high.mean - low.mean + shift > 0


cdef inline PairwiseGLR zero_glr(SampleMoments high, SampleMoments low) noexcept nogil:
    """No case at all, as when the high arm is not ahead."""
    cdef double total = high.weight + low.weight
    return PairwiseGLR(0, low.weight / total if total > 0 else 0.5)


cdef inline PairwiseGLR gaussian_glr(SampleMoments high, SampleMoments low, double shift) noexcept nogil:
    if not ahead(high, low, shift):
        return zero_glr(high, low)
    cdef double gap = high.mean - low.mean + shift, own = high.variance * low.weight
    cdef double inverse = 1 / (own + low.variance * high.weight)
    return PairwiseGLR(min(gap * gap * inverse * high.weight * low.weight / 2, 1e300), own * inverse)


cdef inline double log_near_one(double ratio, double excess) noexcept nogil:
    """ln(ratio), where excess = ratio - 1: as exact as log1p, and quicker."""
    cdef double x = excess, square = x * x
    if square > 1e-4:
        return log(ratio)
    return x + square * (
        (x * (1.0 / 3) - 0.5) + square * ((x * 0.2 - 0.25) + square * (x * (1.0 / 7) - 1.0 / 6))
    )


cdef inline double log_one_plus(double x) noexcept nogil:
    return log_near_one(1 + x, x)
