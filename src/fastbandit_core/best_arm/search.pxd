from libc.stdint cimport int64_t

from fastbandit_core.stopping.rule cimport StoppingRule
from fastbandit_core.finite.agent cimport FiniteAgent


# A search for the best of finitely many arms, plain or linear, that may end in a verdict.
cdef class ArmSearch(FiniteAgent):
    cdef StoppingRule stopping
    cdef int64_t verdict  # the answer, once `done`
    cdef bint warned
    cdef const Py_ssize_t[::1] every_arm

    cdef build_goal(self)  # from `build`, after the arms: checks "direction" and "delta"
    cdef int warn(self, str reason) except -1  # of a misfit, unless already `warned`
