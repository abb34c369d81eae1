"""Checks of the assumptions under which a verdict keeps its promise."""

cimport cython
from libc.math cimport fabs, log, sqrt


cdef enum:
    SLOTS = 7  # The summary of an arm's frequent values has this many counters.

cdef double COUNT_LEEWAY = 1.2  # The variance of counts may be this many times their mean.
cdef double PLAIN = 20          # Rewards that fit almost never give this many nats of evidence.
cdef double SKEW_LEEWAY = 0.5   # A skewness up to this does no harm.
cdef double SKEW_SUSPECT = 4    # Gaussian rewards give this many nats with probability 0.005.
NOISE_LEEWAY, SUSPECT, FEWEST = 1.5, 2, 8


cdef inline double excess(
    double m2, double expected, double freedom, double leeway
) noexcept nogil:
    """The evidence, in nats, that a sum of squares is larger than the model would have it."""
    if not m2 > leeway * expected > 0:
        return 0
    cdef double ratio = min(m2 / expected, 1e300)
    return freedom * (ratio - 1 - log(ratio)) / 2


cdef class AssumptionCheck(Stateful):
    def __init__(self, Posterior posterior not None, bint flags_arms):
        self.posterior, self.flags_arms = posterior, flags_arms
        self.flagged = Subset(posterior.n_arms if flags_arms else 0)
        self.flagged.size = 0
        if flags_arms:
            self.keep_part("flagged", self.flagged)

    cdef void see(self, Py_ssize_t arm, double reward) noexcept nogil:
        pass

    cdef void judge(self, Py_ssize_t arm) noexcept nogil:
        pass

    cdef bint fails_quickly(self, Py_ssize_t leader) noexcept nogil:
        return self.flagged.size > 0

    cdef bint fails(self) noexcept nogil:
        return False

    cdef bint should_report(self) noexcept:
        cdef Py_ssize_t i
        for i in range(self.flagged.size):
            if self.is_plain or self.posterior.weights[self.flagged.order[i]] > 1:
                return True
        return False


cdef class Noise(AssumptionCheck):
    """Rewards that vary more than sigma allows. It reads the posterior, and keeps nothing.

    Too small a sigma ends a search early, before the violation is plain. So a mere suspicion also
    puts the verdict off, but only one from all arms' rewards pooled, to which every pull adds.
    """

    def __init__(self, posterior):
        AssumptionCheck.__init__(self, posterior, False)
        self.reason = (
            "No verdict is given while the rewards vary more than sigma allows. Give a larger "
            "sigma, or use model=Gaussian() to learn the noise."
        )

    cdef inline double evidence(self, double m2, double freedom) noexcept nogil:
        return excess(m2, freedom * self.posterior.scale ** 2, freedom, NOISE_LEEWAY)

    cdef bint fails_quickly(self, Py_ssize_t arm) noexcept nogil:
        cdef double freedom = self.posterior.weights[arm] - 1
        cdef double nats = self.evidence(self.posterior.m2[arm], freedom)
        self.is_plain = nats > PLAIN and nats > PLAIN + log(self.posterior.n_arms)
        return self.is_plain

    cdef bint fails(self) noexcept nogil:
        cdef Py_ssize_t arm
        cdef double m2 = 0, freedom = 0
        for arm in range(self.posterior.n_arms):
            if Noise.fails_quickly(self, arm):
                return True
            m2 += self.posterior.m2[arm]
            freedom += max(self.posterior.weights[arm] - 1, 0.0)
        self.is_plain = self.evidence(m2, freedom) > PLAIN
        return freedom < FEWEST or self.evidence(m2, freedom) > SUSPECT

    cdef bint should_report(self) noexcept:
        return self.fails() and self.is_plain


cdef class Fractions(AssumptionCheck):
    """Arms that have had a reward other than 0 or 1."""

    def __init__(self, posterior):
        AssumptionCheck.__init__(self, posterior, True)
        self.sees_rewards = True
        self.reason = (
            "No verdict will be given: stopping='theorem' is proved only for rewards of 0 or 1, "
            "and there was a fraction. Use stopping='mixture'."
        )

    cdef void see(self, Py_ssize_t arm, double reward) noexcept nogil:
        if reward * (1 - reward) > 0:
            self.flagged.put(arm, True)
            self.is_plain = True


cdef class Overdispersion(AssumptionCheck):
    """Arms whose counts plainly vary more than Poisson counts do."""

    def __init__(self, posterior):
        AssumptionCheck.__init__(self, posterior, True)
        self.reason = (
            "No verdict is given while an arm's counts vary more than Poisson counts of that mean. "
            "Use model=Bounded(0, high)."
        )

    cdef void judge(self, Py_ssize_t arm) noexcept nogil:
        cdef double mean = self.posterior.means[arm], m2 = self.posterior.m2[arm]
        cdef double count = self.posterior.weights[arm]
        # Among rare events it is their number, not that of the zeros, that tells.
        cdef double freedom = min(count - 1.0, count * mean)
        cdef bint plain = excess(m2, (count - 1) * mean, freedom, COUNT_LEEWAY) > PLAIN
        self.flagged.put(arm, plain)
        self.is_plain |= plain


