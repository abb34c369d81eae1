cimport cython

from fastbandit_core.base.features cimport SparseRows
from fastbandit_core.linear.particles cimport Particles
from fastbandit_core.linear.posterior cimport LinearPosterior
from fastbandit_core.rng cimport Rng


# A mean and particles, and nothing of size dim x dim. As in an ensemble Kalman filter, the gain is
# estimated from the particles. It moves only the weights of a row's nonzero features.
@cython.final
cdef class ParticlePosterior(LinearPosterior):
    cdef Particles particles  # A learned prior's standard deviation is their unit.
    cdef const double[::1] given_variances  # These are the prior's, unless it is learned.
    cdef double noise_estimate              # This is a running estimate of the noise variance.
    cdef double[::1] work

    # `work` holds particles.width + 4 numbers for each entry of the row.
    cdef void add_sparse(
        self, SparseRows rows, Py_ssize_t i, double y, Rng *rng, double *work
    ) noexcept nogil
    # Row i scores what this returns, plus `out` times an index. Call it on all the rows in order.
    cdef double project_sparse(self, SparseRows rows, Py_ssize_t i, double *out) noexcept nogil

    cdef void scale_row(
        self, const Py_ssize_t *columns, const double *values, Py_ssize_t n, double *out
    ) noexcept nogil
    cdef void refresh_scale(self, Py_ssize_t j) noexcept nogil
    cdef void observe(
        self, double *rows, double *mean, const double *x, Py_ssize_t n, double y, Rng *rng,
        double *work,
    ) noexcept nogil


cdef particle_factor(LinearPosterior posterior, Particles particles)  # It is in the user's units.
