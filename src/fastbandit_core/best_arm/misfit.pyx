"""Rewards for which a verdict would not keep its promise."""

from libc.math cimport fabs, log


cdef enum:
    SLOTS = 7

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


cdef class Misfit(Part):
    def __init__(self, Posterior posterior not None, bint by_arm=True):
        self.posterior, self.arms = posterior, Subset(posterior.n_arms if by_arm else 0)
        self.arms.size = 0
        if by_arm:
            self.adopt("arms", self.arms)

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


cdef class Noise(Misfit):
    """Rewards that vary more than sigma allows. It reads the posterior, and keeps nothing.

    Too small a sigma ends a search early, before the misfit is plain. So a mere suspicion also
    puts the verdict off, but only one from all arms' rewards pooled, to which every pull adds.
    """

    def __init__(self, posterior):
        Misfit.__init__(self, posterior, False)
        self.by_totals = True
        self.reason = (
            "No verdict is given while the rewards vary more than sigma allows. Give a larger "
            "sigma, or use model=Gaussian() to learn the noise."
        )

    cdef inline double surprise(self, double squares, double freedom) noexcept nogil:
        return excess(squares, freedom * self.posterior.scale ** 2, freedom, NOISE_LEEWAY)

    cdef bint bars(self, Py_ssize_t arm) noexcept nogil:
        cdef double freedom = self.posterior.weights[arm] - 1
        cdef double nats = self.surprise(self.posterior.spreads[arm], freedom)
        self.clear = nats > PLAIN and nats > PLAIN + log(self.posterior.n_arms)
        return self.clear

    cdef bint doubts(self) noexcept nogil:
        cdef Py_ssize_t arm
        cdef double squares = 0, freedom = 0
        for arm in range(self.posterior.n_arms):
            if Noise.bars(self, arm):
                return True
            squares += self.posterior.spreads[arm]
            freedom += max(self.posterior.weights[arm] - 1, 0.0)
        self.clear = self.surprise(squares, freedom) > PLAIN
        return freedom < FEWEST or self.surprise(squares, freedom) > SUSPECT

    cdef bint objects(self) noexcept:
        return self.doubts() and self.clear


cdef class Fractions(Misfit):
    def __init__(self, posterior):
        Misfit.__init__(self, posterior)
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


cdef class Overdispersion(Misfit):
    """Arms whose counts plainly vary more than Poisson counts do."""

    def __init__(self, posterior):
        Misfit.__init__(self, posterior)
        self.by_totals = True
        self.reason = (
            "No verdict is given while an arm's counts vary more than Poisson counts of that mean. "
            "Use model=Bounded(0, high)."
        )

    cdef void judge(self, Py_ssize_t arm, int64_t pulls) noexcept nogil:
        cdef double mean = self.posterior.means[arm], spread = self.posterior.spreads[arm]
        # Among rare events it is their number, not that of the zeros, that tells.
        cdef double freedom = min(pulls - 1.0, pulls * mean)
        cdef bint plain = excess(spread, (pulls - 1) * mean, freedom, COUNT_LEEWAY) > PLAIN
        self.arms.put(arm, plain)
        self.clear |= plain


cdef class Repeats(Misfit):
    """Arms that may have one value in over half their rewards, by Misra and Gries's summary.

    It misses no such arm, and suspects none whose commonest value makes up 3/8 or less.
    """

    cdef double[:, ::1] values, tallies
    cdef double[::1] dropped  # the most by which a tally falls short

    def __init__(self, posterior):
        Misfit.__init__(self, posterior)
        n_arms = self.posterior.n_arms
        self.values = self.keep("values", (n_arms, SLOTS))
        self.tallies = self.keep("tallies", (n_arms, SLOTS))
        self.dropped = self.keep("dropped", n_arms)
        self.reason = (
            "No verdict is given while an arm repeats one value in about half its rewards or more: "
            "such rewards are far from Gaussian. For revenue and the like, use "
            "model=Bounded(low, high)."
        )

    cdef void see(self, const Py_ssize_t *arms, const double *rewards, Py_ssize_t n) noexcept nogil:
        cdef Py_ssize_t row, k, slot
        cdef double *values
        cdef double *tallies
        cdef double reward, nearest
        for row in range(n):
            values, tallies = &self.values[arms[row], 0], &self.tallies[arms[row], 0]
            reward, nearest, slot = rewards[row], 1, -1
            for k in range(SLOTS):
                nearest = min(nearest, fabs(values[k] - reward))
                slot = max(slot, (k + 1) * (tallies[k] <= 0) - 1)  # a branch would be mispredicted
            if nearest == 0:
                slot = 0
                while values[slot] != reward:
                    slot += 1
            if slot >= 0:
                values[slot] = reward
                tallies[slot] += 1
            else:
                self.dropped[arms[row]] += 1
                for k in range(SLOTS):
                    tallies[k] -= 1

    cdef void judge(self, Py_ssize_t arm, int64_t pulls) noexcept nogil:
        cdef int k
        cdef double most = 0
        for k in range(SLOTS):
            most = max(most, self.tallies[arm, k])
        self.arms.put(arm, 2 * (most + self.dropped[arm]) > pulls)
        self.clear |= pulls >= 10 and self.arms.has(arm)
