cimport cython


# One arm's rewards in a batch. Summing from the first keeps whole numbers exact, and an offset
# from swamping the spread.
cdef struct Tally:
    double count, first, gaps, squares


@cython.final
cdef class Tallies:
    cdef Tally *of  # each arm

    # Each reward is first moved into the range from low to high.
    cdef void take(
        self, const Py_ssize_t *arms, const double *rewards, Py_ssize_t n, double low, double high
    ) noexcept nogil


cdef inline double total_of(const Tally *tally) noexcept nogil:
    return tally.count * tally.first + tally.gaps


cdef inline double spread_of(const Tally *tally) noexcept nogil:
    return max(tally.squares - tally.gaps * (tally.gaps / tally.count), 0.0)
