cimport cython

from fastbandit_core.base.features cimport SparseRows
from fastbandit_core.linear.particles cimport Particles
from fastbandit_core.linear.posterior cimport LinearPosterior
from fastbandit_core.rng cimport Rng


# A mean and particles, and nothing of size dim x dim. The gain is estimated from the particles
# themselves, and moves only the weights of a row's nonzero features.
@cython.final
cdef class ParticlePosterior(LinearPosterior):
    cdef Particles particles     # in units of the learned prior's standard deviation, if any
    cdef const double[::1] given  # the prior's variances, unless they are learned
    cdef double misfit           # a running estimate of the noise variance
    cdef double[::1] work

    cdef void add_sparse(
        self, SparseRows rows, Py_ssize_t i, double y, Rng *rng, double *work
    ) noexcept nogil  # `work` holds particles.width + 4 numbers for each entry
    # Row i scores what this returns, plus `out` times an index. Call it on all the rows in order.
    cdef double load_sparse(self, SparseRows rows, Py_ssize_t i, double *out) noexcept nogil

    cdef void gauge_row(
        self, const Py_ssize_t *columns, const double *values, Py_ssize_t n, double *out
    ) noexcept nogil
    cdef void regauge(self, Py_ssize_t j) noexcept nogil
    cdef void observe(
        self, double *rows, double *mean, const double *x, Py_ssize_t n, double y, Rng *rng,
        double *work,
    ) noexcept nogil


# A new copy of A, in the user's units.
cdef particles_of(LinearPosterior posterior, Particles particles)
