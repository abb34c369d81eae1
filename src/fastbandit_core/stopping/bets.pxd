cimport cython

from fastbandit_core.base.state cimport Stateful


cdef enum:
    N_BETS = 16


# A bet b on a value y in [-1, 1] multiplies wealth by 1 + b y. `logs` has the log wealth of each of
# the N_BETS bets. `exposure` is the factor on the tested difference in the mean of the sum of the
# values: their number, if each is one difference. docs/stopping.md has the proofs.

# This bets on `stake` times each of n values.
cdef void bet_on_values(
    double *logs, const double *values, Py_ssize_t n, double stake
) noexcept nogil
# This adds a lower bound on the same, for n values of which none is under `least`.
cdef void bet_on_moments(
    double *logs, double n, double mean, double variance, double least
) noexcept nogil
# This is the log of the mixture's wealth against the hypothesis that the difference is at most x.
cdef double log_mixture(const double *logs, double exposure, double x) noexcept nogil
# This is the greatest x at which that reaches `level`, or -1 if it is less.
cdef double lower_bound(const double *logs, double exposure, double level) noexcept nogil


# One arm's residuals in one period. A residual is a reward on [0, 1] less its prediction.
cdef struct Residuals:
    double count
    double mean
    double m2
    double least, greatest


# Bets that each arm's residuals are high, and that they are low. The product of one arm's first
# kind with another's second tests their difference, whatever the level that they share.
@cython.final
cdef class PairwiseBets(Stateful):
    cdef Py_ssize_t n_arms
    cdef double[:, ::1] above, below  # These are the log wealths, with a row for each arm.
    cdef double[::1] totals           # This is each arm's sum of weighted residuals.
    cdef double[::1] weights          # This is the sum of their weights.

    # This bets on one arm's period. The valid centre may be up to `down` below the one that was
    # taken from the rewards, or `up` above it, provided that it is the same for all arms.
    cdef void add(
        self, Py_ssize_t arm, Residuals residuals, double weight, double down, double up
    ) noexcept nogil
    # The next three describe the mean of `first` less that of `second`.
    cdef double log_wealth(self, Py_ssize_t first, Py_ssize_t second, double x) noexcept nogil
    cdef double bound(self, Py_ssize_t first, Py_ssize_t second, double level) noexcept nogil
    cdef double difference(self, Py_ssize_t first, Py_ssize_t second) noexcept nogil
