cimport cython
from libc.stdint cimport int64_t

from fastbandit_core.linear.batch cimport Batch
from fastbandit_core.linear.posterior cimport LinearPosterior
from fastbandit_core.linear.scales cimport Moments
from fastbandit_core.rng cimport Rng


# What one posterior has learned since an earlier state of its own, in a form that another can add.
@cython.final
cdef class Lesson:
    cdef int64_t count, nonzero_rows, entries
    cdef Moments rewards
    cdef double[:, ::1] rows  # at most dim + 1, with the same fit as the data; y comes last
    cdef double[::1] squares, counts  # for Scales
    cdef double cost

    cdef reorder(self, list order)  # the features
    cdef teach(self, LinearPosterior pupil, Rng *rng, Batch batch)


cdef check_additive(LinearPosterior posterior)
# `other` and `since` must be private copies.
cdef Lesson lesson_for(LinearPosterior pupil, LinearPosterior other, LinearPosterior since)
