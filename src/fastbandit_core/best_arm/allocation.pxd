cimport cython

from fastbandit_core.stopping.likelihood cimport PairwiseGLR, Likelihood, SampleMoments
from fastbandit_core.base.state cimport Stateful


# The sampling proportions under which the smallest pairwise GLR grows fastest.
@cython.final
cdef class Allocation(Stateful):
    cdef Likelihood likelihood
    cdef double sign, shift
    cdef double[::1] weights     # This is the last solution, from which the next one starts.
    cdef double[:, ::1] samples  # The caller writes each arm's SampleMoments here, weight aside.
    cdef bint gaussian           # True if the GLRs are Gaussian, with the samples' own variances.
    # The rest is scratch space. A ratio is an arm's weight over the best arm's, and `fit` models
    # the inverse of each rival's GLR as owns + others / ratios.
    cdef double[::1] ratios, owns, others, inverses, terms

    # Set `weights`, and return the GLR's growth per pull. The best arm gets the share `beta`, or
    # the optimal share if that is 0. Arms that tie for the best split everything, at a rate of 0.
    cdef double solve(self, double beta, double precision) except -1 nogil
    # Solve roughly for the likelihood's own sample moments, once every arm has a reward.
    cdef int solve_plug_in(self) except -1 nogil
    cdef PairwiseGLR compare(self, Py_ssize_t best, Py_ssize_t rival) noexcept nogil
    cdef void fit(self, Py_ssize_t best) noexcept nogil
    cdef double refit(self, Py_ssize_t best, double beta, double precision) noexcept nogil
