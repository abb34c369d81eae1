from libc.stdint cimport int32_t

from fastbandit_core.base.state cimport Stateful
from fastbandit_core.finite.rule cimport SamplingRule
from fastbandit_core.models.posterior cimport Posterior


# An arm's index, such as an upper confidence bound. It depends on the arm's own statistics and on
# a level that all arms share, such as ln t, and must not fall as the level rises. As it stands,
# this class is the arm's mean.
cdef class Index(Stateful):
    cdef Posterior posterior
    # This is true if multiplying an arm's weight and the level by one factor leaves the index the
    # same. A discount is then just a faster rise in the level.
    cdef bint homogeneous
    cdef double ceiling        # No index is higher than this.
    cdef Py_ssize_t scan_size  # Up to this many arms, `values` is quicker than the tournament.

    cdef double level_after(self, double rounds) noexcept nogil
    cdef double value(self, Py_ssize_t arm, double level) noexcept nogil
    # This writes the listed arms' indices, with the largest double in place of infinity.
    cdef void values(
        self, const Py_ssize_t *arms, Py_ssize_t n, double level, double *out
    ) noexcept nogil
    # This is the highest level at which the arm's index is at most `value`.
    cdef double inverse(self, Py_ssize_t arm, double value) noexcept nogil
    # The loser stays behind up to this level. It is 0 if no more is known than `inverse` tells.
    cdef double trails_until(self, Py_ssize_t loser, Py_ssize_t winner) noexcept nogil
    # This is true if the two arms' indices agree at every level.
    cdef bint alike(self, Py_ssize_t first, Py_ssize_t second) noexcept nogil
    cdef void arm_changed(self, Py_ssize_t arm) noexcept nogil


# One match of the tournament, or one arm if it is a leaf.
cdef struct Node:
    double value    # This was the winner's index when last worked out. It can only have risen.
    double expiry   # The result stands up to this level.
    int32_t winner
    int32_t ties    # This many arms below the node share the winning index.


# The rule that chooses the arm with the highest index.
cdef class IndexRule(SamplingRule):
    cdef Index index
    cdef double level
    cdef bint scans          # If true, every choice works out every index, with no tournament.
    cdef Node *nodes         # Node i is the match between 2i and 2i + 1. Arm a is node K + a.
    cdef double[::1] values  # These hold each arm's last index, and the level that it was for.
    cdef double[::1] levels

    cdef void replay(self, Py_ssize_t node) noexcept nogil
    cdef double rematch(self, Node *match, Node *first, Node *second) noexcept nogil
    cdef double current(self, Py_ssize_t arm) noexcept nogil
