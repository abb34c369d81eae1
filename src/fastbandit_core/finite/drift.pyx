"""Forgetting, by a discount or a sliding window."""

import numpy as np

cimport cython
from libc.math cimport log, pow
from libc.stdint cimport int64_t
from libc.string cimport memcpy

from fastbandit_core.models.posterior cimport scale_weight

from fastbandit_core.base import checks

cdef double LEAST_WEIGHT = 1e-30  # as good as none, and far from underflow
cdef double MOST_INFLATION = 1000
cdef double MOST_LAG = 0.1        # in the log of a weight
cdef int64_t LEAST_LAG = 8        # rewards


cdef void copy_arms(Posterior new, Posterior old, const Py_ssize_t *targets) noexcept nogil:
    cdef Py_ssize_t arm = 0, target, run
    while arm < old.n_arms:  # most arms keep their neighbours
        target, run = targets[arm], 1
        if target >= 0:
            while arm + run < old.n_arms and targets[arm + run] == target + run:
                run += 1
            memcpy(&new.weights[target], &old.weights[arm], 8 * run)
            memcpy(&new.totals[target], &old.totals[arm], 8 * run)
            memcpy(&new.compensation[target], &old.compensation[arm], 8 * run)
            memcpy(&new.means[target], &old.means[arm], 8 * run)
            memcpy(&new.m2[target], &old.m2[arm], 8 * run)
        arm += run


cdef class Drift(Stateful):
    def __cinit__(self, Posterior posterior not None, *settings):
        self.posterior, self.inflation = posterior, 1
        self.keep_real("weight", &self.weight)

    cdef void allow_inflation(self) noexcept:
        pass

    cdef bint allow_lag(self) noexcept:
        return False

    cdef void reach(self, const Py_ssize_t *arms, Py_ssize_t n) noexcept nogil:
        pass

    cdef double kept(self, Py_ssize_t arm) noexcept nogil:
        return 1

    cdef Py_ssize_t add(self, Py_ssize_t arm, double reward) noexcept nogil:
        return -1

    cdef bint catch_up(self) noexcept nogil:
        return False

    cdef void inherit(self, Drift old, const Py_ssize_t *targets) noexcept nogil:
        pass


@cython.final
cdef class Discount(Drift):
    """Each reward multiplies the weight of all earlier ones by the discount.

    Statistics are held as they would stand at the start of a spell, in which each reward counts
    for more than the last. Only a new spell ages them, and then each arm when it is next touched,
    so that a batch costs O(rows + K). Without inflation a spell lasts for one reward.
    With a lag, the arms that nobody reads are aged only once in so many rewards.
    """

    cdef double discount
    cdef int64_t clock, span, lag
    cdef int64_t[::1] aged_at  # all the start of the spell, unless they are `behind` or lag
    cdef int64_t start
    cdef bint behind
    cdef int64_t last_steps    # most arms are equally old
    cdef double last_fall

    def __cinit__(self, Posterior posterior not None, double discount):
        self.discount = discount
        self.keep_count("clock", &self.clock)
        self.aged_at = self.keep("aged_at", posterior.n_arms, np.int64)

    cdef int validate_state(self) except -1:
        self.require_range("clock", 0, 1e18)
        self.require_range("aged_at", self.clock - self.span - self.lag, self.clock)
        return self.require_range("weight", 0, 1e18)

    cdef void allow_inflation(self) noexcept:
        self.span = <int64_t> (log(MOST_INFLATION) / -log(self.discount))

    cdef bint allow_lag(self) noexcept:
        cdef int64_t lag = <int64_t> (MOST_LAG / -log(self.discount))
        self.lag = lag if lag >= LEAST_LAG else 0
        return self.lag > 0

    cdef void reach(self, const Py_ssize_t *arms, Py_ssize_t n) noexcept nogil:
        cdef Py_ssize_t i
        self.start = self.clock
        for i in range(n):
            if self.aged_at[arms[i]] < self.clock:
                self.age(arms[i])
                self.posterior.refresh(arms[i])

    cdef double kept(self, Py_ssize_t arm) noexcept nogil:
        return self.fall(self.clock - self.clock % self.lag + self.lag - self.aged_at[arm])

    cdef inline double fall(self, int64_t steps) noexcept nogil:
        if steps <= 1:
            return self.discount if steps else 1
        if steps != self.last_steps:
            self.last_steps, self.last_fall = steps, pow(self.discount, <double> steps)
        return self.last_fall

    cdef inline void age(self, Py_ssize_t arm) noexcept nogil:
        cdef double held = self.posterior.weights[arm], factor
        if self.aged_at[arm] < self.start and held > LEAST_WEIGHT:
            factor = self.fall(self.start - self.aged_at[arm])
            if factor * held < LEAST_WEIGHT:
                factor = LEAST_WEIGHT / held
            scale_weight(self.posterior, arm, factor)
        self.aged_at[arm] = self.start

    cdef Py_ssize_t add(self, Py_ssize_t arm, double reward) noexcept nogil:
        self.clock += 1
        self.weight = self.discount * self.weight + 1
        if not self.behind:
            self.start = self.aged_at[arm]
        if self.clock - self.start > self.span:
            self.start = self.clock
            self.behind |= self.lag == 0 or self.clock % self.lag == 0
        self.age(arm)
        self.inflation = 1 / self.fall(self.clock - self.start)
        cdef double *mean = &self.posterior.means[arm]
        cdef double before = mean[0] if self.posterior.weights[arm] > 0 else reward
        self.posterior.add(arm, reward, self.inflation)
        if self.span > 0:  # weights that are not whole round, which would break ties
            mean[0] = min(max(mean[0], min(before, reward)), max(before, reward))
        return -1

    cdef bint catch_up(self) noexcept nogil:
        cdef Py_ssize_t arm
        if not self.behind:
            return False
        for arm in range(self.posterior.n_arms):
            self.age(arm)
        self.behind = False
        self.posterior.all_stale |= not self.posterior.statistics_only
        return True

    cdef void inherit(self, Drift old, const Py_ssize_t *targets) noexcept nogil:
        cdef Py_ssize_t arm
        cdef int64_t steps
        copy_arms(self.posterior, old.posterior, targets)
        for arm in range(old.posterior.n_arms):
            if targets[arm] >= 0:
                steps = (<Discount> old).clock - (<Discount> old).aged_at[arm]
                scale_weight(self.posterior, targets[arm], self.fall(steps))
                self.weight += self.posterior.weights[targets[arm]]


