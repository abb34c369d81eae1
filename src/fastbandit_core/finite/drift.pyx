"""Forgetting, by a discount or a sliding window."""

import numpy as np

from libc.math cimport pow
from libc.stdint cimport int64_t

from fastbandit_core import checks

cdef double LEAST_WEIGHT = 1e-30  # as good as none, and far from underflow


cdef class Drift(Part):
    cdef Py_ssize_t add(self, Py_ssize_t arm, double reward) noexcept nogil:
        self.posterior.add(arm, reward, 1)
        return -1

    cdef bint catch_up(self) noexcept nogil:
        return False


cdef class Discount(Drift):
    """Each reward multiplies the weight of all earlier ones by the discount.

    Arms are aged when next touched, so that a batch costs O(rows + K).
    """

    cdef double discount
    cdef int64_t clock
    cdef int64_t[::1] aged_at

    def __cinit__(self, Posterior posterior not None, double discount):
        self.posterior, self.discount = posterior, discount
        self.keep_real("weight", &self.weight)
        self.keep_count("clock", &self.clock)
        self.aged_at = self.keep("aged_at", posterior.n_arms, np.int64)

    cdef void age(self, Py_ssize_t arm) noexcept nogil:
        cdef int64_t steps = self.clock - self.aged_at[arm]
        cdef double held = self.posterior.weights[arm], factor
        self.aged_at[arm] = self.clock
        if steps > 0 and held > LEAST_WEIGHT:
            factor = self.discount if steps == 1 else pow(self.discount, <double> steps)
            self.posterior.fade(arm, max(factor, LEAST_WEIGHT / held))

    cdef Py_ssize_t add(self, Py_ssize_t arm, double reward) noexcept nogil:
        self.clock += 1
        self.weight = self.discount * self.weight + 1
        self.age(arm)
        return Drift.add(self, arm, reward)

    cdef bint catch_up(self) noexcept nogil:
        cdef Py_ssize_t arm
        for arm in range(self.posterior.n_arms):
            self.age(arm)
        return True


cdef class Window(Drift):
    """Only the latest rewards count, whichever arms they came from."""

    cdef int64_t slot
    cdef Py_ssize_t[::1] arms
    cdef double[::1] rewards

    def __cinit__(self, Posterior posterior not None, Py_ssize_t length):
        self.posterior, self.drops = posterior, True
        self.keep_real("weight", &self.weight)
        self.keep_count("slot", &self.slot)
        self.arms = self.keep("arms", length, np.intp)
        self.rewards = self.keep("rewards", length)

    cdef Py_ssize_t add(self, Py_ssize_t arm, double reward) noexcept nogil:
        cdef Py_ssize_t dropped = -1, slot = self.slot
        cdef double old = self.rewards[slot], spread
        self.arms[slot], self.rewards[slot], dropped = arm, reward, self.arms[slot]
        self.slot = slot + 1 if slot + 1 < self.arms.shape[0] else 0
        self.posterior.add(arm, reward, 1)
        if self.weight < self.arms.shape[0]:
            self.weight += 1
            return -1
        spread = self.posterior.spreads[dropped]
        self.posterior.add(dropped, old, -1)
        # An outlier has left, and what remains of the spread is mostly its rounding error.
        if self.posterior.spreads[dropped] < 1e-6 * spread and self.posterior.scale == 0:
            self.recount(dropped)
        return dropped

    cdef void recount(self, Py_ssize_t arm) noexcept nogil:
        cdef Py_ssize_t slot
        if self.posterior.weights[arm] > 0:
            self.posterior.fade(arm, 0)
            for slot in range(self.arms.shape[0]):
                if self.arms[slot] == arm:
                    self.posterior.add(arm, self.rewards[slot], 1)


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
