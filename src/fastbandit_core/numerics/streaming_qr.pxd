cimport cython
from libc.stdint cimport int64_t

from fastbandit_core.numerics.stack cimport Stack


# The upper triangle R of the QR factorisation of any number of rows (x, y). Its dim + 1 rows give
# the same least-squares fit as they do, under every prior. Unlike X^T X, it does not square the
# condition number.
@cython.final
cdef class StreamingQR(Stack):
    cdef Py_ssize_t dim
    cdef double[:, ::1] triangle  # Column `dim` is y.
    cdef double[:, ::1] pending   # Each column is a row that waits to enter the triangle.
    cdef int64_t *n_pending

    cdef void seek(self, Py_ssize_t member) noexcept nogil
    cdef void add(self, const double *x, double y, double weight) noexcept nogil
    # This writes at most dim + FOLDED_ROWS rows of dim + 1 with the same fit, and returns how many.
    cdef Py_ssize_t copy_to(self, double *out) noexcept
    # Call this before reading the triangle, and before any method below.
    cdef void flush(self) noexcept nogil
    cdef void discount(self, double weight) noexcept nogil  # Every row's weight is multiplied.
    # This makes each column whose pivot is under its tolerance depend on those before it.
    cdef void prune(self, const double *tolerances) noexcept nogil
    cdef Py_ssize_t rank(self) noexcept nogil
    cdef double residual(self) noexcept nogil  # This is the residual sum of squares.
