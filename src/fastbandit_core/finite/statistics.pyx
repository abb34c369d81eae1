"""The counts, the posterior and the warm-up of finitely many arms."""

import numpy as np

from fastbandit_core.base.state cimport DERIVED
from fastbandit_core.finite.drift cimport copy_arms, make_drift
from fastbandit_core.rng cimport below


cdef class ArmStatistics(Stateful):
    def __cinit__(self, Posterior posterior not None, dict settings not None):
        self.n_arms = posterior.n_arms
        self.all_arms = np.arange(self.n_arms, dtype=np.intp)
        self.posterior = self.keep_part("posterior", posterior)
        self.counts = self.keep("counts", self.n_arms, np.int64)
        self.keep_count("rounds", &self.rounds, DERIVED)
        self.warming = self.keep_part("warming", Subset(self.n_arms, is_data=False))
        self.drift = make_drift(posterior, settings)
        if self.drift is not None:
            self.keep_part("drift", self.drift)

    cdef set_warmup(self, int64_t warmup):
        self.warmup, self.warming.size = warmup, self.n_arms if warmup > 0 else 0
        if self.drift is not None:
            self.drift.require_room(warmup * self.n_arms)

    cdef int validate_state(self) except -1:
        self.require_range("counts", 0, 1e18)
        return self.require("counts", self.array("counts").sum(dtype=float) <= 1e18)

    cdef int rebuild_caches(self) except -1:
        cdef Py_ssize_t arm
        for arm in range(self.n_arms):
            self.rounds += self.counts[arm]
            self.warming.put(arm, self.needs_warmup(arm))
        return 0

    cdef int validate_caches(self) except -1:
        cdef Py_ssize_t arm
        for arm in range(self.n_arms):
            self.require("warming", self.warming.has(arm) == self.needs_warmup(arm))
        return 0

    cdef Py_ssize_t choose_warming(
        self, const Py_ssize_t *arms, Py_ssize_t n, Rng *rng
    ) noexcept nogil:
        cdef Py_ssize_t i, arm = -1, found = 0
        if self.warming.size == 0:
            return -1
        if n == self.n_arms:
            return self.warming.order[below(rng, self.warming.size)]
        for i in range(n):
            if self.warming.has(arms[i]):
                found += 1
                arm = arms[i] if below(rng, found) == 0 else arm
        return arm

    cdef bint warming_probabilities(
        self, const Py_ssize_t *arms, Py_ssize_t n, double *out
    ) noexcept:
        cdef Py_ssize_t i, found = 0
        for i in range(n if self.warming.size > 0 else 0):
            found += self.warming.has(arms[i])
        for i in range(n if found > 0 else 0):
            out[i] = self.warming.has(arms[i]) * (1.0 / found)
        return found > 0

    cdef void add_batch(self, const Py_ssize_t *arms, const double[::1] rewards) noexcept:
        cdef Py_ssize_t row
        cdef bint statistics_only = self.posterior.statistics_only
        self.posterior.statistics_only = True
        for row in range(rewards.shape[0]):
            self.counts[arms[row]] += 1
            self.posterior.add(arms[row], rewards[row], 1)
        self.posterior.statistics_only = statistics_only
        self.rounds += rewards.shape[0]

    cdef void inherit(self, ArmStatistics old, const Py_ssize_t[::1] targets) noexcept:
        cdef Py_ssize_t arm
        if self.drift is None:
            copy_arms(self.posterior, old.posterior, targets)
        else:
            self.drift.inherit(old.drift, targets)
        self.posterior.inherit(old.posterior)
        for arm in range(old.n_arms):
            if targets[arm] >= 0:
                self.counts[targets[arm]] = old.counts[arm]
                self.rounds += old.counts[arm]
