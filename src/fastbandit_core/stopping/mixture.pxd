cimport cython

from fastbandit_core.stopping.likelihood cimport MAX_BETS, Likelihood


cdef enum:
    LAG = 3  # A mixture's log wealth trails the GLR by about this many nats.


cdef struct Point:
    double x
    double value  # This is the log of the pair's wealth at x.
    double slope


# The wealth of each bet on one arm at one x.
cdef struct Wealth:
    double log_scale           # This is the log of the greatest wealth.
    double relative[MAX_BETS]  # These are fractions of the greatest wealth.
    double slopes[MAX_BETS]    # These are the derivatives of the log wealths in x.


# A mixture of bets on a pair of arms. Its wealth is a test martingale, or is bounded by one, so
# Ville's inequality makes it an anytime-valid test and gives confidence sequences. docs/stopping.md
# has the proofs. All values are on the likelihood's scale, and no method changes any saved state.
@cython.final
cdef class MixtureMartingale:
    cdef Likelihood likelihood
    cdef double joint[MAX_BETS * MAX_BETS]  # The weights have a row for each of the low arm's bets.
    cdef int width                          # This is the padded length of a row.
    cdef Py_ssize_t high, low               # These four are the arguments of the current search.
    cdef double shift, level

    # Return the log wealth that a true null hypothesis ever reaches with at most this probability.
    cdef double level_for(self, double probability) noexcept nogil
    # Minimise the log wealth over the null hypothesis that high's mean + shift <= low's. The result
    # is at least `level` only if that is proved throughout. Otherwise it is some lower value met.
    cdef double min_log_wealth(
        self, Py_ssize_t high, Py_ssize_t low, double shift, double level
    ) noexcept nogil
    # Return the log wealth of the mixture of one arm's bets.
    cdef double arm_log_wealth(self, Py_ssize_t arm, double x, double side) noexcept nogil

    cdef void fill(self, Wealth *wealth, Py_ssize_t arm, double x, double side) noexcept nogil
    # For each of the high arm's bets, write the low arm's wealth summed with the joint weights.
    # The slopes are then the derivatives of those sums, not of their logs.
    cdef void fill_low(self, Wealth *wealth, double x) noexcept nogil
    cdef double combine(self, const Wealth *above, const Wealth *below) noexcept nogil
    cdef Point at(self, double x) noexcept nogil
    cdef double descend(self, Point near, double step, double left, double right) noexcept nogil
    cdef double bisect(
        self, double left, double right, const Wealth *below, const Wealth *above, int depth
    ) noexcept nogil
