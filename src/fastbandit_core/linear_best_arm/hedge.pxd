cimport cython

from fastbandit_core.base.state cimport Stateful


# AdaHedge learners, each over the same number of options.
@cython.final
cdef class Hedge(Stateful):
    cdef Py_ssize_t size
    cdef double log_size
    cdef double[:, ::1] totals   # each option's gains, less the best option's
    cdef double[:, ::1] weights  # they sum to 1
    cdef double[::1] slack       # the summed mixability gap
    cdef double[::1] powers      # scratch

    cdef void feed(self, Py_ssize_t learner, const double *gains) noexcept nogil
