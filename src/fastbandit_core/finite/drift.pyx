"""Forgetting, by a discount or a sliding window."""

import numpy as np

cimport cython
from libc.math cimport log, pow, sqrt
from libc.stdint cimport int64_t

from fastbandit_core.base.saved_data cimport SavedData
from fastbandit_core.base.state cimport DERIVED
from fastbandit_core.models.posterior cimport scale_weight
from fastbandit_core.numerics.sliding_range cimport SlidingRange

from fastbandit_core.base import checks

cdef double LEAST_WEIGHT = 1e-30  # A weight this small is as good as none, but far from underflow.
cdef double MOST_INFLATION = 1000
cdef double MOST_LAG = 0.1        # The log of a lagging arm's weight is too high by at most this.
cdef int64_t LEAST_LAG = 8        # A lag of fewer rewards saves no time.


cdef void copy_arms(Posterior new, Posterior old, const Py_ssize_t[::1] targets) noexcept:
    cdef Py_ssize_t arm, target
    cdef bint is_whole = True
    for arm in range(old.n_arms):
        target = targets[arm]
        if target >= 0:
            new.weights[target], new.means[target] = old.weights[arm], old.means[arm]
            new.totals[target], new.compensation[target] = old.totals[arm], old.compensation[arm]
            new.m2[target] = old.m2[arm]
        elif old.weights[arm] > 0:
            is_whole = False
    new.inherit(old, is_whole)


cdef class Drift(Stateful):
    def __cinit__(self, Posterior posterior not None, *settings):
        self.posterior, self.inflation = posterior, 1
        # If the last batch ended in a long run, which the next may continue, this is its arm.
        self.keep_cache("open_run", (), np.intp, -1)

    cdef require_room(self, Py_ssize_t n_rewards):
        pass

    cdef void allow_inflation(self) noexcept:
        pass

    cdef bint allow_lag(self) noexcept:
        return False

    cdef void age_arms(self, const Py_ssize_t *arms, Py_ssize_t n) noexcept nogil:
        pass

    cdef double kept(self, Py_ssize_t arm) noexcept nogil:
        return 1

    cdef Py_ssize_t add(self, Py_ssize_t arm, double reward) noexcept nogil:
        return -1

    cdef bint catch_up(self) noexcept nogil:
        return False

    cdef void inherit(self, Drift old, const Py_ssize_t[::1] targets) noexcept:
        pass


