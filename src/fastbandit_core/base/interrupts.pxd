cimport cython

from fastbandit_core.base.state cimport Stateful, Snapshot


# Lets a long loop answer Ctrl-C. Make it last before the loop, and `spend` inside it. A loop that
# changes a part goes in a `with` block, which undoes it on any exception. A short loop is neither
# saved nor interrupted.
@cython.final
cdef class InterruptGuard:
    cdef Snapshot before
    cdef bint is_long
    cdef double since_check
    cdef void **slot
    cdef object error

    cdef int spend(self, double cost) except -1 nogil
    # `spend` for code that cannot raise: on True it gives up, and the block raises at its end.
    cdef bint is_cut(self, double cost) noexcept nogil
    cdef void listen(self) noexcept with gil
    cdef int give_up(self) except -1 with gil


# Costs are rough counts of multiplications.
cdef InterruptGuard begin_reading(double cost)
# The caller holds the part's lock. While a long batch lasts, `slot` points to it.
cdef InterruptGuard begin_batch(Stateful part, double cost, void **slot)
