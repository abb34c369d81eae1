cimport cython
from libc.stdint cimport int64_t

from fastbandit_core.base.state cimport Stateful


# Row-major float64 rows. They last as long as the object that was returned with them.
cdef struct Rows:
    const double *data
    Py_ssize_t n
    bint single, by_column  # float32, or column-major: only for a caller that takes `any_layout`


# Reads features as users have them. The first named columns that it reads fix the order of all
# later ones, so call it last among a call's checks.
@cython.final
cdef class Reader(Stateful):
    cdef Py_ssize_t dim
    cdef double largest        # size of a feature that it takes
    cdef int64_t[::1] digests  # of the columns' names; zeros until some are seen

    # `n` is the number of rows needed, or ANY, or SOME for at least one. A flat input is one row.
    # `peek` may leave the values unread: a caller that meets a NaN or an infinity in
    # its own pass over them calls `refuse`, with the value as given.
    cdef read(self, str name, value, Py_ssize_t n, Rows *rows)
    cdef peek(self, str name, value, Py_ssize_t n, Rows *rows, bint any_layout)
    cdef int refuse(self, str name, value) except -1
    cdef check_shape(self, str name, tuple shape, Py_ssize_t n)
    cdef convert(self, str name, value, Py_ssize_t n, Rows *rows, bint strict, bint any_layout)
    cdef in_order(self, str name, array, list names)
    # Where the other has each of this one's columns; None if in the same places.
    cdef list order_in(self, Reader other)
    cdef void learn_names(self, Reader other) noexcept  # unless it has some


# A checked scipy.sparse input: row i has entries starts[i] .. ends[i] - 1, in column order.
@cython.final
cdef class SparseRows:
    cdef Py_ssize_t n, longest, n_entries
    cdef Py_ssize_t[::1] starts, ends
    cdef const Py_ssize_t[::1] columns
    cdef const double[::1] values

    cdef void keep(self, const Py_ssize_t *rows, Py_ssize_t n) noexcept  # these, in rising order
    # Set the entry of each column that has any to its largest size.
    cdef void find_peaks(self, double *out) noexcept nogil


cdef enum:
    ANY = -1
    SOME = -2


cdef bint is_sparse(value) except -1
