"""Each arm's mean reward, whatever the context."""

import numpy as np


cdef void fit_prior(ArmMeans arms) noexcept:
    """Estimate the spread by moments, with each arm weighed by the precision of its mean.

    One more arm is counted, as far out as a single reward is. So a few alike do not rule out
    another that differs.
    """
    cdef Py_ssize_t arm
    cdef double weight, gap, total = 0, shift = 0, within = 0, freedom = 0, excess = 0, squares = 0
    cdef double overall = arms.total_m2 / arms.count
    for arm in range(arms.n_arms):
        weight = arms.counts[arm] / (arms.counts[arm] + arms.strength)
        total += weight
        shift += weight * (arms.means[arm] - arms.mean)
        within += arms.m2[arm]
        freedom += max(arms.counts[arm] - 1, 0)
    arms.centre = arms.mean + (shift / total if total > 0 else 0)
    arms.noise = (within + overall) / (freedom + 1)
    if not arms.noise > 0:
        return
    for arm in range(arms.n_arms):
        if arms.counts[arm] > 0:
            weight = (arms.counts[arm] / (arms.counts[arm] + arms.strength)) ** 2
            gap = arms.means[arm] - arms.centre
            excess += weight * (gap * gap - arms.noise / arms.counts[arm])
            squares += weight
    cdef double spread = (max(excess, 0) + overall) / (squares + 1)
    arms.strength = min(max(arms.noise / spread, 1e-6), 1e6)


cdef class ArmMeans(Stateful):
    def __cinit__(self, Py_ssize_t n_arms):
        self.n_arms, self.strength = n_arms, 1
        self.counts = self.keep("counts", n_arms, np.int64)
        self.means, self.m2 = self.keep("means", n_arms), self.keep("m2", n_arms)
        self.keep_count("overall_count", &self.count)
        self.keep_real("overall_mean", &self.mean)
        self.keep_real("overall_m2", &self.total_m2)
        self.keep_real("centre", &self.centre)
        self.keep_real("strength", &self.strength)
        self.keep_real("noise", &self.noise)

    cdef int validate_state(self) except -1:
        for name in ("counts", "overall_count"):
            self.require_range(name, 0, 2.0**61)
        for name in ("means", "overall_mean", "centre"):
            self.require_range(name, -1e101, 1e101)
        for name in ("m2", "overall_m2", "noise"):
            self.require_range(name, 0, 1e250)
        return self.require_range("strength", 1e-6, 1e6)

    cdef ArmMeans rearranged(self, sources):
        cdef ArmMeans out = ArmMeans(len(sources))
        kept = sources[sources >= 0]
        for name, array in out.state_arrays.items():
            if array.ndim:
                array[:len(kept)] = self.array(name)[kept]
            else:
                array[...] = self.array(name)
        return out

    cdef void add(self, Py_ssize_t arm, double reward) noexcept:
        cdef double gap = reward - self.means[arm], overall_gap = reward - self.mean
        cdef bint had_noise = self.noise > 0
        self.counts[arm] += 1
        self.means[arm] += gap / self.counts[arm]
        self.m2[arm] += gap * (reward - self.means[arm])
        self.count += 1
        self.mean += overall_gap / self.count
        self.total_m2 += overall_gap * (reward - self.mean)
        # A fit reads every arm, so with many arms it is made less often.
        if self.count % (1 + self.n_arms // 8) == 0 or self.count == 1 or (
            self.total_m2 > 0 and not had_noise
        ):
            fit_prior(self)

    cdef double predict(self, Py_ssize_t arm) noexcept:
        cdef double weight = self.counts[arm] / (self.counts[arm] + self.strength)
        return self.centre + weight * (self.means[arm] - self.centre)

    cdef double variance(self, Py_ssize_t arm) noexcept:
        """An arm that is noisier than the rest has its own noise, and a quieter one has theirs."""
        cdef double n = self.counts[arm] + self.strength
        return max(self.noise, self.m2[arm] / (n + 1)) / n
