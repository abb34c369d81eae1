from libc.stdint cimport int64_t

from fastbandit_core.best_arm.standings cimport Standings
from fastbandit_core.state cimport Part


# Decides when the leader may be named. There are at least two arms.
cdef class Stopping(Part):
    cdef Standings standings
    cdef double delta
    cdef int64_t blocker  # an arm that holds the verdict up though it is not the nearest, or -1

    # Called once after each batch of rewards.
    cdef bint holds(self) noexcept nogil
    # The statistic in nats, and the level at which the rule stops. Neither changes any state.
    cdef double statistic(self) noexcept nogil
    cdef double threshold(self) noexcept nogil


# Stops once the Chernoff statistic passes a threshold that never falls as rounds go by.
cdef class Chernoff(Stopping):
    cdef double last_threshold
