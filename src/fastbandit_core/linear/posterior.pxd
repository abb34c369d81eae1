from libc.stdint cimport int64_t

from fastbandit_core.linear.scales cimport Pool, Scales
from fastbandit_core.rng cimport Rng
from fastbandit_core.base.state cimport Stateful


# A belief about the weights of a linear reward. Rows come in the user's units; the mean and the
# deviations are held for gauged features (see Scales). Methods trust their input.
cdef class LinearPosterior(Stateful):
    cdef Py_ssize_t dim
    cdef double sigma           # 0 if the noise is learned
    cdef double discount        # 1 if nothing is forgotten
    cdef double low, high       # the rewards that it takes
    cdef object prior_variance  # None if learned; else a number, a diagonal or a matrix
    cdef object prior_mean      # None for zeros
    cdef Scales scales
    cdef Pool own
    cdef const Pool *pool       # `own`, unless whoever holds the posterior lends another
    cdef int64_t count          # of rows, forgotten or not
    cdef double[::1] mean       # padded
    cdef double[::1] row        # scratch, padded
    cdef Py_ssize_t cost        # of one row, roughly, in multiplications
    cdef double refit_cost      # 0 if it makes none
    cdef Py_ssize_t n_normals   # that a draw is linear in; 0 if its law is not normal
    cdef bint is_upper          # whether `unfold` gives an upper triangle
    cdef str not_additive       # why it cannot be merged; None for a Ridge that can

    # Draw what is random in a posterior with no data.
    cdef void begin(self, Rng *rng) noexcept nogil
    cdef void add(self, const double *x, double y, Rng *rng) noexcept nogil
    # A long batch may go between `defer` and `settle`, with nothing but `add` in between.
    # `prepare` comes first, and is the only one to run Python code.
    cdef prepare(self, Py_ssize_t n_rows)
    cdef void defer(self, prepared) noexcept
    cdef void settle(self, Rng *rng) noexcept
    # Whether a refit is likely by the time that n more rows are in, this one among them.
    # With x NULL, they are other arms' rows.
    cdef bint nears_refit(self, const double *x, double y, Py_ssize_t n) noexcept

    # A padded draw less the mean, to be multiplied by `spread`.
    cdef void draw_centred(self, Rng *rng, double *out) noexcept nogil
    cdef void draw_centred_lanes(self, Rng *rng, double *out) noexcept nogil  # LANES, one to a column
    cdef double spread(self) noexcept nogil
    cdef double reach(self) noexcept nogil  # the spread of the draws that choices go by
    cdef double noise_variance(self) noexcept nogil

    # The gauge of feature j. If it has none yet, that of the n rows on offer, or 1 with no rows.
    cdef double gauge_among(self, Py_ssize_t j, const double *rows, Py_ssize_t n) noexcept nogil
    # Padded weights for the user's features: a draw, or the mean if `spread` is 0.
    cdef void weights(
        self, double spread, const double *rows, Py_ssize_t n, Rng *rng, double *out
    ) noexcept nogil
    cdef void many_weights(  # LANES draws, one to a column
        self, double spread, const double *rows, Py_ssize_t n, Rng *rng, double *out
    ) noexcept nogil
    # Each row's mean reward under a draw of its own.
    cdef void draw_each(
        self, double spread, const double *rows, Py_ssize_t n, Rng *rng, double *out
    ) noexcept nogil
    # For one padded row: the mean of such a draw, and its standard deviation over `spread`, which
    # is -1 if its law is not normal. The first leaves the gauged row in `row`.
    cdef double centre(self, const double *x) noexcept nogil
    cdef double deviation(self, const double *x) noexcept nogil
    cdef const double *gauged(self, const double *x) noexcept nogil  # as such a draw sees it
    cdef void predict(self, const double *rows, Py_ssize_t n, double *out) noexcept nogil
    # Write over zeros the matrix that takes a draw's normals, or its index, to `draw_centred`.
    cdef void unfold(self, double *out, Py_ssize_t stride) noexcept
    # Take such a matrix to the user's units, as `weights` does a deviation.
    cdef void ungauge(
        self, double spread, const double *rows, Py_ssize_t n, double *root, Py_ssize_t stride
    ) noexcept
    cdef covariance(self)

    # The learned prior's variance for one gauged weight.
    cdef double prior_guess(self) noexcept nogil

    # For whoever lends a pool.
    cdef void rescale(self, Rng *rng) noexcept nogil  # its rewards have outgrown their scale
    cdef void age(self, Rng *rng) noexcept nogil      # another arm had a reward: discount once
    # Add to the sum of squares and the degrees of freedom behind its noise.
    cdef void tally(self, double *squares, double *freedom) noexcept nogil
