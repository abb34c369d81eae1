from libc.stdint cimport int64_t

from fastbandit_core.stopping.likelihood cimport PairwiseGLR, Likelihood
from fastbandit_core.rng cimport Rng
from fastbandit_core.base.state cimport Stateful


# Who leads, and how firmly: all that a stopping rule reads.
cdef class GLRStatistics(Stateful):
    cdef Py_ssize_t n_arms
    cdef int64_t rounds
    cdef int64_t leader     # the arm that looks best
    cdef int64_t nearest    # the rival of least cost; that cost is the Chernoff statistic
    cdef double[::1] values  # against each arm's beating the leader by epsilon; inf for the leader
    cdef double[::1] least  # a tournament: node i is the lesser of 2i and 2i + 1, then the costs
    cdef int64_t[::1] ties  # how many arms under each node share its cost

    # Find `nearest` after one cost has been written, or any number if `arm` is negative.
    cdef void rank(self, Py_ssize_t arm) noexcept nogil
    # One of the rivals of least cost, at random.
    cdef Py_ssize_t random_nearest(self, Rng *rng) noexcept nogil


# The standings of independent arms, led by the best sample mean.
cdef class ArmGLR(GLRStatistics):
    cdef Likelihood likelihood
    cdef double sign
    cdef double epsilon
    cdef double shift        # epsilon on the evidence's scale
    cdef int64_t salt        # breaks ties for the lead
    cdef double[::1] shares  # the leader's part of each cost

    # The contest in which `first` is to be shown the better; the share is that arm's.
    cdef PairwiseGLR compare(self, Py_ssize_t first, Py_ssize_t second) noexcept nogil
    cdef double merit(self, Py_ssize_t arm) noexcept nogil
    cdef bint beats(self, Py_ssize_t first, Py_ssize_t second) noexcept nogil
    cdef void open(self, int64_t salt) noexcept nogil  # before any reward
    # Catch up after one arm's statistics have changed, or any number if `arm` is negative.
    cdef void update(self, Py_ssize_t arm) noexcept nogil


cdef inline bint has_zero_glr(double merit, double other, double epsilon) noexcept nogil:
    """Whether a rival of the other merit costs a leader nothing, whatever the rounding of costs."""
    return not merit - other + epsilon > 0
