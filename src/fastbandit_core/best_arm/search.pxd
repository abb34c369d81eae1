from libc.stdint cimport int64_t

from fastbandit_core.best_arm.set_aside cimport SetAside
from fastbandit_core.finite.agent cimport FiniteAgent
from fastbandit_core.stopping.sequential_test cimport SequentialTest


# A finite-arm agent that also holds a sequential test, and so can name the best arm. Its `rule` is
# a SearchRule. The subclasses for plain and for linear arms build the test.
cdef class Search(FiniteAgent):
    cdef SequentialTest test
    cdef SetAside aside      # This is None if there is no guarantee to keep.
    cdef int64_t skipping    # If true, the present call's rewards are set aside.
    cdef bint is_simulated   # If true, the audit gives no warning.
    cdef bint warned_of_offers

    # `build` calls this after `build_statistics`, with `sign` set and "delta" checked.
    cdef SequentialTest make_test(self)
    cdef Search with_all_rewards(self)  # This returns a copy in which nothing is set aside.
