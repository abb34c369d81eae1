from libc.stdint cimport int32_t

from fastbandit_core.finite.agent cimport FiniteAgent


# One match of the tournament, or one arm if it is a leaf.
cdef struct Node:
    double value    # the winner's index when last worked out, which it can only have passed since
    double expiry   # the result stands up to this level
    int32_t winner
    int32_t ties    # how many arms below share the winning index


# A rule that chooses the arm with the highest index. An arm's index depends on its own statistics
# and on a shared level, such as ln t, and must not fall as the level rises.
cdef class IndexPolicy(FiniteAgent):
    cdef double level
    # An index stays the same when the arm's weight and the level are multiplied alike. A discount
    # is then just a faster rise in the level.
    cdef bint homogeneous
    cdef double ceiling      # no index passes this
    cdef bint scans          # every index changes each round, so the tournament is not used
    cdef Node *nodes         # node i is the match between 2i and 2i + 1; arm a is node K + a
    cdef double[::1] values  # each arm's last index, and the level that it was worked out at
    cdef double[::1] levels
    cdef double[::1] scratch

    cdef build_tournament(self)  # from `build`, last
    cdef void settle(self, Py_ssize_t node) noexcept nogil
    cdef double rematch(self, Node *match, Node *first, Node *second) noexcept nogil
    cdef double current(self, Py_ssize_t arm) noexcept nogil

    # The level once `rounds` rewards are held. By default ln(rounds).
    cdef double level_after(self, double rounds) noexcept nogil
    cdef double index(self, Py_ssize_t arm, double level) noexcept nogil
    # Those of the arms listed, now, made finite. If n is all of them, the list is not read.
    cdef void indices(self, const Py_ssize_t *arms, Py_ssize_t n, double *out) noexcept nogil
    # The inverse: the highest level at which the arm's index is at most `value`.
    cdef double reaches(self, Py_ssize_t arm, double value) noexcept nogil
    # A level up to which an arm that is behind stays so, if more is known than `reaches` tells.
    cdef double trails_until(self, Py_ssize_t loser, Py_ssize_t winner) noexcept nogil
    # Whether two arms' indices agree at every level. By default, if their pulls and means do.
    cdef bint alike(self, Py_ssize_t a, Py_ssize_t b) noexcept nogil
