cimport cython

from fastbandit_core.stopping.likelihood cimport PairwiseGLR, Likelihood, SampleMoments
from fastbandit_core.base.state cimport Stateful


# The shares of the pulls that make the least cost grow fastest. Each solution starts from the last.
@cython.final
cdef class Allocation(Stateful):
    cdef Likelihood likelihood
    cdef double sign, shift
    cdef double[::1] weights
    cdef double[:, ::1] samples  # scratch: the caller writes a SampleMoments for each arm, weights aside
    cdef double[::1] ratios      # scratch: of each arm's weight to the best arm's
    cdef double[::1] owns, others  # scratch: the fit
    cdef double[::1] inverses, terms  # scratch
    cdef bint plain              # the costs are Gaussian, in the samples' own variances

    # Set `weights`, and return the rate. The best arm gets `beta`, or the best share if that is 0.
    # Arms that tie for the best split everything, at a rate of 0.
    cdef double solve(self, double beta, double precision) except -1 nogil
    cdef PairwiseGLR compare(self, Py_ssize_t best, Py_ssize_t rival) noexcept nogil
    cdef void fit(self, Py_ssize_t best) noexcept nogil
    cdef double refit(self, Py_ssize_t best, double beta, double precision) noexcept nogil
