from libc.stdint cimport int64_t

from fastbandit_core.linear.hierarchy cimport Evidence, Pool, Prior
from fastbandit_core.linear.posterior cimport LinearPosterior
from fastbandit_core.linear.scales cimport FeatureScales
from fastbandit_core.numerics.moments cimport Moments
from fastbandit_core.numerics.streaming_qr cimport StreamingQR
from fastbandit_core.numerics.ud_covariance cimport UDCovariance
from fastbandit_core.rng cimport Rng


# When the next refit is due, for one arm or for what the arms pool.
cdef struct Schedule:
    Moments rewards    # These were the rewards at the last one.
    double next_count  # The next one comes at this count of rows.
    double decay       # This is the product of the discounts since the last one.


# What an arm's last refit chose, and what has happened since.
cdef struct Refit:
    Prior prior
    Schedule schedule
    double width       # Draws are narrowed by this factor.
    double chi_square  # This sums the squared prediction errors, each over its variance.
    int64_t is_stale   # This is true if the pool has been refitted since.


cdef struct PoolRefit:
    Pool pool
    Schedule schedule
    int64_t next_arm, n_waiting  # This many arms, from `next_arm` on, may be stale.


cdef enum Due:
    NOTHING, ARM, POOL


# The exact normal posterior of Bayesian ridge regression, at O(dim^2) a row.
#
# If the noise or the prior is learned, or rows are forgotten, the rows are also kept apart from the
# prior, as a QR factor. Each time they grow by half, a refit chooses the prior anew (empirical
# Bayes) and rebuilds each arm's posterior, in O(dim^3). Where that would make one update slow, the
# arms take turns over the next ones. Between refits, a discount gives new rows more weight, and
# leaves the old ones as they are.
cdef class RidgePosterior(LinearPosterior):
    cdef UDCovariance ud
    cdef UDCovariance given     # This is the given prior, unless it is a multiple of the identity.
    cdef double given_variance  # This is that multiple.
    cdef FeatureScales scales   # This is None unless the prior is learned.
    cdef StreamingQR qr         # This is None unless `refits` or `deferred` is true.
    cdef bint refits
    cdef bint deferred          # True during a batch whose rows reach `ud` only at its end.
    cdef double fixed_cost      # A refit costs this much, and `ud_cost` for each row of `qr`.
    cdef double ud_cost
    cdef Refit *fit
    cdef PoolRefit *shared
    cdef double[:, ::1] bound_work  # This is None unless the arms keep bounds on their variances.

    # These are the stages of `add`. The last refits what is due, and then some stale arms.
    cdef Due count_row(self, const double *x, double y) noexcept nogil
    cdef void add_weighted(self, const double *x, double y, double weight, Rng *rng) noexcept nogil
    cdef void refit_due(self, Due due, Rng *rng) noexcept nogil
    # This conditions `ud` on the scaled row in `row`.
    cdef void observe(self, double y, double noise, Rng *rng) noexcept nogil

    cdef void refit_all(self, Rng *rng) noexcept nogil
    cdef void refit_pool(self, double budget) noexcept nogil  # This leaves every arm stale.
    cdef void estimate_pool(self, double budget) noexcept nogil
    cdef Evidence evidence(self) noexcept nogil
    cdef void refit(self, Rng *rng) noexcept nogil
    cdef Prior choose_prior(self) noexcept nogil
    cdef void rebuild(self, Rng *rng) noexcept nogil  # This makes `ud` from the prior and `qr`.
    cdef void condition_on_qr(self) noexcept nogil
    cdef void update_bound(self) noexcept nogil
    # This writes the variance of each row's mean reward, over the square of `draw_scale`.
    cdef void variances(self, const double *rows, Py_ssize_t n, double *out) noexcept nogil
