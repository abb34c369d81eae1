cimport cython
from libc.stdint cimport int64_t

from fastbandit_core.base.state cimport Stateful
from fastbandit_core.contextual.history cimport History
from fastbandit_core.contextual.neighbours cimport MAX_NEIGHBOURS, Neighbours
from fastbandit_core.contextual.tokens cimport Tokens
from fastbandit_core.numerics.ud_covariance cimport UDCovariance


cdef enum:
    NARROW, WIDE, N_KERNELS

cdef enum:
    TERMS_PER_KERNEL = 4
    N_TERMS = 8


cdef struct Correction:
    double terms[N_TERMS]
    double total   # This is the weighted sum of the terms.
    double rounds  # This is the arm's own rounds nearby, counted by the wide kernel.


# A correction to the regression's prediction, from the rewards of nearby rounds. It is a weighted
# sum of a few kernel averages. The weights are learned, so it fades where neighbours tell nothing.
@cython.final
cdef class Smoother(Stateful):
    cdef History history
    cdef UDCovariance mixture
    cdef double low, high  # These are the least and the greatest reward.
    cdef double mean_square_gradient
    # These hold what `read` found. A success is a reward, rescaled to [0, 1].
    cdef Neighbours near
    cdef double width  # This is the range of the neighbours' squared distances.
    cdef int64_t arms[MAX_NEIGHBOURS]
    cdef double successes[MAX_NEIGHBOURS]
    cdef double kernels[N_KERNELS][MAX_NEIGHBOURS]
    cdef double success_totals[N_KERNELS]

    cdef void read(self, Tokens context) noexcept
    # Arms are given by their serial numbers. The prediction is the regression's.
    cdef Correction correction(self, int64_t arm, double prediction) noexcept
    # This follows `read` and `history.reserve`. `noise` is the variance of the errors.
    cdef void update(
        self, Tokens context, int64_t arm, double prediction, double reward, double noise
    ) noexcept
