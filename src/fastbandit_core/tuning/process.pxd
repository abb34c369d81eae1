cimport cython

from fastbandit_core.numerics.ud_covariance cimport UDCovariance


# The prior covariance of scores at points of the unit cube: Matern 5/2, plus a constant that
# stands for the unknown mean. It holds a growing set of anchors, and the inverse of their
# covariance matrix.
@cython.final
cdef class Process:
    cdef Py_ssize_t dim, size     # size counts the anchors
    cdef double height, noise     # variances
    cdef double total             # the variance at any one point, noise aside
    cdef const unsigned char[::1] unordered  # such a coordinate is the same or not: one-hot
    cdef double[::1] rates        # 5 / length^2, for each coordinate
    cdef double[:, ::1] anchors   # one row for each coordinate
    cdef UDCovariance inverse
    cdef double[::1] row, work    # scratch, as long as a row of the factor

    # Each anchor's contribution from one coordinate to its squared distance, added to `out`.
    cdef void add_squares(self, Py_ssize_t j, double x, Py_ssize_t n, double *out) noexcept
    # The covariance of a point with each anchor. Padding is left finite, not zero. A slope, if
    # wanted, times a coordinate's square is the derivative in the log of that coordinate's length.
    cdef void covariances(self, const double *point, double *out, double *slopes) noexcept
    # Make the point an anchor with `extra` on the diagonal, unless its variance given the others
    # would be below `least`. `row` must hold its covariances.
    cdef bint anchor(self, const double *point, double extra, double least) noexcept


# Add C x to `out` and return x^T C x, where C is the factor's matrix over its first n entries.
# Each vector is as long as a row of the factor.
cdef double multiply(
    UDCovariance factor, Py_ssize_t n, const double *x, double *work, double *out
) noexcept