cdef class Repeats(AssumptionCheck):
    """Arms that may have one value in over half their rewards, by Misra and Gries's summary.

    It misses no such arm, and suspects none whose commonest value makes up 3/8 or less.
    """

    cdef double[:, ::1] values, tallies
    cdef double[::1] dropped  # A tally falls short of its value's true count by at most this.

    def __init__(self, posterior):
        AssumptionCheck.__init__(self, posterior, True)
        n_arms, self.sees_rewards = self.posterior.n_arms, True
        self.values = self.keep("values", (n_arms, SLOTS))
        self.tallies = self.keep("tallies", (n_arms, SLOTS))
        self.dropped = self.keep("dropped", n_arms)
        self.reason = (
            "No verdict is given while an arm repeats one value in about half its rewards or more: "
            "such rewards are far from Gaussian. For revenue and the like, use "
            "model=Bounded(low, high)."
        )

    cdef void see(self, Py_ssize_t arm, double reward) noexcept nogil:
        cdef int slot, vacant = -1
        for slot in reversed(range(SLOTS)):
            if not self.tallies[arm, slot] > 0:
                vacant = slot
            elif self.values[arm, slot] == reward:
                self.tallies[arm, slot] += 1
                return
        if vacant >= 0:
            self.values[arm, vacant], self.tallies[arm, vacant] = reward, 1
            return
        self.dropped[arm] += 1
        for slot in range(SLOTS):
            self.tallies[arm, slot] -= 1

    cdef void judge(self, Py_ssize_t arm) noexcept nogil:
        judge_repeats(self, arm)


cdef inline bint repeats(Repeats check, Py_ssize_t arm) noexcept nogil:
    cdef int slot
    cdef double most = 0, count = check.posterior.weights[arm]
    for slot in range(SLOTS):
        most = max(most, check.tallies[arm, slot])
    return 2 * (most + check.dropped[arm]) > count


cdef inline void judge_repeats(Repeats check, Py_ssize_t arm) noexcept nogil:
    cdef bint is_flagged = repeats(check, arm)
    check.flagged.put(arm, is_flagged)
    check.is_plain |= is_flagged and check.posterior.weights[arm] >= 10


@cython.final
cdef class Skewness(Repeats):
    """This also flags the arms whose rewards are skewed, or too few to tell. It looks for those
    only when the stopping rule holds, so that they change nothing until then."""

    cdef double[::1] origins  # Each arm's first reward is taken from the others.
    cdef double[:, ::1] power_sums  # These are the sums of the powers 0 to 3 of what is left.

    def __init__(self, posterior):
        Repeats.__init__(self, posterior)
        self.origins = self.keep("origins", self.posterior.n_arms)
        self.power_sums = self.keep("power_sums", (self.posterior.n_arms, 4))
        self.fewest = 20
        self.reason = (
            "No verdict is given while an arm repeats one value in about half its rewards or more, "
            "or its rewards are skewed: such rewards are far from Gaussian. For revenue and the "
            "like, use model=Bounded(low, high)."
        )

    cdef void see(self, Py_ssize_t arm, double reward) noexcept nogil:
        cdef double *sums = &self.power_sums[arm, 0]
        if sums[0] == 0:
            self.origins[arm] = reward
        cdef double x = (reward - self.origins[arm]) * 2.0 ** -32  # No sum of cubes can overflow.
        sums[0] += 1
        sums[1] += x
        sums[2] += x * x
        sums[3] += x * x * x
        Repeats.see(self, arm, reward)

    cdef double evidence(self, Py_ssize_t arm) noexcept nogil:
        """The evidence of skewness in nats, less an allowance for the number of arms."""
        cdef double *sums = &self.power_sums[arm, 0]
        cdef double n = sums[0], mean = sums[1] / n, variance = sums[2] / n - mean * mean
        cdef double cube = variance * sqrt(variance)
        if not (n >= 8 and cube > 1e-300):
            return 0
        cdef double skewness = (sums[3] / n - mean * (3 * variance + mean * mean)) / cube
        if not fabs(skewness) > SKEW_LEEWAY:
            return 0
        cdef double nats = skewness * skewness * (n + 1) * (n + 3) / (12 * (n - 2))
        return nats - log(self.posterior.n_arms / 2.0)

    cdef bint is_unfit(self, Py_ssize_t arm) noexcept nogil:
        cdef double nats = self.evidence(arm)
        self.is_plain |= nats > PLAIN
        return nats > SKEW_SUSPECT or self.posterior.weights[arm] < self.fewest

    cdef void judge(self, Py_ssize_t arm) noexcept nogil:
        # An arm's first few rewards look like repeats, which is no reason to wait for twenty.
        cdef bint was_unfit = self.flagged.has(arm) and self.posterior.weights[arm] > 3
        judge_repeats(self, arm)
        if was_unfit and self.is_unfit(arm):
            self.flagged.put(arm, True)

    cdef bint fails(self) noexcept nogil:
        cdef Py_ssize_t arm
        for arm in range(self.posterior.n_arms):
            if self.is_unfit(arm):
                self.flagged.put(arm, True)
        return self.flagged.size > 0

    cdef bint should_report(self) noexcept:
        cdef Py_ssize_t arm
        for arm in range(self.posterior.n_arms):
            if self.evidence(arm) > (SKEW_SUSPECT if self.flagged.has(arm) else PLAIN):
                return True
            if repeats(self, arm) and (self.is_plain or self.posterior.weights[arm] > 1):
                return True
        return False
