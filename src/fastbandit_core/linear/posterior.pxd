from libc.stdint cimport int64_t

from fastbandit_core.base.features cimport SparseRows
from fastbandit_core.linear.hierarchy cimport Tally
from fastbandit_core.numerics.stack cimport Stack
from fastbandit_core.rng cimport Rng


# The nonzero entries of one row, in the order of their columns.
cdef struct SparseRow:
    const Py_ssize_t *columns
    const double *values
    Py_ssize_t n


cdef struct ArmState:
    Tally tally
    int64_t n_unseen  # This many features have no scale yet.
    double bound      # `score_sd` is at most this times `context_size`. It is 0 if it is not known.


# A posterior over the weights of a linear reward or, if the settings have "n_arms", a stack of them
# with one for each arm. Fields and methods are about the arm that `seek` last chose, unless they
# say otherwise. Rows come in the user's units, but the mean and the covariance are held for
# features that are multiplied by `inverse`. Methods trust their input.
cdef class LinearPosterior(Stack):
    cdef Py_ssize_t dim
    cdef double sigma           # This is 0 if the noise is learned.
    cdef double discount        # This is 1 if nothing is forgotten.
    cdef double low, high       # Rewards must lie in this range.
    cdef object prior_variance  # This is a number, a diagonal or a matrix, or None if learned.
    cdef object prior_mean      # None means zeros.
    cdef bint learns_prior
    cdef bint is_lone           # True unless it is a PerArm's.
    cdef ArmState *own
    cdef Tally *pooled          # These are the rewards of all the arms.
    cdef void *guard            # During a long change, refits ask this InterruptGuard about Ctrl-C.
    # These are padded. `inverse` is 0 for a feature that has always been zero, and is 1 throughout
    # if the prior is given. `row` is scratch space, and so is `zeros`, which must be left so.
    cdef double[::1] mean, inverse, row, zeros
    cdef Py_ssize_t cost        # One row costs about this many multiplications.
    cdef double refit_cost      # This is for one arm, and is 0 if it never refits.
    cdef Py_ssize_t n_normals   # A draw is linear in this many normals, or is not normal if 0.
    cdef bint keeps_sparse      # True if a sparse row costs only as much as its nonzero entries.
    cdef bint root_is_upper     # True if `covariance_root` gives an upper triangle.
    cdef bint depends_on_order  # True if `add` is sensitive to the order, with no discount.
    cdef str not_additive       # This says why it cannot be merged, or is None.

    # A subclass overrides this first group. `begin` draws what is random before any data.
    cdef void seek(self, Py_ssize_t arm) noexcept nogil
    cdef void begin(self, Rng *rng) noexcept nogil
    cdef void add(self, const double *x, double y, Rng *rng) noexcept nogil
    cdef void add_sparse(self, SparseRow x, double y, Rng *rng) noexcept nogil
    # These are about all the arms. Only `seek` and the two above may come between `begin_batch` and
    # `end_batch`. `prepare_batch` goes before them, and is the only one that runs Python code. It
    # returns None if the rows will be taken one by one.
    cdef prepare_batch(self, Py_ssize_t n_rows)
    cdef void begin_batch(self, prepared) noexcept
    cdef void end_batch(self, Rng *rng) noexcept
    # This is true if a refit is likely within n more rows, of which (x, y) is one. x may be NULL.
    cdef bint will_refit(self, const double *x, double y, Py_ssize_t n) noexcept
    # Call this once the arms have been copied from others. Those whose source is -1 are new.
    cdef void settle_arms(self, const Py_ssize_t[::1] sources, Rng *rng) noexcept
    cdef void prepare_choice(self) noexcept nogil  # Call this before scoring any arm.
    cdef double context_size(self, const double *x) noexcept nogil  # See ArmState.bound.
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
    cdef covariance(self)
    cdef inverse_link(self, predictors)  # This turns an array of x . weights into mean rewards.

    cdef void count_reward(self, double y) noexcept nogil  # This discounts no other arm's rewards.
    cdef void pool_rewards(self) noexcept nogil            # This sums `pooled` afresh.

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
    cdef predict_sparse(self, SparseRows rows)  # This returns an array with a column for each arm.
    # Both of these take one padded row, and leave it scaled in `row`. The second also gives size 1
    # to a feature that has no scale yet.
    cdef double score_mean(self, const double *x) noexcept nogil
    cdef const double *scaled(self, const double *x) noexcept nogil
    # This takes a matrix from `covariance_root` to the user's units, and multiplies it by `scale`.
    cdef void unscale(
        self, double scale, const double *rows, Py_ssize_t n, double *root, Py_ssize_t stride
    ) noexcept


# This writes the nonzero entries of x, and returns their number, or -1 if there are over `room`.
cdef Py_ssize_t compress(
    const double *x, Py_ssize_t dim, Py_ssize_t room, Py_ssize_t *columns, double *values
) noexcept nogil


cdef inline SparseRow row_of(SparseRows rows, Py_ssize_t i) noexcept nogil:
    cdef Py_ssize_t start = rows.starts[i], n = rows.ends[i] - start
    if n == 0:
        return SparseRow(NULL, NULL, 0)
    return SparseRow(&rows.columns[start], &rows.values[start], n)


cdef inline void scatter(SparseRow x, double multiplier, double *out) noexcept nogil:
    cdef Py_ssize_t e
    for e in range(x.n):
        out[x.columns[e]] = multiplier * x.values[e]
