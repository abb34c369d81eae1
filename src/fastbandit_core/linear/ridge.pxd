from fastbandit_core.numerics.streaming_qr cimport StreamingQR
from fastbandit_core.numerics.ud_covariance cimport UDCovariance
from fastbandit_core.linear.posterior cimport LinearPosterior
from fastbandit_core.numerics.moments cimport Moments
from fastbandit_core.rng cimport Rng


# What the last refit settled on, and what has happened since.
cdef struct Fit:
    double noise, prior     # variances; `prior` only where it is learned
    Moments rewards         # at that time
    double due              # the count at which the next one comes
    double fade             # the weight left to what was known then
    double misfit           # the sum of squared errors of prediction, each over its variance


# The exact normal posterior, at O(dim^2) a row.
#
# Where the noise or the prior is learned, or rows are forgotten, the data are also kept apart from
# the prior. A refit then chooses both variances anew and rebuilds the factor, in O(dim^3), each
# time that the rows have grown by half. Between refits, new rows gain weight; old ones keep theirs.
cdef class Ridge(LinearPosterior):
    cdef UDCovariance factor
    cdef UDCovariance given       # the prior, where it is more than a multiple of the identity
    cdef double given_variance
    cdef StreamingQR evidence  # None unless `refits`, or a batch is deferred
    cdef bint refits, deferred
    cdef double breadth     # the share of `prior_guess` used where the noise is learned too
    cdef Fit fit

    # The stages of `add`. `note` counts the row in, and says whether a refit is due.
    cdef bint note(self, const double *x, double y) noexcept nogil
    cdef bint is_due(self, double count, double fade, const Moments *rewards) noexcept nogil
    cdef void refit(self, Rng *rng) noexcept nogil
    cdef void absorb(self, const double *x, double y, double weight, Rng *rng) noexcept nogil
    cdef void choose_prior(self) noexcept nogil
    cdef void replay(self, Rng *rng) noexcept nogil
    # The only ways in which the factor changes. `observe` takes the gauged `row`.
    cdef void restart(self, Rng *rng) noexcept nogil
    cdef void observe(self, double y, double noise, Py_ssize_t first, Rng *rng) noexcept nogil
    # The variance of each row's mean reward, to be multiplied by the square of `spread`.
    cdef void variances(self, const double *rows, Py_ssize_t n, double *out) noexcept nogil
