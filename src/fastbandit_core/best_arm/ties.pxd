# The least of some scores, with ties broken uniformly at random.

from libc.stdint cimport uint64_t

from fastbandit_core.rng cimport Rng, below


cdef inline double bottom_of(const double *scores, Py_ssize_t n) noexcept nogil:
    """In two chains, since each comparison waits for the last. Unlike min(), never a later NaN."""
    cdef Py_ssize_t i
    cdef double front = scores[0], back = front
    for i in range(1, n // 2 + 1):
        front = scores[i] if scores[i] < front else front
        back = scores[n - i] if scores[n - i] < back else back
    return back if back < front else front


cdef inline Py_ssize_t least(const double *scores, Py_ssize_t n, Rng *rng) noexcept nogil:
    cdef Py_ssize_t i, best = 0, ties = 0
    cdef double bottom = bottom_of(scores, n)
    for i in range(n - 1, -1, -1):
        best = i if scores[i] <= bottom else best
        ties += scores[i] <= bottom
    if ties > 1:
        ties = below(rng, ties)
        while ties > 0:
            best += 1
            ties -= scores[best] <= bottom
    return best


cdef inline void chances_least(const double *scores, Py_ssize_t n, double *out) noexcept nogil:
    """The law of `least`. `out` may be `scores` itself."""
    cdef Py_ssize_t i, ties = 0
    cdef double bottom = bottom_of(scores, n)
    for i in range(n):
        ties += scores[i] <= bottom
    for i in range(n):
        out[i] = 1.0 / ties if scores[i] <= bottom else 0


cdef inline uint64_t lot(uint64_t salt, Py_ssize_t arm) noexcept nogil:
    """A random rank for each arm, to break ties where no random stream may move."""
    cdef uint64_t word = salt + <uint64_t> arm * 0x9E3779B97F4A7C15ULL
    word = (word ^ (word >> 32)) * 0xD6E8FEB86659FD93ULL
    word = (word ^ (word >> 32)) * 0xD6E8FEB86659FD93ULL
    return word ^ (word >> 32)
