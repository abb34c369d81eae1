cimport cython

from fastbandit_core.numerics.streaming_qr cimport StreamingQR
from fastbandit_core.base.state cimport Stateful


cdef enum:
    STEEP = 4  # after a pull that grows det V by more, a variance found by subtraction loses digits


# What some pulls of each arm tell about the means, for noise of variance 1. With V the sum of
# x x^T over the pulls, it holds for each arm a vector z such that z_a . z_b = x_a^T V^-1 x_b.
# Vectors with an entry for each arm are padded to `width`.
@cython.final
cdef class Design(Stateful):
    cdef Py_ssize_t n_arms, dim, width
    cdef const double[:, ::1] rows, root  # see Geometry
    cdef double[:, ::1] whitened  # z_a is column a, so that loops run along the arms
    cdef double[::1] variances    # of each arm's fitted mean
    cdef double[::1] shared       # scratch: each arm's covariance with the last added, before it
    cdef double[::1] vector, factors  # scratch, of `dim`
    cdef StreamingQR evidence        # scratch

    # Start again from the given pulls, in O(K dim^2), with a prior of at least `floor` pulls.
    # Given each arm's mean reward, fit `means` and return ln det V; else both are NULL.
    cdef double refit(
        self, const double *pulls, double floor, const double *rewards, double *means
    ) noexcept nogil
    cdef void follow(self, Design other) noexcept nogil  # take the pulls of one on the same rows
    # Add one pull, in O(K dim). Return the factor by which det V grows.
    cdef double add(self, Py_ssize_t arm) noexcept nogil
    # The variance of each arm's difference from this one: exactly 0 for its copies. With
    # an arm of -1, the variance of each arm itself.
    cdef void distances(self, Py_ssize_t arm, double *out) noexcept nogil
    # Each arm's covariance with the difference of two. Leaves z_first - z_second in `vector`.
    cdef void contrast(self, Py_ssize_t first, Py_ssize_t second, double *out) noexcept nogil
    # Add z_a . vector to each entry.
    cdef void spread(self, const double *vector, double *out) noexcept nogil