cdef class Window(Drift):
    """Only the latest rewards count, whichever arms they came from."""

    cdef int64_t slot             # the next to be written, in a ring of rewards
    cdef double[::1] rewards
    cdef Py_ssize_t[::1] arms
    cdef Py_ssize_t[::1] earlier  # the slot of the same arm's reward before this one
    cdef Py_ssize_t[::1] latest   # by arm: the slot of its last reward
    cdef double[::1] widest       # by arm: its greatest spread since it was last recounted

    def __cinit__(self, Posterior posterior not None, Py_ssize_t length):
        self.drops = True
        self.keep_count("slot", &self.slot)
        self.rewards = self.keep("rewards", length)
        self.arms = self.keep("arms", length, np.intp)
        self.earlier = self.keep("earlier", length, np.intp)
        self.latest = self.keep("latest", posterior.n_arms, np.intp)
        self.widest = self.keep("widest", posterior.n_arms)

    cdef int validate_state(self) except -1:
        cdef Py_ssize_t length = self.arms.shape[0]
        for name in ("slot", "earlier", "latest"):
            self.require_range(name, 0, length - 1)
        self.require_range("weight", 0, length)
        self.require_range("arms", 0, self.posterior.n_arms - 1)
        self.require_range("rewards", -checks.LARGEST, checks.LARGEST)
        return self.posterior.require_range("weights", 0, length)

    cdef Py_ssize_t add(self, Py_ssize_t arm, double reward) noexcept nogil:
        cdef Py_ssize_t slot = self.slot, dropped = self.arms[slot]
        cdef double old = self.rewards[slot]
        self.arms[slot], self.rewards[slot] = arm, reward
        self.earlier[slot], self.latest[arm] = self.latest[arm], slot
        self.slot = slot + 1 if slot + 1 < self.arms.shape[0] else 0
        self.posterior.add(arm, reward, 1)
        self.widest[arm] = max(self.widest[arm], self.posterior.m2[arm])
        if self.weight < self.arms.shape[0]:
            self.weight += 1
            return -1
        self.posterior.add(dropped, old, -1)
        # Once an outlier has left, its rounding error could swamp what remains.
        if self.posterior.m2[dropped] < 1e-6 * self.widest[dropped]:
            self.recount(dropped)
        return dropped

    cdef void inherit(self, Drift old, const Py_ssize_t *targets) noexcept nogil:
        cdef Py_ssize_t age, slot, length = self.arms.shape[0]
        for age in range(<Py_ssize_t> old.weight, 0, -1):
            slot = ((<Window> old).slot - age + length) % length
            if targets[(<Window> old).arms[slot]] >= 0:
                self.add(targets[(<Window> old).arms[slot]], (<Window> old).rewards[slot])

    cdef void recount(self, Py_ssize_t arm) noexcept nogil:
        cdef Py_ssize_t slot = self.latest[arm], held = <Py_ssize_t> self.posterior.weights[arm]
        self.posterior.clear(arm)
        for _ in range(held):
            self.posterior.add(arm, self.rewards[slot], 1)
            slot = self.earlier[slot]
        self.widest[arm] = self.posterior.m2[arm]


cdef Drift make_drift(Posterior posterior, dict settings, Py_ssize_t warmup):
    discount, window = settings.get("discount"), settings.get("window")
    if discount is not None and window is not None:
        raise ValueError("give either discount or window, not both")
    if discount is not None:
        discount = settings["discount"] = checks.real("discount", discount, 0, 1, "(]")
        return Discount(posterior, discount) if discount < 1 else None
    if window is None:
        return None
    window = settings["window"] = checks.count("window", window, 1, 10**8)
    if window <= warmup * posterior.n_arms:
        raise ValueError(
            f"a window of {window} cannot hold more than the {warmup * posterior.n_arms} rewards "
            "that this agent needs before it can compare its arms"
        )
    return Window(posterior, window)
