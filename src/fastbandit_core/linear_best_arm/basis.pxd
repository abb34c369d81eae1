cimport cython


# A matrix stored by column, and its QR factorisation with both rows and columns pivoted, which
# keeps short rows accurate beside long ones.
@cython.final
cdef class Columns:
    cdef Py_ssize_t n, dim, stride
    cdef double[:, ::1] entries  # a padded row for each column
    cdef double[::1] pivots      # the sizes of R's diagonal, which fall
    cdef Py_ssize_t[::1] order   # which column each pivot was taken from
    cdef Py_ssize_t[::1] tops    # and which row

    @staticmethod
    cdef Columns of(matrix)
    # Leave in `entries` the direction of each reflection, with a squared length of 2, or 0.
    cdef int factorise(self) except -1
    cdef int expand(self) except -1  # then replace those by Q; for no more columns than rows
    cdef int reflect(self, Py_ssize_t j) except -1  # the columns after j, by its reflection
