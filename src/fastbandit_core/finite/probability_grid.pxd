cimport cython
from libc.stdint cimport int64_t

from fastbandit_core.base.state cimport Stateful
from fastbandit_core.models.posterior cimport Posterior, QuadraturePanel
from fastbandit_core.numerics.subset cimport Subset


# What `probabilities_best` gives, kept up to date at a cost that does not grow with the arms. It
# is built at the first question. The grid is not copied or saved.
@cython.final
cdef class ProbabilityGrid(Stateful):
    cdef Posterior posterior
    cdef const Py_ssize_t[::1] all_arms
    cdef double sign
    cdef int64_t is_laid   # This is registered, so that a reset clears it.
    cdef bint is_being_laid
    cdef Subset stale      # These arms' rows are out of date. It is None until the first question.
    cdef bint is_beta      # If true, a reward of 0 or 1 updates a row by a recurrence.
    cdef int64_t pause     # The grid has failed, and this many questions go to quadrature instead.

    cdef double origin
    cdef double[::1] edges         # These are the panels' depths below the origin.
    cdef Py_ssize_t n_panels, n_nodes
    cdef QuadraturePanel *panels
    cdef object panel_memory
    cdef double[::1] weights       # These are the nodes' quadrature weights.
    cdef double[:, ::1] tests      # Their products with `product` measure how rough it is.
    cdef double[:, ::1] points     # If `is_beta`, these are x and 1 - x at the nodes.
    cdef double[:, :, ::1] rows    # Each arm has its density f, its CDF F, 1 / F and f / F.
    cdef double[:, ::1] shapes     # Each row is for these a and b, so many recurrences from exact.
    cdef double[::1] product       # This is the weights times all the arms' CDFs.
    cdef double[::1] scratch
    cdef double[:, ::1] sums

    # A clone has no grid, but its state may be copied back over an agent that has one.
    cdef inline void arm_changed(self, Py_ssize_t arm) noexcept nogil:
        if self.stale is None:
            self.is_laid = False
        else:
            self.stale.put(arm, True)

    cdef inline void all_changed(self) noexcept nogil:
        if self.stale is None:
            self.is_laid = False
        else:
            self.stale.size = self.all_arms.shape[0]

    # These two take arms that are past the warm-up. The absolute error is under 1e-8, and a single
    # probability also has a relative error under 1%, however small it is.
    cdef double probability(
        self, const Py_ssize_t *arms, Py_ssize_t n, Py_ssize_t position
    ) except -1 nogil
    cdef int probabilities(self, const Py_ssize_t *arms, Py_ssize_t n, double *out) except -1
