from fastbandit_core.best_arm.sampler cimport Sampler
from fastbandit_core.finite.lazy_argmax cimport LazyArgmaxSampler


# Picks a leader and a challenger, and pulls the leader with chance beta. Both are given as places
# in the list of arms on offer. As it stands the challenger is the arm of least cost.
cdef class TopTwo(Sampler):
    cdef double beta  # 0 for adaptive
    cdef double[::1] leads, challenges  # scratch

    cdef build_top_two(self, bint scheduled)
    cdef double leader_share(self, Py_ssize_t leader, Py_ssize_t challenger) noexcept nogil

    # Score the listed arms. The least leads, or challenges arms[leader]; ties break at random.
    cdef void rank_leaders(self, const Py_ssize_t *arms, Py_ssize_t n, double *out) noexcept nogil
    cdef void rank_challengers(
        self, const Py_ssize_t *arms, Py_ssize_t n, Py_ssize_t leader, double *out
    ) noexcept nogil
    # A rule that draws instead of ranking overrides these, and gives their laws.
    cdef Py_ssize_t lead(self, const Py_ssize_t *arms, Py_ssize_t n) noexcept nogil
    cdef Py_ssize_t challenge(
        self, const Py_ssize_t *arms, Py_ssize_t n, Py_ssize_t leader
    ) noexcept nogil
    cdef int lead_chances(self, const Py_ssize_t *arms, Py_ssize_t n, double *out) except -1
    cdef int challenge_chances(
        self, const Py_ssize_t *arms, Py_ssize_t n, Py_ssize_t leader,
        const double *leads, double *out
    ) except -1
    # Add to `out` the pulls that come of one leader, or of all of them, which may spoil `leads`.
    cdef int add_leader(
        self, const Py_ssize_t *arms, Py_ssize_t n, Py_ssize_t leader,
        const double *leads, double *out
    ) except -1
    cdef int add_leaders(
        self, const Py_ssize_t *arms, Py_ssize_t n, double *leads, double *out
    ) except -1


# The leader is the best arm of one posterior draw.
cdef class T3C(TopTwo):
    cdef LazyArgmaxSampler screen           # None if the lowest mean is sought
    cdef Py_ssize_t[::1] places  # scratch
