from fastbandit_core.finite.agent cimport FiniteAgent
from fastbandit_core.stopping.sequential_test cimport SequentialTest


# A finite-arm agent that also holds a sequential test, and so can name the best arm. Its `rule` is
# a SearchRule. The subclasses for plain and for linear arms build the test.
cdef class Search(FiniteAgent):
    cdef SequentialTest test

    # `build` calls this after `build_statistics`, with `sign` set and "delta" checked.
    cdef SequentialTest make_test(self)
