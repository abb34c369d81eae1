from libc.stdint cimport int64_t

from fastbandit_core.base.state cimport Stateful
from fastbandit_core.stopping.glr cimport GLRStatistics


# A rule that decides when the leader may be named. There are at least two arms.
cdef class StoppingRule(Stateful):
    cdef GLRStatistics glr
    cdef double delta
    cdef int64_t blocker  # This rival holds the verdict up though it is not the nearest, or is -1.
    cdef int64_t direct   # If true, `bottleneck` may name a rival though there is no blocker.

    cdef set_delta(self, double delta)  # Only the rules that are audited allow this.
    cdef bint holds(self) noexcept nogil  # This is asked once after each batch of rewards.
    # These give the statistic in nats and the level at which the rule stops. They change no state.
    cdef double statistic(self) noexcept nogil
    cdef double threshold(self) noexcept nogil
    # This returns a rival that should be pulled against the leader, or -1. `planned` has each
    # arm's pulls, and `pending` says whether some of those still await their rewards.
    cdef Py_ssize_t bottleneck(self, const double *planned, bint pending) noexcept nogil


# This stops once the least GLR passes a threshold that never falls as the rounds go by.
cdef class Chernoff(StoppingRule):
    cdef double last_threshold  # A statistic under this need not be tested.
