cimport cython
from libc.stdint cimport int64_t

from fastbandit_core.base.state cimport Stateful
from fastbandit_core.finite.statistics cimport ArmStatistics
from fastbandit_core.stopping.likelihood cimport Likelihood


# A change-point test of the assumption that the means hold still. It compares each arm's rewards
# before and after each of a few checkpoints, and does nothing between them.
@cython.final
cdef class Audit(Stateful):
    cdef ArmStatistics stats
    cdef Likelihood likelihood
    cdef double sign
    cdef int64_t n_checkpoints
    cdef double[:, ::1] counts, means  # Each checkpoint has a row, and the oldest comes first.
    cdef int64_t due                   # The next checkpoint comes at this many rewards.
    cdef double[::1] variances         # This is scratch space.

    # This returns True if the means have moved, and otherwise makes a checkpoint if one is due.
    # A look at a verdict is the last, and so can afford a lower threshold.
    cdef bint look(self, bint at_verdict) noexcept nogil
    # This is true if several arms have had rewards since a checkpoint at which all had some.
    cdef bint arms_overlap(self) noexcept nogil