@cython.final
cdef class Discount(Drift):
    """Each reward multiplies the weight of all earlier ones by the discount.

    An arm's statistics stand as they did when the clock was at its `aged_at`, so that a batch costs
    O(rows + K). With inflation, all arms stay at the start of an epoch, in which each new reward
    counts for more than the last. With a lag, arms that nobody reads are aged only now and then.
    """

    cdef double discount
    cdef int64_t clock         # This counts the rewards.
    cdef int64_t[::1] aged_at
    cdef int64_t start         # The clock stood here when this epoch began.
    cdef int64_t span, lag     # An epoch lasts for `span` rewards, and a lag for `lag`.
    cdef bint behind           # This is true if `catch_up` has arms to age.
    cdef int64_t last_steps    # Most arms are equally old, so the last power is remembered.
    cdef double last_decay

    def __cinit__(self, Posterior posterior not None, double discount):
        self.discount = discount
        self.keep_real("weight", &self.weight)
        self.keep_count("clock", &self.clock)
        self.aged_at = self.keep("aged_at", posterior.n_arms, np.int64)
        self.keep_real("inflation", &self.inflation, DERIVED)

    cdef int validate_state(self) except -1:
        self.require_range("clock", 0, 1e18)
        self.require_range("aged_at", 0, self.clock)
        return self.require_range("weight", 0, 1e18)

    cdef int rebuild_caches(self) except -1:
        cdef int64_t oldest = np.min(self.aged_at), newest = np.max(self.aged_at)
        self.start = oldest if self.span > 0 else self.clock
        # A release with other epochs or another lag may have left the arms too far behind.
        if self.clock - oldest > self.span + self.lag or (self.span > 0 and oldest < newest):
            self.start, self.behind = self.clock, True
            self.catch_up()
            self.posterior.refresh_all()
        self.inflation = 1 / self.decay(self.clock - self.start)
        return 0

    cdef void allow_inflation(self) noexcept:
        self.span = <int64_t> (log(MOST_INFLATION) / -log(self.discount))

    cdef bint allow_lag(self) noexcept:
        cdef int64_t lag = <int64_t> (MOST_LAG / -log(self.discount))
        self.lag = lag if lag >= LEAST_LAG else 0
        return self.lag > 0

    cdef void age_arms(self, const Py_ssize_t *arms, Py_ssize_t n) noexcept nogil:
        cdef Py_ssize_t i
        self.start = self.clock
        for i in range(n):
            if self.aged_at[arms[i]] < self.clock:
                self.age(arms[i])
                self.posterior.refresh(arms[i])

    cdef double kept(self, Py_ssize_t arm) noexcept nogil:
        return self.decay(self.clock - self.clock % self.lag + self.lag - self.aged_at[arm])

    cdef inline double decay(self, int64_t steps) noexcept nogil:
        if steps <= 1:
            return self.discount if steps else 1
        if steps != self.last_steps:
            self.last_steps, self.last_decay = steps, pow(self.discount, <double> steps)
        return self.last_decay

    cdef inline void age(self, Py_ssize_t arm) noexcept nogil:
        cdef double held = self.posterior.weights[arm], factor
        if self.aged_at[arm] < self.start and held > LEAST_WEIGHT:
            factor = self.decay(self.start - self.aged_at[arm])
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
        self.inflation = 1 / self.decay(self.clock - self.start)
        cdef double *mean = &self.posterior.means[arm]
        cdef double before = mean[0] if self.posterior.weights[arm] > 0 else reward
        if self.posterior.learns_noise and not self.posterior.statistics_only:
            # The square of the range fades as m2 does.
            self.posterior.shrink_range(reward, sqrt(self.discount))
        self.posterior.add(arm, reward, self.inflation)
        if self.span > 0:  # Inflated weights are rounded, which must not part equal means.
            mean[0] = min(max(mean[0], min(before, reward)), max(before, reward))
        return -1

    cdef bint catch_up(self) noexcept nogil:
        cdef Py_ssize_t arm
        if not self.behind:
            return False
        for arm in range(self.posterior.n_arms):
            self.age(arm)
        self.posterior.cover_means()
        self.behind = False
        self.posterior.all_stale |= not self.posterior.statistics_only
        return True

    cdef void inherit(self, Drift old, const Py_ssize_t[::1] targets) noexcept:
        cdef Py_ssize_t arm
        cdef int64_t steps
        copy_arms(self.posterior, old.posterior, targets)
        for arm in range(old.posterior.n_arms):
            if targets[arm] >= 0:
                steps = (<Discount> old).clock - (<Discount> old).aged_at[arm]
                scale_weight(self.posterior, targets[arm], self.decay(steps))
                self.weight += self.posterior.weights[targets[arm]]


