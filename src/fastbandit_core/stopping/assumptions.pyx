"""Rewards for which a verdict would not keep its promise."""

import numpy as np

cimport cython
from libc.math cimport log
from libc.stdint cimport int16_t, uint64_t
from libc.stdlib cimport calloc, free

from fastbandit_core.numerics.kernels.bits cimport bits


cdef enum:
    SLOTS = 7
    BINS = 64
    FULL = 32767  # a bin that has stopped counting

cdef double COUNT_LEEWAY = 1.2  # the variance tolerated, over the mean
cdef double PLAIN = 20          # nats of evidence, which rewards that fit all but never give
NOISE_LEEWAY, SUSPECT, FEWEST = 1.5, 2, 8


cdef inline double excess(
    double squares, double expected, double freedom, double leeway
) noexcept nogil:
    """The evidence, in nats, that a sum of squares is larger than the model would have it."""
    if not squares > leeway * expected > 0:
        return 0
    cdef double ratio = min(squares / expected, 1e300)
    return freedom * (ratio - 1 - log(ratio)) / 2


cdef class AssumptionCheck(Stateful):
    def __init__(self, Posterior posterior not None, bint by_arm=True):
        self.posterior, self.arms = posterior, Subset(posterior.n_arms if by_arm else 0)
        self.arms.size = 0
        if by_arm:
            self.keep_part("arms", self.arms)

    cdef void see(self, const Py_ssize_t *arms, const double *rewards, Py_ssize_t n) noexcept nogil:
        pass

    cdef void judge(self, Py_ssize_t arm, int64_t pulls) noexcept nogil:
        pass

    cdef bint bars(self, Py_ssize_t leader) noexcept nogil:
        return self.arms.size > 0

    cdef bint doubts(self) noexcept nogil:
        return False

    cdef bint objects(self) noexcept:
        cdef Py_ssize_t i
        for i in range(self.arms.size):
            if self.clear or self.posterior.weights[self.arms.order[i]] > 1:
                return True
        return False


cdef class Noise(AssumptionCheck):
    """Rewards that vary more than sigma allows. It reads the posterior, and keeps nothing.

    Too small a sigma ends a search early, before the misfit is plain. So a mere suspicion also
    puts the verdict off, but only one from all arms' rewards pooled, to which every pull adds.
    """

    def __init__(self, posterior):
        AssumptionCheck.__init__(self, posterior, False)
        self.by_totals = True
        self.reason = (
            "No verdict is given while the rewards vary more than sigma allows. Give a larger "
            "sigma, or use model=Gaussian() to learn the noise."
        )

    cdef inline double surprise(self, double squares, double freedom) noexcept nogil:
        return excess(squares, freedom * self.posterior.scale ** 2, freedom, NOISE_LEEWAY)

    cdef bint bars(self, Py_ssize_t arm) noexcept nogil:
        cdef double freedom = self.posterior.weights[arm] - 1
        cdef double nats = self.surprise(self.posterior.m2[arm], freedom)
        self.clear = nats > PLAIN and nats > PLAIN + log(self.posterior.n_arms)
        return self.clear

    cdef bint doubts(self) noexcept nogil:
        cdef Py_ssize_t arm
        cdef double squares = 0, freedom = 0
        for arm in range(self.posterior.n_arms):
            if Noise.bars(self, arm):
                return True
            squares += self.posterior.m2[arm]
            freedom += max(self.posterior.weights[arm] - 1, 0.0)
        self.clear = self.surprise(squares, freedom) > PLAIN
        return freedom < FEWEST or self.surprise(squares, freedom) > SUSPECT

    cdef bint objects(self) noexcept:
        return self.doubts() and self.clear


cdef class Fractions(AssumptionCheck):
    def __init__(self, posterior):
        AssumptionCheck.__init__(self, posterior)
        self.reason = (
            "No verdict will be given: stopping='theorem' is proved only for rewards of 0 or 1, "
            "and there was a fraction. Use stopping='mixture'."
        )

    cdef void see(self, const Py_ssize_t *arms, const double *rewards, Py_ssize_t n) noexcept nogil:
        cdef Py_ssize_t row
        for row in range(n):
            if rewards[row] * (1 - rewards[row]) > 0:
                self.arms.put(arms[row], True)
                self.clear = True


cdef class Overdispersion(AssumptionCheck):
    """Arms whose counts plainly vary more than Poisson counts do."""

    def __init__(self, posterior):
        AssumptionCheck.__init__(self, posterior)
        self.by_totals = True
        self.reason = (
            "No verdict is given while an arm's counts vary more than Poisson counts of that mean. "
            "Use model=Bounded(0, high)."
        )

    cdef void judge(self, Py_ssize_t arm, int64_t pulls) noexcept nogil:
        cdef double mean = self.posterior.means[arm], spread = self.posterior.m2[arm]
        # Among rare events it is their number, not that of the zeros, that tells.
        cdef double freedom = min(pulls - 1.0, pulls * mean)
        cdef bint plain = excess(spread, (pulls - 1) * mean, freedom, COUNT_LEEWAY) > PLAIN
        self.arms.put(arm, plain)
        self.clear |= plain


cdef inline uint64_t hashed(double value, uint64_t n) noexcept nogil:
    """From 0 to n - 1. Adding 0 makes the two zeros alike."""
    return (bits(value + 0.0) * 0x9E3779B97F4A7C15ULL >> 32) * n >> 32


