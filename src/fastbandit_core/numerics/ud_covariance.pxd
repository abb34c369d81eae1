cimport cython

from fastbandit_core.rng cimport Rng
from fastbandit_core.base.state cimport Stateful


# A normal law whose covariance is held as U D U^T, with U unit upper triangular and D diagonal.
# It stays positive definite whatever the rounding, and every method costs O(dim^2).
# Vectors passed in or out are padded: see `padded`.
@cython.final
cdef class UDCovariance(Stateful):
    cdef Py_ssize_t dim, stride
    cdef double[:, ::1] columns  # row j is column j of U
    cdef double[::1] diagonal, mean
    cdef double[::1] gain        # of the last observation: the mean's move per unit of error
    cdef double[::1] work

    # Start again at mean zero and covariance `variance` times the identity.
    cdef void restart(self, double variance) noexcept nogil
    # Condition on y = x . weights + noise of the given variance; return the squared error of the
    # prediction over its variance. With `first` > 0, the entries before it must be zero in x and
    # independent of the rest.
    cdef double observe(
        self, const double *x, double y, double noise, Py_ssize_t first
    ) noexcept nogil
    cdef void deviate(self, Rng *rng, double *out) noexcept nogil  # a draw, less the mean
    cdef void deviate_many(self, Rng *rng, double *out) noexcept nogil  # LANES, one to a column
    # The dim x dim covariance of the weights, each times its scale.
    cdef void covariance(self, const double *scales, double *out) noexcept nogil
    # The variance of (row * gauge) . weights for each of n rows, which need no padding.
    cdef void variances(
        self, const double *rows, Py_ssize_t n, const double *gauge, double *out
    ) noexcept nogil


cdef inline Py_ssize_t padded(Py_ssize_t n) noexcept nogil:
    """The length of a vector of n entries with the zeros that the kernels need after them."""
    return (n + 7) & ~7


cdef inline Py_ssize_t row_stride(Py_ssize_t n) noexcept nogil:
    """An odd number of cache lines, so that a matrix's rows do not crowd into a few cache sets."""
    return padded(n) | 8
