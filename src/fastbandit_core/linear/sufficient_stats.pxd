cimport cython

from fastbandit_core.base.interrupts cimport InterruptGuard
from fastbandit_core.linear.hierarchy cimport Tally
from fastbandit_core.linear.posterior cimport LinearPosterior
from fastbandit_core.rng cimport Rng


# What one arm's posterior has learned, in a form that another can add.
@cython.final
cdef class SufficientStats:
    cdef Tally tally
    cdef object table       # Its rows have the data's least-squares fit, with y as the last column.
    cdef object tolerances  # After a subtraction, these bound the rounding error in each column.
    cdef double cost

    cdef subtract(self, SufficientStats earlier)
    cdef reorder(self, list order)  # This reorders the features, unless `order` is None.
    cdef merge_into(self, LinearPosterior target, Py_ssize_t arm, Rng *rng, InterruptGuard guard)


# The moments of the features over all arms, which are zeros if the prior is given.
@cython.final
cdef class FeatureStats:
    cdef double weight
    cdef double[:, ::1] table  # Each row is a Moments.

    cdef subtract(self, FeatureStats earlier)
    cdef reorder(self, list order)
    # Call this after the arms' `merge_into`. It ends the merge with a refit, if there are any.
    cdef merge_into(self, LinearPosterior target, Rng *rng)


cdef check_additive(LinearPosterior posterior)
cdef check_compatible(LinearPosterior target, LinearPosterior source)
# The caller of these holds its agent's lock.
cdef SufficientStats stats_of(LinearPosterior source, Py_ssize_t arm)
cdef FeatureStats features_of(LinearPosterior source)
