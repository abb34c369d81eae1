from libc.stdint cimport int64_t

from fastbandit_core.stopping.glr cimport GLRStatistics
from fastbandit_core.base.state cimport Stateful


# Decides when the leader may be named. There are at least two arms.
cdef class StoppingRule(Stateful):
    cdef GLRStatistics standings
    cdef double delta
    cdef int64_t blocker  # an arm that holds the verdict up though it is not the nearest, or -1

    # Called once after each batch of rewards.
    cdef bint holds(self) noexcept nogil
    # The statistic in nats, and the level at which the rule stops. Neither changes any state.
    cdef double statistic(self) noexcept nogil
    cdef double threshold(self) noexcept nogil


# Stops once the Chernoff statistic passes a threshold that never falls as rounds go by.
cdef class Chernoff(StoppingRule):
    cdef double last_threshold
