cimport cython
from libc.math cimport fma
from libc.stdint cimport uint64_t
from libc.string cimport memcpy

from fastbandit_core.models.posterior cimport Posterior, add_totals, rounding_error


# One arm's rewards in a batch. Their sum is total + carry. Squares are of the gaps from the first,
# so that an offset does not swamp the spread.
cdef struct Tally:
    double total, carry, squares
    uint64_t count
    uint64_t first  # its bits, which can be set without a branch


cdef inline double first_of(const Tally *tally) noexcept nogil:
    cdef double first
    memcpy(&first, &tally.first, 8)
    return first


@cython.final
cdef class Tallies:
    cdef Py_ssize_t n_arms
    cdef Tally *of        # each arm; or, where every reward is 0 or 1, NULL and:
    cdef uint64_t *flips  # each arm's count in the low half, and its total in the high

    # Replace the tallies by those of these rows.
    cdef void take(self, const Py_ssize_t *arms, const double *rewards, Py_ssize_t n) noexcept nogil

    cdef inline Py_ssize_t count(self, Py_ssize_t arm) noexcept nogil:
        return self.flips[arm] & 0xFFFFFFFFU if self.of == NULL else self.of[arm].count

    cdef inline double heads(self, Py_ssize_t arm) noexcept nogil:
        return <Py_ssize_t> (self.flips[arm] >> 32)

    cdef inline void hand_to(self, Posterior posterior, Py_ssize_t arm) noexcept nogil:
        cdef double count = self.count(arm), total, spread, gaps
        if self.of == NULL:
            total = self.heads(arm)
            spread = total * (count - total) / count
        else:
            gaps = fma(-count, first_of(&self.of[arm]), self.of[arm].total) + self.of[arm].carry
            spread = max(self.of[arm].squares - gaps * (gaps / count), 0.0)
            total = self.of[arm].total + self.of[arm].carry
            posterior.compensation[arm] += rounding_error(self.of[arm].total, self.of[arm].carry)
        add_totals(posterior, arm, count, total, spread)


cdef bint are_coins(const double *rewards, Py_ssize_t n) noexcept nogil  # each is 0 or 1
cdef bint are_within(const double *rewards, Py_ssize_t n, double low, double high) noexcept nogil
