cimport cython
from libc.math cimport fma


# One arm's rewards in a batch. Their sum is total + carry. Squares are of the gaps from the first,
# so that an offset does not swamp the spread.
cdef struct Tally:
    double count, total, carry, first, squares


@cython.final
cdef class Tallies:
    cdef Tally *of  # each arm

    # Each reward is first moved into the range from low to high.
    cdef void take(
        self, const Py_ssize_t *arms, const double *rewards, Py_ssize_t n, double low, double high
    ) noexcept nogil


cdef inline double spread_of(const Tally *tally) noexcept nogil:
    cdef double gaps = fma(-tally.count, tally.first, tally.total) + tally.carry
    return max(tally.squares - gaps * (gaps / tally.count), 0.0)
