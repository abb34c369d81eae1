cimport cython

from fastbandit_core.stopping.likelihood cimport MAX_BETS, Likelihood


cdef enum:
    LAG = 3  # nats; about what a mixture's wealth trails the cost by


cdef struct Point:
    double x
    double value  # the log of the pair's wealth
    double slope


# Each bet's wealth on one arm at one x, as a fraction of the greatest.
cdef struct Purse:
    double top  # the log of the greatest
    double parts[MAX_BETS]
    double slopes[MAX_BETS]  # of the logs


# The wealth of a mixture of bets on a pair of arms. docs/stopping.md has the proofs. All values
# are on the evidence's scale, and no method changes any state.
@cython.final
cdef class MixtureMartingale:
    cdef Likelihood likelihood
    cdef double joint[MAX_BETS * MAX_BETS]  # weights: a row for each of the low arm's bets
    cdef int width                          # of a row, padded
    cdef Py_ssize_t high, low  # the pair being searched
    cdef double shift, level

    # The log wealth that a true claim about a pair ever reaches with at most this chance.
    cdef double level_for(self, double chance) noexcept nogil
    # Search the claim "high's mean + shift <= low's" for its least log wealth. The result is at
    # least `level` only if the wealth is proved to be so throughout; else it is a lower value met.
    cdef double min_log_wealth(
        self, Py_ssize_t high, Py_ssize_t low, double shift, double level
    ) noexcept nogil
    # The log wealth of one arm's bets alone.
    cdef double single(self, Py_ssize_t arm, double x, double side) noexcept nogil

    cdef void fill(self, Purse *purse, Py_ssize_t arm, double x, double side) noexcept nogil
    # The low arm's purse, summed into what it pays beside each of the high arm's bets. The slopes
    # are then those of these sums.
    cdef void fill_low(self, Purse *purse, double x) noexcept nogil
    cdef double combine(self, const Purse *above, const Purse *below) noexcept nogil
    cdef Point at(self, double x) noexcept nogil
    cdef double descend(self, Point near, double step, double left, double right) noexcept nogil
    cdef double bisect(
        self, double left, double right, const Purse *below, const Purse *above, int depth
    ) noexcept nogil
