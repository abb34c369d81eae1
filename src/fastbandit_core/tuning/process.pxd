cimport cython

from fastbandit_core.numerics.ud_covariance cimport UDCovariance


# The prior covariance of scores at points of the unit cube: Matern 5/2, plus a constant that
# stands for the unknown mean. It holds a growing set of inducing points, and the inverse of their
# covariance matrix.
@cython.final
cdef class Process:
    cdef Py_ssize_t dim, size    # `size` counts the inducing points.
    cdef double signal, noise    # These are variances.
    cdef double total            # This is the variance at any one point, without the noise.
    cdef const unsigned char[::1] unordered  # Such a coordinate is only equal or unequal.
    cdef double[::1] rates       # Each coordinate has 5 / length_scale^2 here.
    cdef double[:, ::1] points   # The inducing points are its columns.
    cdef UDCovariance inverse
    cdef double[::1] row, work   # These are scratch space, as long as a row of the factor.

    # This adds coordinate j's part of the squared distance from each inducing point to `out`.
    cdef void add_squares(self, Py_ssize_t j, double x, Py_ssize_t n, double *out) noexcept
    # This writes a point's covariance with each inducing point, and leaves padding finite but not
    # zero. A slope, if wanted, times a coordinate's part of the squared distance is the derivative
    # in the log of that coordinate's length scale.
    cdef void covariances(self, const double *point, double *out, double *slopes) noexcept
    # This adds an inducing point with `extra` on the diagonal, unless its variance given the others
    # would be below `least`. `row` must hold its covariances.
    cdef bint add_point(self, const double *point, double extra, double least) noexcept


# This adds C x to `out` and returns x^T C x, where C is the factor's matrix over its first n
# entries. Each vector is as long as a row of the factor.
cdef double multiply(
    UDCovariance factor, Py_ssize_t n, const double *x, double *work, double *out
) noexcept
