cimport cython
from libc.stdint cimport int64_t

from fastbandit_core.base.state cimport Stateful


# Rows of features, which last as long as the object that was returned with them. They are row-major
# float64, unless the caller takes `any_layout`.
cdef struct Rows:
    const double *data
    Py_ssize_t n
    bint single, by_column  # These are true for float32, and for column-major order.


# A call may ask for an exact number of rows, for any number, or for at least one.
cdef enum:
    ANY = -1
    SOME = -2


# This reads features as users have them. The first named columns that it reads fix the order of all
# later ones, so call it last among a call's checks.
@cython.final
cdef class FeatureReader(Stateful):
    cdef Py_ssize_t dim
    cdef double largest        # A feature may be at most this large in size.
    cdef int64_t[::1] digests  # These hash the columns' names, and are zero until some are seen.

    # A flat input is one row. `peek_rows` may leave the values unchecked. A caller that then meets
    # a NaN or an infinity calls `refuse`, with the value as it was given.
    cdef read_rows(self, str name, value, Py_ssize_t n, Rows *rows)
    cdef peek_rows(self, str name, value, Py_ssize_t n, Rows *rows, bint any_layout)
    cpdef int refuse(self, str name, value) except -1
    cdef check_shape(self, str name, tuple shape, Py_ssize_t n)
    cdef convert(self, str name, value, Py_ssize_t n, Rows *rows, bint strict, bint any_layout)
    cdef in_order(self, str name, array, list names)
    # This returns where the other has each of this one's columns, or None if they are in order.
    cdef list order_in(self, FeatureReader other)
    cdef void adopt_names(self, FeatureReader other) noexcept  # It keeps any that it has.


# A checked scipy.sparse input. Row i has entries starts[i] to ends[i] - 1, in column order.
@cython.final
cdef class SparseRows:
    cdef Py_ssize_t n, longest, n_entries
    cdef Py_ssize_t[::1] starts, ends
    cdef const Py_ssize_t[::1] columns
    cdef const double[::1] values

    # This drops all but the given rows, which must be in rising order.
    cdef void keep(self, const Py_ssize_t *rows, Py_ssize_t n) noexcept
    # For each column that has entries, this writes the largest of their sizes.
    cdef void find_peaks(self, double *out) noexcept nogil


cdef bint is_sparse(value) except -1
