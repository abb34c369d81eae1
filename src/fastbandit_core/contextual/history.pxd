cimport cython
from libc.stdint cimport int64_t, uint64_t

from fastbandit_core.base.state cimport Stateful
from fastbandit_core.contextual.tokens cimport Tokens


cdef enum:
    MAX_ROWS = 4096
    MAX_COLUMNS = 1024
    MAX_RELEVANCE = 5


# The latest rounds whose contexts had numbers, in a ring, with a column for each number. The
# columns' centres and scales are read from it, so they follow the contexts as those drift.
@cython.final
cdef class History(Stateful):
    cdef int64_t n_added
    cdef Py_ssize_t n_rows, n_columns
    cdef dict state  # These are the arrays that grow, by name. They have room to spare.
    # These have an entry for each row.
    cdef int64_t[::1] arms  # An arm is known by its serial number.
    cdef double[::1] rewards
    cdef double[::1] norms  # This is the weighted sum of the squares of its standard scores.
    # These have an entry for each column.
    cdef uint64_t[::1] names
    cdef int64_t[::1] counts, last_added  # `last_added` is `n_added` after its latest value.
    cdef double[::1] centres, scales      # The scale is 0 while all the values are equal.
    cdef double[::1] weights              # A column has this weight in the distance between rows.
    cdef double[::1] relevance            # The log of the weight moves here at each rescaling.
    cdef double[:, ::1] values            # Each column is a row of this. A missing value is NaN.
    cdef float[:, ::1] standardised       # Here a missing value is 0.
    cdef Py_ssize_t[::1] by_name          # These are the columns in the order of their names.

    cdef resize(self, Py_ssize_t n_columns, Py_ssize_t n_rows)
    cdef Py_ssize_t find(self, uint64_t name) noexcept  # This returns a column, or -1.
    cdef int reserve(self, Tokens context) except -1    # Call this before `add`.
    cdef void add(self, Tokens context, int64_t arm, double reward) noexcept

    cdef inline double standardise(self, Py_ssize_t column, double value) noexcept:
        return standard_score(value, self.centres[column], self.scales[column])


cdef inline double on_grid(double value) noexcept:
    """Scores and weights are multiples of 1/256, so that the sums in a distance are exact."""
    return <int> (256 * value + (0.5 if value > 0 else -0.5)) / 256.0


cdef inline double standard_score(double value, double centre, double scale) noexcept:
    """Beyond 3 the score is squeezed, so that it stays within 6 and a wild value does no harm."""
    if scale == 0 or value != value:
        return 0
    cdef double z = (value - centre) / scale
    return z if -3 <= z <= 3 else (6 if z > 0 else -6) - 9 / z
