from libc.stdint cimport int64_t

from fastbandit_core.base.state cimport Stateful
from fastbandit_core.finite.statistics cimport ArmStatistics
from fastbandit_core.rng cimport Rng
from fastbandit_core.stopping.likelihood cimport Likelihood, PairwiseGLR


# The leading arm, and for each rival the log generalised likelihood ratio (GLR) against the claim
# that it beats the leader by epsilon. The papers call that ratio the transportation cost, and its
# least value the Chernoff statistic.
cdef class GLRStatistics(Stateful):
    cdef ArmStatistics stats
    cdef Py_ssize_t n_arms
    cdef double sign         # This is 1 if the highest mean is sought, and -1 if the lowest is.
    cdef double epsilon
    cdef int64_t salt        # This random number breaks ties for the lead.
    cdef int64_t leader
    cdef int64_t nearest     # This is the rival with the least GLR.
    cdef double[::1] values  # These are the GLRs. The leader's is infinite.
    cdef double[::1] tree    # Node i is the lesser of nodes 2i and 2i + 1. The leaves are `values`.
    cdef int64_t[::1] ties   # This many arms under each node share its value.

    # Call `add` once a reward is in `stats`, or `all_changed` after any other change to them.
    # Nothing may be read until `update` has followed.
    cdef void add(self, Py_ssize_t arm, double reward) noexcept nogil
    cdef void all_changed(self) noexcept nogil
    cdef void update(self) noexcept nogil
    cdef bint is_ready(self) noexcept nogil  # This is true once every arm has enough rewards.
    # This returns the nearest rival if the second best arm is another, whose GLR is above `level`.
    # Otherwise it returns -1.
    cdef Py_ssize_t neglected_rival(self, double level) noexcept nogil

    # This finds `nearest` after one value has been written, or after many if `arm` is negative.
    cdef void update_tree(self, Py_ssize_t arm) noexcept nogil
    cdef Py_ssize_t random_nearest(self, Rng *rng) noexcept nogil  # It breaks ties at random.


# The GLRs of independent arms. The leader has the best sample mean.
cdef class ArmGLR(GLRStatistics):
    cdef Likelihood likelihood
    cdef double shift        # This is epsilon on the likelihood's scale.
    cdef double[::1] shares  # This share of each GLR comes from the leader's own rewards.
    cdef int64_t changed     # This is the arm that has changed since `update`, or NONE or MANY.

    # This is the GLR for `first` being the better arm, with that arm's share of it.
    cdef PairwiseGLR compare(self, Py_ssize_t first, Py_ssize_t second) noexcept nogil
    cdef double score(self, Py_ssize_t arm) noexcept nogil  # This is sign * mean, or -inf.
    cdef bint beats(self, Py_ssize_t first, Py_ssize_t second) noexcept nogil


cdef inline bint has_zero_glr(double score, double rival_score, double epsilon) noexcept nogil:
    """This tells from the scores alone, and so does not depend on how a GLR is rounded."""
    return not score - rival_score + epsilon > 0
