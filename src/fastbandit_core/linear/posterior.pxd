from libc.stdint cimport int64_t

from fastbandit_core.base.state cimport Stateful
from fastbandit_core.linear.scales cimport FeatureScales, PooledStats
from fastbandit_core.rng cimport Rng


# A posterior over the weights of a linear reward. Rows come in the user's units, but the mean and
# the covariance are held for scaled features (see FeatureScales). Methods trust their input.
cdef class LinearPosterior(Stateful):
    cdef Py_ssize_t dim
    cdef double sigma           # This is 0 if the noise is learned.
    cdef double discount        # This is 1 if nothing is forgotten.
    cdef double low, high       # Rewards must lie in this range.
    cdef object prior_variance  # This is a number, a diagonal or a matrix, or None if learned.
    cdef object prior_mean      # None means zeros.
    cdef FeatureScales scales
    cdef PooledStats own
    cdef PooledStats *pooled    # This points to `own`, or to what a PerArm's arms share.
    cdef int64_t count          # This counts the rows, forgotten or not.
    cdef double[::1] mean, row  # Both are padded, and `row` is scratch space.
    cdef Py_ssize_t cost        # One row costs about this many multiplications.
    cdef double refit_cost      # This is 0 if it never refits.
    cdef Py_ssize_t n_normals   # A draw is linear in this many normals, or is not normal if 0.
    cdef bint root_is_upper     # True if `covariance_root` gives an upper triangle.
    cdef bint depends_on_order  # True if `add` is sensitive to the order, with no discount.
    cdef str not_additive       # This says why it cannot be merged, or is None.

    # A subclass overrides this first group. `begin` draws what is random before any data.
    cdef void begin(self, Rng *rng) noexcept nogil
    cdef void add(self, const double *x, double y, Rng *rng) noexcept nogil
    # Only `add` may come between `begin_batch` and `end_batch`. `prepare_batch` goes before them,
    # and is the only one of the three that runs Python code.
    cdef prepare_batch(self, Py_ssize_t n_rows)
    cdef void begin_batch(self, prepared) noexcept
    cdef void end_batch(self, Rng *rng) noexcept
    # This is true if a refit is likely within n more rows, of which (x, y) is one. If x is NULL,
    # they are other arms' rows.
    cdef bint will_refit(self, const double *x, double y, Py_ssize_t n) noexcept
    # These write padded draws less the mean, which are still to be multiplied by `draw_scale`.
    cdef void draw_centred(self, Rng *rng, double *out) noexcept nogil
    cdef void draw_centred_lanes(self, Rng *rng, double *out) noexcept nogil
    # This writes, over zeros, the matrix that takes a draw's normals or index to `draw_centred`.
    cdef void covariance_root(self, double *out, Py_ssize_t stride) noexcept
    # For one padded row, this is the standard deviation of x . `draw_centred`, or -1 if not normal.
    cdef double score_sd(self, const double *x) noexcept nogil
    cdef double draw_scale(self) noexcept nogil
    cdef double exploration_scale(self) noexcept nogil  # Choices use it in place of `draw_scale`.
    cdef double noise_variance(self) noexcept nogil
    cdef double default_prior_variance(self) noexcept nogil  # This is for one scaled weight.
    cdef covariance(self)
    cdef inverse_link(self, predictors)  # This turns an array of x . weights into mean rewards.
    # A PerArm calls these when the pooled rewards have changed scale, when another arm has had a
    # reward, and to sum the squares and degrees of freedom behind the pooled noise.
    cdef void rescale(self, Rng *rng) noexcept nogil
    cdef void discount_once(self, Rng *rng) noexcept nogil
    cdef void add_residuals(self, double *squares, double *dof) noexcept nogil

    # The rest work in the user's units. A feature that has always been zero takes its scale from
    # the n rows on offer, or has scale 1 if `rows` is NULL.
    cdef double inverse_scale(self, Py_ssize_t j, const double *rows, Py_ssize_t n) noexcept nogil
    cdef void mean_weights(self, double *out) noexcept nogil
    # These write padded draws: one, or LANES of them, one to a column.
    cdef void draw_weights(
        self, double scale, const double *rows, Py_ssize_t n, Rng *rng, double *out
    ) noexcept nogil
    cdef void draw_weights_lanes(
        self, double scale, const double *rows, Py_ssize_t n, Rng *rng, double *out
    ) noexcept nogil
    # This scores each row by a draw of its own.
    cdef void draw_each(
        self, double scale, const double *rows, Py_ssize_t n, Rng *rng, double *out
    ) noexcept nogil
    cdef void predict(self, const double *rows, Py_ssize_t n, double *out) noexcept nogil
    # Both of these take one padded row, and leave it scaled in `row`. The second also gives size 1
    # to a feature that has no scale yet.
    cdef double score_mean(self, const double *x) noexcept nogil
    cdef const double *scaled(self, const double *x) noexcept nogil
    # This takes a matrix from `covariance_root` to the user's units, and multiplies it by `scale`.
    cdef void unscale(
        self, double scale, const double *rows, Py_ssize_t n, double *root, Py_ssize_t stride
    ) noexcept
