cimport cython

from fastbandit_core.state cimport Part, Snapshot


# Lets a long loop answer Ctrl-C, and undo what it did to a part. Make it last before the loop,
# `spend` inside it, and `undo` on any exception. A short loop is neither saved nor interrupted.
@cython.final
cdef class Batch:
    cdef Snapshot before
    cdef bint is_long
    cdef double since_check

    cdef int spend(self, double cost) except -1
    cdef void undo(self) noexcept


# Costs are rough counts of multiplications. `part` is None for a loop that changes nothing.
cdef Batch begin_batch(Part part, double cost)
