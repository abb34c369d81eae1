cimport cython

from fastbandit_core.base.saved_data cimport SavedData
from fastbandit_core.numerics.stack cimport Stack
from fastbandit_core.rng cimport Rng


# A normal distribution over weights. Its covariance is held as U D U^T, with U unit upper
# triangular and D diagonal, so it stays positive definite whatever the rounding. Vectors that go
# in or out are padded: see `padded`.
@cython.final
cdef class UDCovariance(Stack):
    cdef Py_ssize_t dim, stride
    cdef double[:, ::1] columns  # Row j is column j of U.
    cdef double[::1] diagonal, mean
    cdef double[::1] gain        # This is the Kalman gain of the last observation.
    cdef double[::1] work

    cdef void seek(self, Py_ssize_t member) noexcept nogil
    # This starts again at mean zero and covariance `variance` times the identity.
    cdef void restart(self, double variance) noexcept nogil
    # This conditions on y = x . weights + noise of the given variance, in O(dim^2). It returns the
    # squared prediction error over its variance. The entries before `first` must be zero in x, and
    # their weights independent of the rest.
    cdef double observe(
        self, const double *x, double y, double noise, Py_ssize_t first
    ) noexcept nogil
    # These write draws less the mean: one, or LANES of them, one to a column.
    cdef void draw_centred(self, Rng *rng, double *out) noexcept nogil
    cdef void draw_centred_lanes(self, Rng *rng, double *out) noexcept nogil
    # This writes the dim x dim covariance of the weights, each multiplied by its scale.
    cdef void covariance(self, const double *scales, double *out) noexcept nogil
    # This writes the variance of (row * inverse_scales) . weights for each of n unpadded rows.
    cdef void variances(
        self, const double *rows, Py_ssize_t n, const double *inverse_scales, double *out
    ) noexcept nogil


# These save and load the entries (i, j) with i + offset <= j < n, row by row, of a matrix or of
# each in a stack.
cdef export_triangle(SavedData saved, str name, matrix, Py_ssize_t n, Py_ssize_t offset)
cdef import_triangle(SavedData saved, str name, matrix, Py_ssize_t n, Py_ssize_t offset)


cdef inline Py_ssize_t padded(Py_ssize_t n) noexcept nogil:
    """Return the length of n entries with the zeros that the kernels need after them."""
    return (n + 7) & ~7


cdef inline Py_ssize_t row_stride(Py_ssize_t n) noexcept nogil:
    """Return an odd number of cache lines, so that rows do not crowd into a few cache sets."""
    return padded(n) | 8
