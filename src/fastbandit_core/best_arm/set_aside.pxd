cimport cython
from libc.stdint cimport int64_t

from fastbandit_core.base.state cimport Stateful
from fastbandit_core.models.posterior cimport Posterior


# The rewards that a search has had but may not use as evidence. Its own statistics leave them out,
# and it adds them back for `counts` and `means`.
@cython.final
cdef class SetAside(Stateful):
    cdef Posterior moments  # Only its statistics are used.
    cdef int64_t n_rewards
    cdef int64_t n_partial  # This many choices were made with a live arm not on offer.
    cdef int64_t n_coming   # This many more rewards are to be set aside.

    cdef void add(self, Py_ssize_t arm, double count, double total, double m2) noexcept nogil
    cdef void add_all(self, Posterior other) noexcept nogil
    # This writes the count, total and m2 of the arm's rewards here and in `other` together.
    cdef void join(self, Posterior other, Py_ssize_t arm, double *out) noexcept nogil
