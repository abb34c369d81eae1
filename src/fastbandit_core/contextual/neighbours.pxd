cimport cython

from fastbandit_core.contextual.history cimport MAX_COLUMNS, MAX_ROWS, History
from fastbandit_core.contextual.tokens cimport Tokens


cdef enum:
    MAX_NEIGHBOURS = 64


# The rounds of a history that are nearest to a context in its numbers. The distance is Euclidean in
# the standard scores, with a learned weight for each.
@cython.final
cdef class Neighbours:
    cdef Py_ssize_t n  # This is 0 if the context has no number with a scale.
    cdef Py_ssize_t rows[MAX_NEIGHBOURS]
    cdef double distances[MAX_NEIGHBOURS]  # These are squared, less the context's own norm.
    # These describe the context's numbers.
    cdef Py_ssize_t n_numbers
    cdef Py_ssize_t columns[MAX_COLUMNS]
    cdef double scores[MAX_COLUMNS]
    # These are scratch space.
    cdef double coefficients[MAX_COLUMNS]
    cdef double all_distances[MAX_ROWS]

    cdef void search(self, History history, Tokens context) noexcept
