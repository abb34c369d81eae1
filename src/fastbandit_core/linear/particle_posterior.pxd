cimport cython
from libc.stdint cimport int64_t

from fastbandit_core.base.features cimport SparseRows
from fastbandit_core.linear.particles cimport Particles
from fastbandit_core.linear.posterior cimport LinearPosterior, SparseRow
from fastbandit_core.rng cimport Rng


cdef struct Running:
    double noise_estimate      # This is a running estimate of the noise variance.
    double precision           # This sums 1 / noise variance over the rows, in the particles' unit.
    int64_t n_rows, n_entries  # These count the nonzero rows, and their nonzero entries.
    int64_t n_centred          # This many features are centred.
    int64_t intercept          # If any are, this feature was 1 in every row until then.


# A mean and particles, and nothing of size dim x dim. As in an ensemble Kalman filter, the gain is
# estimated from the particles. It moves only the weights of a row's nonzero features.
@cython.final
cdef class ParticlePosterior(LinearPosterior):
    cdef Particles particles  # A learned prior's standard deviation is their unit.
    cdef const double[::1] given_variances  # These are the prior's, unless it is learned.
    cdef Running *running
    # If the prior is learned, these give the root mean square of each feature's nonzero values.
    cdef double[::1] sum_squares, n_nonzero
    cdef double[::1] sums  # These are kept only for features that have never been zero.
    # Each centred feature has a row here, with its column and its centre. An update sees it less
    # the centre times the intercept's feature. Between updates, the weights are for the raw values.
    cdef double[:, ::1] centred
    cdef double top_square  # This is the largest squared mean reward of an arm.
    # These are scratch space. The last two hold a sparse row, which may be as long as they are.
    cdef double[::1] work, values
    cdef Py_ssize_t[::1] columns

    # This sets particles.move = A^T x, and returns x . mean.
    cdef double project_row(self, SparseRow x) noexcept nogil
    # Row i scores what this returns, plus `out` times an index. Call it on all the rows in order.
    cdef double project_sparse(self, SparseRows rows, Py_ssize_t i, double *out) noexcept nogil

    cdef void scale_row(
        self, const Py_ssize_t *columns, const double *values, Py_ssize_t n, double *out
    ) noexcept nogil
    cdef void reopen(self, Rng *rng) noexcept nogil
    cdef void refresh_scale(self, Py_ssize_t j) noexcept nogil
    cdef void observe(
        self, double *rows, double *mean, const double *x, Py_ssize_t n, double y, Rng *rng,
        double *work,
    ) noexcept nogil


cdef particle_factor(LinearPosterior posterior, Particles particles)  # It is in the user's units.
