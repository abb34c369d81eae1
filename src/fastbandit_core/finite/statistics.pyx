"""The counts, the posterior and the warm-up of finitely many arms."""

import numpy as np

from libc.math cimport INFINITY

from fastbandit_core.base.saved_data cimport SavedData
from fastbandit_core.base.state cimport DERIVED
from fastbandit_core.finite.drift cimport copy_arms, make_drift
from fastbandit_core.rng cimport below, uniform


cdef inline double waiting_share(ArmStatistics stats, Py_ssize_t arm, Py_ssize_t n) noexcept nogil:
    """Return the probability of a waiting arm, one of n on offer. Its rewards may have been lost.

    A new arm gets a little under an even share. One that a window has forgotten was rarely worth
    choosing, so it gets only enough to finish its warm-up about twice in a window.
    """
    if stats.counts[arm] < stats.warmup:
        return 1.0 / (n + 1)
    return min(2.0 * stats.warmup / stats.drift.length, 1.0 / (n + 1))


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
        if warmup > 0:
            self.due = self.keep_part("due", Subset(self.n_arms, is_data=False))
            self.planned = self.keep_derived("planned", self.n_arms, np.int64)
            self.ready = np.empty(self.n_arms, np.intp)

    cdef export_data(self, SavedData saved):
        Stateful.export_data(self, saved)
        if self.warmup > 0:
            saved.put("warmup_pending", np.maximum(self.array("planned") - self.counts, 0))

    cdef import_data(self, SavedData saved):
        Stateful.import_data(self, saved)
        if self.warmup > 0:
            pending = saved.get("warmup_pending", (self.n_arms,), np.int64)
            self.require("warmup_pending", 0 <= pending.min() and pending.max() <= self.warmup)
            self.array("planned")[:] = pending + self.counts

    cdef int validate_state(self) except -1:
        self.require_range("counts", 0, 1e18)
        return self.require("counts", self.array("counts").sum(dtype=float) <= 1e18)

    cdef int rebuild_caches(self) except -1:
        cdef Py_ssize_t arm
        for arm in range(self.n_arms):
            self.rounds += self.counts[arm]
            self.check_warmup(arm)
        return 0

    cdef int validate_caches(self) except -1:
        cdef Py_ssize_t arm
        for arm in range(self.n_arms):
            self.require("warming", self.warming.has(arm) == (self.lacking(arm) > 0))
            self.require("due", self.warmup == 0 or self.due.has(arm) == self.is_due(arm))
        return 0

    cdef Py_ssize_t choose_warming(
        self, const Py_ssize_t *arms, Py_ssize_t n, Rng *rng
    ) noexcept nogil:
        cdef Py_ssize_t i, arm = -1, n_due = 0, n_warming = 0
        if n == self.n_arms:
            # If the warming arms are all due, or if every arm is waiting, none comes first.
            if self.due.size == self.warming.size or self.warming.size - self.due.size == n:
                return self.warming.order[below(rng, self.warming.size)]
            if self.due.size > 0:
                return self.due.order[below(rng, self.due.size)]
        for i in range(n):
            n_warming += self.warming.has(arms[i])
            if self.due.has(arms[i]):
                n_due += 1
                arm = arms[i] if below(rng, n_due) == 0 else arm
        if n_due > 0 or n_warming == 0:
            return arm
        arm = arms[below(rng, n)]
        if not self.warming.has(arm):
            return -1
        return arm if n_warming == n or uniform(rng) < n * waiting_share(self, arm, n) else -1

    cdef double warming_probabilities(
        self, const Py_ssize_t *arms, Py_ssize_t n, double *out
    ) noexcept:
        cdef Py_ssize_t i, n_due = 0, n_warming = 0
        cdef double rest = 1
        for i in range(n):
            n_due += self.due.has(arms[i])
            n_warming += self.warming.has(arms[i])
        for i in range(n):
            if n_due > 0:
                out[i] = self.due.has(arms[i]) * (1.0 / n_due)
            elif n_warming == n:
                out[i] = 1.0 / n
            else:
                out[i] = waiting_share(self, arms[i], n) if self.warming.has(arms[i]) else 0
                rest -= out[i]
        return 0 if n_due > 0 or n_warming == n else rest

    cdef void score_warming(
        self, const Py_ssize_t *arms, Py_ssize_t n, Rng *rng, double *scores
    ) noexcept:
        cdef Py_ssize_t i, first = self.choose_warming(arms, n, rng)
        for i in range(n):
            if self.warming.has(arms[i]):
                scores[i] = INFINITY if arms[i] == first or self.due.has(arms[i]) else -INFINITY

    cdef Py_ssize_t list_ready(self, const Py_ssize_t *arms, Py_ssize_t n) noexcept nogil:
        cdef Py_ssize_t i, n_ready = 0
        for i in range(n):
            self.ready[n_ready] = arms[i]
            n_ready += not self.warming.has(arms[i])
        return n_ready

    cdef void add_choice(self, Py_ssize_t arm) noexcept nogil:
        if self.due.has(arm):
            self.planned[arm] = max(self.planned[arm], self.counts[arm]) + 1
            self.due.put(arm, self.is_due(arm))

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
        for arm in range(old.n_arms):
            if targets[arm] >= 0:
                self.counts[targets[arm]] = old.counts[arm]
                self.rounds += old.counts[arm]
                if self.warmup > 0 and old.warmup > 0:
                    self.planned[targets[arm]] = old.planned[arm]
