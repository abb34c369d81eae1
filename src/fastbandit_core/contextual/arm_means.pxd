cimport cython
from libc.stdint cimport int64_t

from fastbandit_core.base.state cimport Stateful


# The model that ignores the context. The arms' means are normal about a common one, with a spread
# that is learned.
@cython.final
cdef class ArmMeans(Stateful):
    cdef Py_ssize_t n_arms
    cdef int64_t[::1] counts
    cdef double[::1] means, m2
    cdef int64_t count    # These three are over all rewards, those of removed arms included.
    cdef double mean, total_m2
    cdef double centre    # This is the mean of the arms' means.
    cdef double strength  # The centre counts as this many rewards for every arm.
    cdef double noise     # This is the variance of a reward about its arm's mean.

    cdef ArmMeans rearranged(self, sources)
    cdef void add(self, Py_ssize_t arm, double reward) noexcept
    cdef double predict(self, Py_ssize_t arm) noexcept
    cdef double variance(self, Py_ssize_t arm) noexcept  # This is the variance of `predict`.
