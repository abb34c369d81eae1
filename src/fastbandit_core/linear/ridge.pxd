from fastbandit_core.linear.posterior cimport LinearPosterior
from fastbandit_core.numerics.moments cimport Moments
from fastbandit_core.numerics.streaming_qr cimport StreamingQR
from fastbandit_core.numerics.ud_covariance cimport UDCovariance
from fastbandit_core.rng cimport Rng


# What the last refit chose, and what has happened since.
cdef struct Refit:
    double noise_variance
    double prior_variance  # This is used only if the prior is learned.
    Moments rewards        # These were the rewards at that time.
    double next_count      # The next refit comes at this count of rows.
    double decay           # This is the product of the discounts since then.
    double chi_square      # This sums the squared prediction errors, each over its variance.


# The exact normal posterior of Bayesian ridge regression, at O(dim^2) a row.
#
# If the noise or the prior is learned, or rows are forgotten, the rows are also kept apart from the
# prior, as a QR factor. Each time they grow by half, a refit chooses both variances anew (empirical
# Bayes) and rebuilds the posterior, in O(dim^3). Between refits, a discount gives new rows more
# weight, and leaves the old ones as they are.
cdef class RidgePosterior(LinearPosterior):
    cdef UDCovariance ud
    cdef UDCovariance prior     # This is None if the prior is a multiple of the identity.
    cdef double given_variance  # This is that multiple, unless it is learned.
    cdef StreamingQR qr         # This is None unless `refits` or `deferred` is true.
    cdef bint refits
    cdef bint deferred          # True during a batch whose rows reach `ud` only at its end.
    cdef double prior_fraction  # This much of the default prior is used if the noise is learned.
    cdef Refit fit

    # These are the stages of `add`. The first counts the row, and returns whether a refit is due.
    cdef bint count_row(self, const double *x, double y) noexcept nogil
    cdef bint is_due(self, double count, double decay, const Moments *rewards) noexcept nogil
    cdef void add_weighted(self, const double *x, double y, double weight, Rng *rng) noexcept nogil
    cdef void refit(self, Rng *rng) noexcept nogil
    cdef void choose_prior(self) noexcept nogil
    cdef void condition_on_qr(self, Rng *rng) noexcept nogil
    # `ud` changes only through these two. `observe` takes the scaled row from `row`.
    cdef void restart(self, Rng *rng) noexcept nogil
    cdef void observe(self, double y, double noise, Py_ssize_t first, Rng *rng) noexcept nogil
    # This writes the variance of each row's mean reward, over the square of `draw_scale`.
    cdef void variances(self, const double *rows, Py_ssize_t n, double *out) noexcept nogil
