cimport cython

from fastbandit_core.stopping.likelihood cimport SampleMoments
from fastbandit_core.stopping.glr cimport ArmGLR


# Arms whose rewards no contest can tell apart. A pair of arms meets with a chance that is the
# leader's rate times the challenger's mass; a group's rate and mass are its arms' together.
cdef struct Group:
    SampleMoments sample
    double merit
    Py_ssize_t arm   # any one of them
    Py_ssize_t size
    Py_ssize_t free  # how many groups, from the first, it meets at no cost when it leads
    double rate
    double mass
    double rivals    # how many arms share the challenge to one of its own
    bint mirror      # its sums count each of its arms as meeting itself
    double kept      # the sum, over its challengers, of their mass times the leader's share
    double ceded     # the sum, over its leaders, of their rate times the challenger's share
    double rest, term, total  # scratch, chiefly for `meet_freely`


# The law of a top-two choice when many arms may lead. `by_cost` and `by_odds` take the chance
# that each listed arm leads, and add to `out` the chance that it is pulled.
@cython.final
cdef class TopTwoProbabilities:
    cdef ArmGLR standings
    cdef double beta          # 0 for adaptive
    cdef Py_ssize_t n, n_groups
    cdef Py_ssize_t *members  # each listed arm's group
    cdef Group *groups        # any arms with no rewards, and then from the best mean down
    cdef SampleMoments *corners      # a tree over the groups: the cheapest rival each part might hold
    cdef Py_ssize_t *nearest  # the groups of least cost that `search` has found
    cdef Py_ssize_t n_nearest
    cdef double least

    # The challenger is an arm of least cost.
    cdef int by_cost(self, const double *leads, double *out) except -1
    # It is drawn in proportion to `leads`, and the arm at the place `top` is left out as a leader.
    # Only the entry at `wanted` need be right, unless that is -1.
    cdef int by_odds(
        self, const double *leads, Py_ssize_t top, Py_ssize_t wanted, double *out
    ) except -1

    cdef void meet(self, Group *leader, Group *rival) noexcept
    cdef void amend(self, Group *leader, Group *rival) noexcept
    cdef void meet_freely(self) noexcept
    cdef SampleMoments plant(self, Py_ssize_t node, Py_ssize_t first, Py_ssize_t last) noexcept
    cdef void search(
        self, const Group *leader, Py_ssize_t node, Py_ssize_t first, Py_ssize_t last
    ) noexcept


cdef TopTwoProbabilities gather(ArmGLR standings, double beta, const Py_ssize_t *arms, Py_ssize_t n)
