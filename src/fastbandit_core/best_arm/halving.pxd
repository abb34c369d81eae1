cimport cython
from libc.stdint cimport int64_t, uint64_t

from fastbandit_core.numerics.subset cimport Subset
from fastbandit_core.base.state cimport Stateful


# The rounds of Sequential Halving: who is left, and how many pulls each is due.
@cython.final
cdef class Halving(Stateful):
    cdef Subset alive
    cdef int64_t rounds_left
    cdef int64_t budget_left   # after this round
    cdef int64_t quota         # each survivor's pulls so far, when this round ends
    cdef double[:, ::1] ranks  # scratch

    # End the round: keep the better half by sign * means, and share out the next round's budget.
    cdef void halve(self, const double *means, double sign, uint64_t salt) noexcept nogil
    cdef void open_round(self) noexcept nogil


# Remove the n worst arms by sign * means. `scratch` has room for three doubles for each arm alive.
cdef void drop_worst(
    Subset alive, Py_ssize_t n, const double *means, double sign, uint64_t salt, void *scratch
) noexcept nogil
