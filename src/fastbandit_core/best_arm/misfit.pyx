"""Rewards for which a verdict would not keep its promise."""


cdef enum:
    SLOTS = 7


cdef class Misfit(Part):
    def __init__(self, Py_ssize_t n_arms):
        self.arms = self.adopt("arms", Subset(n_arms))
        self.arms.size = 0

    cdef void watch(self, Py_ssize_t arm, double reward, int64_t pulls) noexcept nogil:
        pass


cdef class Fractions(Misfit):
    def __init__(self, n_arms):
        Misfit.__init__(self, n_arms)
        self.reason = (
            "No verdict will be given: stopping='theorem' is proved only for rewards of 0 or 1, "
            "and there was a fraction. Use stopping='mixture'."
        )

    cdef void watch(self, Py_ssize_t arm, double reward, int64_t pulls) noexcept nogil:
        if 0 < reward < 1:
            self.arms.put(arm, True)
            self.clear = True


cdef class Repeats(Misfit):
    """Arms that may have one value in over half their rewards, by Misra and Gries's summary.

    It misses no such arm, and suspects none whose commonest value makes up 3/8 or less.
    """

    cdef double[:, ::1] values, tallies
    cdef double[::1] dropped  # the most by which a tally falls short

    def __init__(self, n_arms):
        Misfit.__init__(self, n_arms)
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
