cimport cython

from fastbandit_core.base.state cimport Snapshot, Stateful


# This lets a long loop answer Ctrl-C. Make it just before the loop, and call `poll` inside it. A
# loop that changes state goes in a `with` block, which undoes the change on any exception. A short
# loop is neither copied nor interrupted. Every cost is a rough count of multiplications.
@cython.final
cdef class InterruptGuard:
    cdef Stateful owner  # This is set only for a long change.
    cdef Snapshot before
    cdef bint is_long
    cdef double cost_since_check
    cdef void **slot
    cdef object error

    cdef int poll(self, double cost) except -1 nogil  # `cost` is the work since the last call.
    # This is `poll` for code that cannot raise. If it is true, stop: the block raises at its end.
    cdef bint is_interrupted(self, double cost) noexcept nogil
    cdef void check_signals(self) noexcept with gil
    cdef int raise_error(self) except -1 with gil


cdef InterruptGuard guard_reading(double cost)
# The caller holds the owner's lock. While a long change lasts, `slot` points to its guard.
cdef InterruptGuard guard_change(Stateful owner, double cost, void **slot)