@cython.final
cdef class Window(Drift):
    """Only the latest rewards count, whichever arms they came from."""

    cdef int64_t slot             # The next reward goes here, in a ring buffer.
    cdef double[::1] rewards
    cdef Py_ssize_t[::1] arms
    cdef Py_ssize_t[::1] earlier  # Each slot names the slot of its arm's previous reward.
    cdef Py_ssize_t[::1] latest   # Each arm names the slot of its last reward.
    cdef double[::1] largest_m2   # This is each arm's largest m2 since it was last recounted.
    cdef SlidingRange extremes    # This is None unless the model learns the noise.

    def __cinit__(self, Posterior posterior not None, Py_ssize_t length):
        self.drops_rewards, self.length = True, length
        self.keep_real("weight", &self.weight, DERIVED)
        self.keep_count("slot", &self.slot, DERIVED)
        self.rewards = self.keep_derived("rewards", length)
        self.arms = self.keep_derived("arms", length, np.intp)
        self.earlier = self.keep_derived("earlier", length, np.intp)
        self.latest = self.keep_derived("latest", posterior.n_arms, np.intp)
        self.largest_m2 = self.keep_cache("largest_m2", posterior.n_arms)
        if posterior.learns_noise:
            self.extremes = self.keep_part("extremes", SlidingRange(self.rewards))

    cdef require_room(self, Py_ssize_t n_rewards):
        if self.arms.shape[0] <= n_rewards:
            raise ValueError(
                f"a window of {self.arms.shape[0]} cannot hold more than the {n_rewards} rewards "
                "that this agent needs before it can compare its arms"
            )

    cdef oldest_first(self, str name):
        return self.array(name)[np.arange(self.slot - <int64_t> self.weight, self.slot)]

    cdef export_data(self, SavedData saved):
        saved.put("arms", self.oldest_first("arms"))
        saved.put("rewards", self.oldest_first("rewards"))

    cdef import_data(self, SavedData saved):
        cdef const Py_ssize_t[:] arms = saved.get("arms", (-1,), np.intp)
        cdef const double[:] rewards = saved.get("rewards", (arms.shape[0],))
        cdef Py_ssize_t i
        self.require("arms", arms.shape[0] <= self.arms.shape[0])
        for i in range(arms.shape[0]):
            self.require("arms", 0 <= arms[i] < self.posterior.n_arms)
            self.push(arms[i], rewards[i])
        self.weight = arms.shape[0]

    cdef int validate_state(self) except -1:
        self.require_range("rewards", -checks.LARGEST, checks.LARGEST)
        return self.posterior.require_range("weights", 0, self.arms.shape[0])

    cdef int rebuild_caches(self) except -1:
        self.largest_m2[:] = self.posterior.m2
        self.report_range()
        if self.posterior.all_stale:
            self.posterior.refresh_all()
        return 0

    cdef inline void report_range(self) noexcept nogil:
        if self.extremes is not None:
            self.posterior.set_range(self.extremes.least, self.extremes.greatest)

    cdef inline void push(self, Py_ssize_t arm, double reward) noexcept nogil:
        cdef Py_ssize_t slot = self.slot
        self.arms[slot], self.rewards[slot] = arm, reward
        self.earlier[slot], self.latest[arm] = self.latest[arm], slot
        self.slot = slot + 1 if slot + 1 < self.arms.shape[0] else 0
        if self.extremes is not None:
            self.extremes.take(slot)

    cdef Py_ssize_t add(self, Py_ssize_t arm, double reward) noexcept nogil:
        cdef Py_ssize_t dropped = self.arms[self.slot]
        cdef double old = self.rewards[self.slot]
        self.push(arm, reward)
        self.posterior.add(arm, reward, 1)
        self.largest_m2[arm] = max(self.largest_m2[arm], self.posterior.m2[arm])
        if self.weight < self.arms.shape[0]:
            self.weight += 1
            self.report_range()
            return -1
        self.posterior.add(dropped, old, -1)
        # Once an outlier has left, its rounding error could swamp what remains.
        if self.posterior.m2[dropped] < 1e-6 * self.largest_m2[dropped]:
            self.recount(dropped)
        self.report_range()
        return dropped

    cdef void inherit(self, Drift old, const Py_ssize_t[::1] targets) noexcept:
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
        self.largest_m2[arm] = self.posterior.m2[arm]


cdef Drift make_drift(Posterior posterior, dict settings):
    discount, window = settings.get("discount"), settings.get("window")
    if discount is not None and window is not None:
        raise ValueError("give either discount or window, not both")
    if discount is not None:
        discount = settings["discount"] = checks.real("discount", discount, 0, 1, "(]")
        return Discount(posterior, discount) if discount < 1 else None
    if window is None:
        return None
    window = settings["window"] = checks.count("window", window, 1, 10**8)
    return Window(posterior, window)
