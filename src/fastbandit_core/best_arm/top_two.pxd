from fastbandit_core.best_arm.rule cimport SearchRule
from fastbandit_core.finite.lazy_argmax cimport LazyArgmaxSampler
from fastbandit_core.finite.probability_grid cimport ProbabilityGrid
from fastbandit_core.rng cimport Rng
from fastbandit_core.stopping.glr cimport ArmGLR


# A rule that picks a leader and a challenger, and pulls the leader with probability beta. Both are
# positions in the list of arms on offer. As it stands, the leader has the best sample mean, and the
# challenger has the least GLR against it.
cdef class TopTwo(SearchRule):
    cdef ArmGLR glr
    cdef double beta  # If this is 0, the leader's share of the pair's GLR takes its place.
    cdef double[::1] leads, challenges  # These are scratch space.

    cdef double leader_share(self, Py_ssize_t leader, Py_ssize_t challenger) noexcept nogil

    # These rank the listed arms. The lowest leads, or challenges arms[leader].
    cdef void rank_leaders(self, const Py_ssize_t *arms, Py_ssize_t n, double *out) noexcept nogil
    cdef void rank_challengers(
        self, const Py_ssize_t *arms, Py_ssize_t n, Py_ssize_t leader, double *out
    ) noexcept nogil
    # A rule that draws instead of ranking overrides these two, and gives their distributions.
    cdef Py_ssize_t lead(self, const Py_ssize_t *arms, Py_ssize_t n, Rng *rng) noexcept nogil
    cdef Py_ssize_t challenge(
        self, const Py_ssize_t *arms, Py_ssize_t n, Py_ssize_t leader, Rng *rng
    ) noexcept nogil
    cdef int lead_probabilities(self, const Py_ssize_t *arms, Py_ssize_t n, double *out) except -1
    cdef int challenge_probabilities(
        self, const Py_ssize_t *arms, Py_ssize_t n, Py_ssize_t leader, double *out
    ) except -1
    # These add to `out` the pulls that come of one leader, or of all, given their probabilities in
    # `leads`. The second may overwrite those.
    cdef int add_leader(
        self, const Py_ssize_t *arms, Py_ssize_t n, Py_ssize_t leader, double *out
    ) except -1
    cdef int add_leaders(self, const Py_ssize_t *arms, Py_ssize_t n, double *out) except -1


# The leader is the best arm of one posterior draw.
cdef class T3C(TopTwo):
    cdef LazyArgmaxSampler sampler  # This is None if the lowest mean is sought.
    cdef ProbabilityGrid grid
    cdef Py_ssize_t wanted          # `probability` has been asked for this position, or it is -1.
    cdef Py_ssize_t[::1] positions  # This is scratch space.