cdef inline uint64_t mark_of(double value) noexcept nogil:
    return 1 + hashed(value, 255)


cdef inline uint64_t bytes_equal(uint64_t word, uint64_t mark) noexcept nogil:
    """The top bit of each of the word's bytes that equals the mark."""
    cdef uint64_t low = 0x7F7F7F7F7F7F7F7FULL
    word ^= mark * 0x0101010101010101ULL
    return ~((word & low) + low | word | low)


cdef inline Py_ssize_t first_byte(uint64_t tops) noexcept nogil:
    """The place of the lowest byte whose top bit is set."""
    return ((tops & ~(tops - 1)) >> 7) * 0x0001020304050607ULL >> 56


@cython.final
cdef class Repeats(AssumptionCheck):
    """Arms that may have one value in over half their rewards, by Misra and Gries's summary.

    It misses no such arm, and suspects none whose commonest value makes up 3/8 or less.
    """

    cdef double[:, ::1] values, tallies
    cdef double[::1] dropped  # the most by which a tally falls short
    # A byte for each slot: 0 if it is free, else its value's mark. So one test searches them all.
    cdef uint64_t[::1] marks

    def __init__(self, posterior):
        AssumptionCheck.__init__(self, posterior)
        n_arms = self.posterior.n_arms
        self.values = self.keep("values", (n_arms, SLOTS))
        self.tallies = self.keep("tallies", (n_arms, SLOTS))
        self.dropped = self.keep("dropped", n_arms)
        self.marks = self.keep_derived("marks", n_arms, np.uint64)
        self.reason = (
            "No verdict is given while an arm repeats one value in about half its rewards or more: "
            "such rewards are far from Gaussian. For revenue and the like, use "
            "model=Bounded(low, high)."
        )

    cdef int validate_state(self) except -1:
        cdef Py_ssize_t arm, slot
        AssumptionCheck.validate_state(self)
        for arm in range(self.posterior.n_arms):
            self.marks[arm] = 0
            for slot in range(SLOTS):
                if self.tallies[arm, slot] > 0:
                    self.marks[arm] |= mark_of(self.values[arm, slot]) << 8 * slot
        return 0

    cdef void see(self, const Py_ssize_t *arms, const double *rewards, Py_ssize_t n) noexcept nogil:
        """In a long batch, an arm whose rewards spread well over hashed bins is spared the rest."""
        cdef Py_ssize_t row, arm, n_arms = self.posterior.n_arms
        cdef int16_t *bins = <int16_t *> calloc(n_arms, 2 * BINS) if n > 32 * n_arms else NULL
        cdef int16_t *count
        cdef bint any_left = bins == NULL
        if bins != NULL:
            for row in range(n):
                count = &bins[BINS * arms[row] + hashed(rewards[row], BINS)]
                count[0] += count[0] < FULL
            for arm in range(n_arms):  # the answer is kept in the first bin
                bins[BINS * arm] = self.drop_all(arm, &bins[BINS * arm])
                any_left |= not bins[BINS * arm]
        for row in range(n if any_left else 0):
            if bins == NULL or not bins[BINS * arms[row]]:
                self.count_in(arms[row], rewards[row])
        free(bins)

    cdef inline bint drop_all(self, Py_ssize_t arm, const int16_t *bins) noexcept nogil:
        """Leave these rewards untallied, if that keeps `dropped` to an eighth of all that are so.

        No value is more common among them than the fullest bin.
        """
        cdef int k, total = 0
        cdef int16_t most = 0
        cdef double untallied = self.posterior.weights[arm]
        for k in range(BINS):
            most, total = max(most, bins[k]), total + bins[k]
        for k in range(SLOTS):
            untallied -= self.tallies[arm, k]
        if most == FULL or (SLOTS + 1) * (self.dropped[arm] + most) > untallied + total:
            return False
        self.dropped[arm] += most
        return True

    cdef inline void count_in(self, Py_ssize_t arm, double reward) noexcept nogil:
        cdef double *values = &self.values[arm, 0]
        cdef double *tallies = &self.tallies[arm, 0]
        cdef uint64_t marks = self.marks[arm], mark = mark_of(reward), kept = 0
        cdef uint64_t hits = bytes_equal(marks, mark), vacant = bytes_equal(marks, 0)
        cdef Py_ssize_t slot
        while hits:
            slot = first_byte(hits)
            if values[slot] == reward:
                tallies[slot] += 1
                return
            hits &= hits - 1
        if vacant << 8:  # the last byte has no slot
            slot = first_byte(vacant)
            values[slot], tallies[slot], self.marks[arm] = reward, 1, marks | mark << 8 * slot
            return
        self.dropped[arm] += 1
        for slot in range(SLOTS):
            tallies[slot] -= 1
            kept |= <uint64_t> (tallies[slot] > 0) * 255 << 8 * slot
        self.marks[arm] = marks & kept

    cdef void judge(self, Py_ssize_t arm, int64_t pulls) noexcept nogil:
        cdef int k
        cdef double most = 0
        for k in range(SLOTS):
            most = max(most, self.tallies[arm, k])
        self.arms.put(arm, 2 * (most + self.dropped[arm]) > pulls)
        self.clear |= pulls >= 10 and self.arms.has(arm)
