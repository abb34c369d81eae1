cimport cython
from libc.stdint cimport int64_t

from fastbandit_core.base.interrupts cimport InterruptGuard
from fastbandit_core.linear.posterior cimport LinearPosterior
from fastbandit_core.numerics.moments cimport Moments
from fastbandit_core.rng cimport Rng


# What one posterior has learned, in a form that another can add.
@cython.final
cdef class SufficientStats:
    cdef int64_t count, n_rows, n_entries  # The last two are those of FeatureScales.
    cdef Moments rewards
    # Its first two rows are the features' sums of squares and counts. The rest have the same
    # least-squares fit as the data, with y as their last column.
    cdef object table
    cdef object tolerances  # After a subtraction, these bound the rounding error in each column.
    cdef double cost

    cdef subtract(self, SufficientStats earlier)
    cdef reorder(self, list order)  # This reorders the features, unless `order` is None.
    cdef merge_into(self, LinearPosterior target, Rng *rng, InterruptGuard guard)


cdef check_additive(LinearPosterior posterior)
cdef check_compatible(LinearPosterior target, LinearPosterior source)
cdef SufficientStats stats_of(LinearPosterior source)  # The caller holds its agent's lock.
