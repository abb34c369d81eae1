cimport cython

from fastbandit_core.base.state cimport Stateful


# Several independent AdaHedge learners, each over `size` experts.
@cython.final
cdef class AdaHedge(Stateful):
    cdef Py_ssize_t size
    cdef double log_size
    cdef double[:, ::1] totals   # These are each expert's summed gains, minus the best expert's.
    cdef double[:, ::1] weights  # Each learner's weights sum to 1.
    cdef double[::1] mixability_gap       # This is each learner's cumulative mixability gap.
    cdef double[::1] powers      # This is scratch space.

    cdef void update(self, Py_ssize_t learner, const double *gains) noexcept nogil
