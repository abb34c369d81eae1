cimport cython
from libc.stdint cimport int64_t

from fastbandit_core.stopping.glr cimport GLRStatistics
from fastbandit_core.linear_best_arm.design cimport Design
from fastbandit_core.models.posterior cimport Posterior
from fastbandit_core.rng cimport Rng


cdef enum:
    DRAWS = 10000  # behind a chance that has no closed form: a standard error of at most 0.005


# The standings under a least-squares fit. A copy of the leader is no rival: its cost is infinite.
@cython.final
cdef class LinearGLR(GLRStatistics):
    cdef Posterior posterior    # each arm's own count and mean, from which the fit is rebuilt
    cdef Design design
    cdef double sign, sigma, epsilon
    cdef double[::1] merits     # the fitted means times `sign`; padded
    cdef double[::1] distances  # the design's, from the leader; padded
    cdef double log_det         # ln(det V / det V0), with V0 from one pull of each arm
    cdef int64_t unseen         # how many arms have no reward
    cdef int64_t due            # the round of the next refit
    cdef int64_t salt           # breaks ties for the lead
    cdef Py_ssize_t backlog     # rewards since `update`
    cdef bint moved             # `distances` must be found afresh
    cdef double[::1] normals    # scratch

    # Follows the posterior's own `add`. Nothing may be read until `update` has been called.
    cdef void add(self, Py_ssize_t arm, double reward) noexcept nogil
    cdef bint update(self) noexcept nogil  # returns whether it refitted
    cdef double floor(self) noexcept nogil
    cdef void appraise(self) noexcept nogil
    # One posterior draw of all the merits; padded.
    cdef void draw(self, Rng *rng, double *out) noexcept nogil
    # Fill zeros with each listed arm's chance of leading them in such a draw. Where that is
    # tallied, the place `drawn` leads in one of the draws, unless it is -1.
    cdef int leads(
        self, const Py_ssize_t *arms, Py_ssize_t n, Py_ssize_t drawn, Rng *rng, double *out
    ) except -1

    cdef inline double margin(self, Py_ssize_t first, Py_ssize_t second) noexcept nogil:
        """How far `second` is from beating `first` by epsilon, in units of the noise."""
        return (self.merits[first] - self.merits[second] + self.epsilon) / self.sigma

    # The evidence against each arm's beating `first` by epsilon, given the distances from it.
    cdef void weigh(self, Py_ssize_t first, const double *distances, double *out) noexcept nogil
