# The position of the greatest or least of n >= 1 values. Every function breaks ties uniformly at
# random, and draws a random number only if there is a tie.

from libc.stdint cimport uint64_t

from fastbandit_core.numerics.kernels.table cimport kernels
from fastbandit_core.rng cimport Rng, below, uniform


cdef inline double find_extreme(const double *values, Py_ssize_t n, bint highest) noexcept nogil:
    """It keeps two running values, because each comparison must wait for the one before it."""
    cdef Py_ssize_t i
    cdef double even = values[0], odd = values[n - 1]
    for i in range(1, n - 1, 2):
        odd = max(odd, values[i]) if highest else min(odd, values[i])
        even = max(even, values[i + 1]) if highest else min(even, values[i + 1])
    return max(even, odd) if highest else min(even, odd)


cdef inline double maximum(const double *values, Py_ssize_t n) noexcept nogil:
    return find_extreme(values, n, True)


cdef inline bint reaches(double value, double extreme, bint highest) noexcept nogil:
    """An inequality takes fewer instructions than a test for equality, which must rule out NaN."""
    return value >= extreme if highest else value <= extreme


cdef inline Py_ssize_t break_tie(
    const double *values, double extreme, bint highest, Py_ssize_t ties, Rng *rng
) noexcept nogil:
    cdef Py_ssize_t i = -1, left = below(rng, ties)
    while left >= 0:
        i += 1
        left -= reaches(values[i], extreme, highest)
    return i


cdef inline Py_ssize_t locate(
    const double *values, Py_ssize_t n, double extreme, bint highest, Rng *rng
) noexcept nogil:
    """Return a position that holds the known maximum or minimum, or 0 if none does."""
    cdef Py_ssize_t i, position = 0, ties = 0
    for i in range(n):
        ties += reaches(values[i], extreme, highest)
        position += i * reaches(values[i], extreme, highest)
    return position if ties <= 1 else break_tie(values, extreme, highest, ties, rng)


cdef inline Py_ssize_t argmax(const double *values, Py_ssize_t n, Rng *rng) noexcept nogil:
    return locate(values, n, find_extreme(values, n, True), True, rng)


cdef inline Py_ssize_t argmin(const double *values, Py_ssize_t n, Rng *rng) noexcept nogil:
    return locate(values, n, find_extreme(values, n, False), False, rng)


cdef inline Py_ssize_t finite_argmax(const double *values, Py_ssize_t n, Rng *rng) noexcept nogil:
    """It is vectorised for long lists, and returns -1 if any value is not finite."""
    cdef Py_ssize_t ties = 0, first = kernels.find_top(values, n, &ties)
    if first < 0 or ties <= 1:
        return first
    return first + break_tie(values + first, values[first], True, ties, rng)


cdef inline void match_probabilities(
    const double *values, Py_ssize_t n, double value, double *out
) noexcept nogil:
    """Share probability 1 among the positions that hold `value`. `out` may be `values` itself."""
    cdef Py_ssize_t i, ties = 0
    for i in range(n):
        ties += values[i] == value
    for i in range(n):
        out[i] = 1.0 / ties if values[i] == value else 0


cdef inline void argmin_probabilities(
    const double *values, Py_ssize_t n, double *out
) noexcept nogil:
    match_probabilities(values, n, find_extreme(values, n, False), out)


cdef inline Py_ssize_t weighted_choice(
    const double *weights, Py_ssize_t n, double total, Rng *rng
) noexcept nogil:
    """A position drawn in proportion to its weight, or -1 if no weight is above 0."""
    cdef Py_ssize_t i, choice = -1
    cdef double left = total * (1 - uniform(rng))
    for i in range(n):
        if left > 0 and weights[i] > 0:
            choice, left = i, left - weights[i]
    return choice


cdef inline uint64_t tie_key(uint64_t salt, Py_ssize_t arm) noexcept nogil:
    """A fixed random rank for each arm, to break ties where no random stream may move."""
    cdef uint64_t word = salt + <uint64_t> arm * 0x9E3779B97F4A7C15ULL
    word = (word ^ (word >> 32)) * 0xD6E8FEB86659FD93ULL
    word = (word ^ (word >> 32)) * 0xD6E8FEB86659FD93ULL
    return word ^ (word >> 32)
