cimport cython
from libc.stdint cimport int64_t

from fastbandit_core.base.interrupts cimport InterruptGuard
from fastbandit_core.linear.posterior cimport LinearPosterior
from fastbandit_core.numerics.moments cimport Moments
from fastbandit_core.rng cimport Rng


# What one posterior has learned, in a form that another can add.
@cython.final
cdef class SufficientStats:
    cdef int64_t count, nonzero_rows, entries
    cdef Moments rewards
    # Two rows for Scales, its squares and counts; then rows with the fit of the data. y comes last.
    cdef object table
    cdef object blur  # after a subtraction, the rounding that each column may hold; else None
    cdef double cost

    cdef take_out(self, SufficientStats earlier)
    cdef reorder(self, list order)  # the features; None if they are in order
    cdef teach(self, LinearPosterior pupil, Rng *rng, InterruptGuard batch)


cdef check_additive(LinearPosterior posterior)
# All that it has learned, as at one moment. The caller holds its agent's lock.
cdef SufficientStats lesson_of(LinearPosterior teacher)
cdef check_pupil(LinearPosterior pupil, LinearPosterior teacher)
