cimport cython

from fastbandit_core.base.state cimport Stateful
from fastbandit_core.numerics.streaming_qr cimport StreamingQR


# If one pull multiplies det V by more than this, a variance found by subtraction loses digits.
cdef enum:
    STEEP = 4


# What some pulls of each arm tell about the means, for noise of variance 1. V is the sum of x x^T
# over the pulls, and each arm has a whitened vector z, such that z_a . z_b = x_a^T V^-1 x_b. All of
# it is a cache. Vectors with an entry for each arm are padded to `width`.
@cython.final
cdef class Design(Stateful):
    cdef Py_ssize_t n_arms, dim, width
    cdef object geometry
    cdef const double[:, ::1] rows, root  # These are the geometry's.
    cdef double[:, ::1] whitened  # Column a is z_a, so that loops run along the arms.
    cdef double[::1] variances    # These are the variances of the arms' fitted means.
    cdef double[::1] covariances  # `add` leaves here each arm's earlier covariance with its arm.
    cdef double[::1] vector, factors  # These two and the QR factorisation are scratch space.
    cdef StreamingQR qr

    # This starts again from the given pulls, in O(K dim^2), with a prior of at least `floor` pulls.
    # Given each arm's mean reward, it fits `means` and returns ln det V. Otherwise both are NULL.
    cdef double refit(
        self, const double *pulls, double floor, const double *rewards, double *means
    ) noexcept nogil
    cdef void copy_from(self, Design other) noexcept nogil  # The other must have the same rows.
    # This adds one pull, in O(K dim), and returns the factor by which det V grows.
    cdef double add(self, Py_ssize_t arm) noexcept nogil
    # This writes the variance of each arm's difference from this one, which is exactly 0 for its
    # copies. For the arm -1, it writes the variance of each arm itself.
    cdef void distances(self, Py_ssize_t arm, double *out) noexcept nogil
    # This writes each arm's covariance with the difference of two, and overwrites `vector`.
    cdef void contrast(self, Py_ssize_t first, Py_ssize_t second, double *out) noexcept nogil
    # This adds z_a . vector to the entry of each arm a.
    cdef void add_projections(self, const double *vector, double *out) noexcept nogil
