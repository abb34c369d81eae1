cimport cython
from libc.stdint cimport int64_t

from fastbandit_core.base.state cimport Stateful
from fastbandit_core.numerics.subset cimport Subset
from fastbandit_core.stopping.bets cimport PairwiseBets, Residuals
from fastbandit_core.stopping.glr cimport GLRStatistics


# How sure it is that a reward's arm came from the race's own uniform choice.
cdef enum Source:
    UNPLANNED  # No choice awaited a reward.
    DELAYED    # Some did, so the rewards may come in any order.
    IMMEDIATE  # It answers the only choice that did.


# Successive elimination, by bets that hold however the arms' common level moves. Rewards gather in
# an open period, and count as evidence when it closes. docs/stopping.md has the proof.
@cython.final
cdef class Race(Stateful):
    cdef GLRStatistics glr  # This gives the direction, the salt and the rewards' range.
    cdef Py_ssize_t n_arms
    cdef double origin, unit  # A reward is origin + unit * its score, and high scores are sought.
    cdef double shift         # This is epsilon on that scale.
    cdef double delta
    cdef PairwiseBets bets
    cdef Subset live
    cdef int64_t winner       # This is -1 until the race is over.
    cdef double centre        # This stands in for a missing prediction.
    cdef double n_closed      # The closed periods had this many rewards.
    cdef int64_t[::1] beaten_by  # This arm caused each one to be dropped, or is -1.
    cdef double[:, ::1] margins  # These were then its lift over that one, and the lift's bounds.

    # These describe the open period.
    cdef Residuals *residuals    # There is one for each arm.
    cdef double n_open, total    # These are the number of its scores and their sum.
    cdef double due              # It stays open until it has this many.
    cdef int64_t source          # This is the least sure Source of any of them.
    cdef int64_t has_predictions
    cdef int64_t last_arm        # This arm had the latest reward.
    cdef double n_new            # This many rewards have come since `conclude`.

    # `prediction` is NaN if there is none. `conclude` follows each reward, or each batch.
    cdef void add(
        self, Py_ssize_t arm, double reward, double prediction, Source source
    ) noexcept nogil
    cdef void add_totals(
        self, Py_ssize_t arm, double count, double total, double m2
    ) noexcept nogil
    cdef void conclude(self) noexcept nogil
    # This discards unplanned rewards until the first period has one of this arm.
    cdef void wait_for(self, Py_ssize_t arm) noexcept nogil
    cdef Py_ssize_t leader(self) noexcept nogil
    # This writes the probability of each listed arm: the same for all that are live.
    cdef void probabilities(self, const Py_ssize_t *arms, Py_ssize_t n, double *out) noexcept nogil
