cimport cython

from fastbandit_core.stopping.likelihood cimport SampleMoments
from fastbandit_core.stopping.glr cimport ArmGLR


# A set of arms with the same sample moments. A pair of arms is the top two with probability equal
# to the leader's rate times the challenger's mass. A group's rate and mass are sums over its arms.
cdef struct Group:
    SampleMoments sample
    double score
    Py_ssize_t arm         # This is any one of its arms.
    Py_ssize_t size
    Py_ssize_t n_zero      # When it leads, its GLR is 0 against the first n_zero groups.
    double rate
    double mass
    double n_challengers   # This many arms tie to challenge one of its own.
    bint includes_self     # True if its sums count each of its arms as challenging itself.
    double as_leader       # This sums each challenger's mass times the leader's share.
    double as_challenger   # This sums each leader's rate times the challenger's share.
    double rest, term, total  # These are scratch space, chiefly for `add_zero_glr_pairs`.


# The distribution of a top-two choice when many arms may lead. `add_t3c` and `add_ttts` take the
# probability that each listed arm leads, and add to `out` the probability that it is pulled.
@cython.final
cdef class TopTwoProbabilities:
    cdef ArmGLR statistics
    cdef double beta           # This is 0 if the leader's share is adaptive.
    cdef Py_ssize_t n, n_groups
    cdef list memory           # This owns the arrays below.
    cdef Py_ssize_t *members   # This is the group of each listed arm.
    cdef Group *groups         # Arms with no rewards come first, and then the best means.
    # In this tree over the groups, a node has the best mean, the least weight and the greatest
    # variance beneath it, which bound the GLR of any rival there.
    cdef SampleMoments *bounds
    cdef Py_ssize_t *nearest   # These are the groups of least GLR that `search` has found.
    cdef Py_ssize_t n_nearest
    cdef double least_glr

    # The challenger is an arm of least GLR, as in T3C.
    cdef int add_t3c(self, const double *leads, double *out) except -1
    # The challenger is drawn in proportion to `leads`, as in TTTS. The arm at the position `top` is
    # left out as a leader. Only the entry at `wanted` need be right, unless that is -1.
    cdef int add_ttts(
        self, const double *leads, Py_ssize_t top, Py_ssize_t wanted, double *out
    ) except -1

    cdef void *allocate(self, Py_ssize_t size) except NULL
    cdef void add_pair(self, Group *leader, Group *rival) noexcept
    cdef void correct_pair(self, Group *leader, Group *rival) noexcept
    cdef void add_zero_glr_pairs(self) noexcept
    cdef SampleMoments build_bounds(
        self, Py_ssize_t node, Py_ssize_t first, Py_ssize_t last
    ) noexcept
    cdef void search(
        self, const Group *leader, Py_ssize_t node, Py_ssize_t first, Py_ssize_t last
    ) noexcept


cdef TopTwoProbabilities group_arms(
    ArmGLR statistics, double beta, const Py_ssize_t *arms, Py_ssize_t n
)
