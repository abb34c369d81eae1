cimport cython
from libc.stdint cimport int64_t

from fastbandit_core.base.state cimport Stateful


# Any number of rows (x, y), boiled down to at most dim + 1 that give the same least-squares fit
# under every prior: the triangle R of their QR factorisation. Unlike X^T X, it keeps all digits.
@cython.final
cdef class StreamingQR(Stateful):
    cdef Py_ssize_t dim
    cdef double[:, ::1] triangle  # y is column `dim`
    cdef double[:, ::1] block     # rows that wait to be folded in together, one to a column
    cdef int64_t waiting

    cdef void add(self, const double *x, double y, double weight) noexcept nogil
    # Write rows of dim + 1 with the same fit, at most dim + FOLDED_ROWS; return how many.
    cdef Py_ssize_t copy_to(self, double *out) noexcept
    cdef void flush(self) noexcept nogil  # before reading the triangle, or any call below
    cdef void fade(self, double weight) noexcept nogil
    # Count as dependent on those before it each column whose pivot is under its entry of `blur`.
    cdef void prune(self, const double *blur) noexcept nogil
    cdef Py_ssize_t rank(self) noexcept nogil
    cdef double residual(self) noexcept nogil  # the sum of squares that no weights explain
