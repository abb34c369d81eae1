"""Dropping the worst of some arms, as all halving algorithms do."""

from libc.stdint cimport int64_t

from fastbandit_core.numerics.argmax cimport tie_key


cdef struct Rank:
    double score
    uint64_t key
    int64_t arm


cdef void split(Rank *ranks, Py_ssize_t size, Py_ssize_t n) noexcept nogil:
    """Move the n worst to the front, by quickselect. The keys give it random pivots."""
    cdef Py_ssize_t i, front, first = 0, last = size - 1
    cdef Rank pivot, rank
    while first < n <= last:
        i = first + ranks[last].key % (last - first + 1)
        pivot, ranks[i], front = ranks[i], ranks[last], first
        for i in range(first, last):  # A branch here could not be predicted.
            rank, ranks[i] = ranks[i], ranks[front]
            ranks[front] = rank
            front += (
                (rank.score < pivot.score) | ((rank.score == pivot.score) & (rank.key < pivot.key))
            )
        ranks[last] = ranks[front]
        ranks[front] = pivot
        first, last = (front + 1, last) if front < n else (first, front - 1)


cdef void drop_worst(
    Subset alive, Py_ssize_t n, const double *means, double sign, uint64_t salt, void *scratch
) noexcept nogil:
    cdef Rank *ranks = <Rank *> scratch
    cdef Py_ssize_t i, arm
    for i in range(alive.size):
        arm = alive.order[i]
        ranks[i] = Rank(sign * means[arm], tie_key(salt, arm), arm)
    split(ranks, alive.size, n)
    for i in range(n):
        alive.put(ranks[i].arm, False)
