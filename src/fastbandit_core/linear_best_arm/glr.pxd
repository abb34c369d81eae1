cimport cython
from libc.stdint cimport int64_t

from fastbandit_core.linear_best_arm.design cimport Design
from fastbandit_core.models.posterior cimport Posterior
from fastbandit_core.rng cimport Rng
from fastbandit_core.stopping.glr cimport GLRStatistics


# A probability with no closed form comes from this many draws, for a standard error under 0.005.
cdef enum:
    DRAWS = 10000


# The GLRs under a least-squares fit. A copy of the leader is no rival, so its GLR is infinite.
@cython.final
cdef class LinearGLR(GLRStatistics):
    cdef Posterior posterior    # The fit is rebuilt from its weights and means.
    cdef Design design
    cdef double sigma
    cdef double[::1] scores     # These are the fitted means times `sign`, padded.
    cdef double[::1] distances  # These are the design's distances from the leader, padded.
    cdef double log_det         # This is ln(det V / det V0), where V0 has one pull of each arm.
    cdef int64_t unseen         # This many arms have no reward.
    cdef int64_t due            # The next refit comes once there are this many rewards.
    cdef Py_ssize_t backlog     # This many rewards have come since `update`.
    cdef bint refitted          # This is true if the last `update` made a refit.
    cdef bint stale_distances
    cdef double[::1] normals    # This is scratch space.

    cdef double floor(self) noexcept nogil  # This is the prior's weight for `Design.refit`.
    cdef void draw(self, Rng *rng, double *out) noexcept nogil  # It draws all the scores, padded.
    # This fills zeros with each listed arm's probability of leading them in such a draw. If those
    # are Monte Carlo estimates, the position `drawn` leads in one of the draws, unless it is -1.
    cdef int lead_probabilities(
        self, const Py_ssize_t *arms, Py_ssize_t n, Py_ssize_t drawn, Rng *rng, double *out
    ) except -1
    # This writes the GLR against each arm's beating `first`, given the distances from that arm.
    cdef void compare_all(
        self, Py_ssize_t first, const double *distances, double *out
    ) noexcept nogil

    cdef inline double margin(self, Py_ssize_t first, Py_ssize_t second) noexcept nogil:
        """How far `second` is from beating `first` by epsilon, in units of the noise."""
        return (self.scores[first] - self.scores[second] + self.epsilon) / self.sigma
