"""Rewards for which a verdict would not keep its promise."""

from libc.math cimport log


cdef enum:
    SLOTS = 7

cdef double TOLERATED = 1.2  # the variance of counts, over their mean
cdef double PLAIN = 20       # nats: Poisson counts all but never give this evidence of more


cdef class Misfit(Part):
    def __init__(self, Posterior posterior not None):
        self.posterior, self.arms = posterior, self.adopt("arms", Subset(posterior.n_arms))
        self.arms.size = 0

    cdef void watch(self, Py_ssize_t arm, double reward, int64_t pulls) noexcept nogil:
        pass


cdef class Fractions(Misfit):
    def __init__(self, posterior):
        Misfit.__init__(self, posterior)
        self.reason = (
            "No verdict will be given: stopping='theorem' is proved only for rewards of 0 or 1, "
            "and there was a fraction. Use stopping='mixture'."
        )

    cdef void watch(self, Py_ssize_t arm, double reward, int64_t pulls) noexcept nogil:
        if 0 < reward < 1:
            self.arms.put(arm, True)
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

    cdef void watch(self, Py_ssize_t arm, double reward, int64_t pulls) noexcept nogil:
        cdef double mean = self.posterior.means[arm], spread = self.posterior.spreads[arm], ratio
        cdef bint plain = False
        if pulls > 1 and spread > TOLERATED * (pulls - 1) * mean > 0:
            # Among rare events it is their number, not that of the zeros, that tells.
            ratio = spread / ((pulls - 1) * mean)
            plain = min(pulls - 1.0, pulls * mean) * (ratio - 1 - log(ratio)) / 2 > PLAIN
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

    cdef void watch(self, Py_ssize_t arm, double reward, int64_t pulls) noexcept nogil:
        cdef int k, slot = -1
        cdef double *tallies = &self.tallies[arm, 0]
        cdef double most = 0
        for k in range(SLOTS):
            if self.values[arm, k] == reward:
                slot = k
                break
            slot = k if tallies[k] == 0 else slot
        if slot >= 0:
            self.values[arm, slot] = reward
            tallies[slot] += 1
        self.dropped[arm] += slot < 0
        for k in range(SLOTS):
            tallies[k] -= slot < 0
            most = max(most, tallies[k])
        self.arms.put(arm, 2 * (most + self.dropped[arm]) > pulls)
        self.clear |= pulls >= 10 and self.arms.has(arm)
