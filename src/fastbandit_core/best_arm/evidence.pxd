from fastbandit_core.models.posterior cimport Posterior
from fastbandit_core.state cimport Part


cdef enum:
    MAX_BETS = 32


# An arm's rewards in brief, on the evidence's own scale.
cdef struct Sample:
    double weight
    double mean
    double variance  # of one reward


# The case against "the high arm's mean + shift is at most the low arm's".
cdef struct Contest:
    double cost   # the log-likelihood ratio, W in the papers
    double share  # the high arm's part of the cost
    double point  # the high arm's mean in the likeliest such world


# What one reward model's data say about the means, priors aside. As it stands, this class treats
# rewards as Gaussian with the variances that `sample` gives. To seek the lowest mean, swap the
# two arms of a contest.
cdef class Evidence(Part):
    cdef Posterior posterior
    cdef double origin, unit      # a reward is origin + unit * its value on this scale
    cdef double least, greatest   # the means that the model allows, on this scale
    cdef bint exact               # costs bound the log wealth of every bet; else they estimate it
    cdef bint paired              # two arms' bets share a filtration, so they may be mixed jointly
    cdef double coupling          # if so, the weight on pairs of bets of like size
    cdef int n_bets
    cdef double bets[MAX_BETS]    # from the boldest down to the most timid
    cdef double stakes[MAX_BETS]  # their weights in the mixture

    cdef lay_bets(self, int n_bets, double boldest)
    cdef Sample sample(self, Py_ssize_t arm) noexcept nogil
    # Both weights are positive and high.mean + shift > low.mean.
    cdef Contest weigh(self, Sample high, Sample low, double shift) noexcept nogil
    cdef Contest contest(self, Py_ssize_t high, Py_ssize_t low, double shift) noexcept nogil
    # The furthest mean, above the sample's if side is 1 or below if -1, that costs at most `level`.
    cdef double reach(self, Sample sample, double level, double side) noexcept nogil
    # Each bet's log wealth, or a lower bound on it, from betting that the mean is above x (side 1)
    # or below (side -1). Wealth never rises with side * x. If `exact`, its log is convex in x,
    # and `slopes` gets the derivatives.
    cdef void wealth(
        self, Py_ssize_t arm, double x, double side, double *logs, double *slopes
    ) noexcept nogil
