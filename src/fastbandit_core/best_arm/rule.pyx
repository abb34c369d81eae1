"""What the sampling rules of all searches share: pending pulls, and yielding to the test."""

import numpy as np

from libc.math cimport INFINITY
from libc.stdint cimport int64_t

from fastbandit_core.base.saved_data cimport SavedData
from fastbandit_core.base.state cimport DERIVED
from fastbandit_core.numerics.argmax cimport argmin, argmin_probabilities, weighted_choice


cdef void share_with_late_arms(
    SearchRule rule, const Py_ssize_t *arms, Py_ssize_t n, double fewest, double *ranks
) noexcept nogil:
    """Tie the ranks if an arm that awaits its warm-up rewards would take a batch to catch up."""
    cdef Py_ssize_t i
    cdef bint is_behind = False
    for i in range(n):
        is_behind |= fewest < rule.stats.counts[arms[i]]
    for i in range(n if is_behind else 0):
        ranks[i] = 0


cdef class SearchRule(SamplingRule):
    def __init__(self, stats, settings, SequentialTest test not None, bint counts_pending=True):
        """A rule that counts pending pulls reads only the means, and does its own warm-up."""
        SamplingRule.__init__(self, stats, settings, means_only=counts_pending)
        self.test, self.yields_to_test, self.counts_pending = test, True, counts_pending
        self.planned = self.posterior.weights
        if counts_pending:
            self.planned = self.keep_derived("planned", self.n_arms)
            self.keep_real("n_planned", &self.n_planned, DERIVED)

    cdef export_data(self, SavedData saved):
        SamplingRule.export_data(self, saved)
        if self.counts_pending:
            saved.put("pending", self.array("planned").astype(np.int64) - self.stats.counts)

    cdef import_data(self, SavedData saved):
        SamplingRule.import_data(self, saved)
        if self.counts_pending:
            pending = saved.get("pending", (self.n_arms,), np.int64)
            self.require("pending", 0 <= pending.min() and pending.max() <= 1e15)
            self.array("planned")[:] = np.add(pending, self.stats.counts, dtype=float)
            self.n_planned = self.array("planned").sum()

    cdef void inherit(self, SamplingRule old, const Py_ssize_t[::1] targets) noexcept:
        cdef Py_ssize_t arm
        for arm in range(old.n_arms if self.counts_pending else 0):
            if targets[arm] >= 0:
                self.planned[targets[arm]] = (<SearchRule> old).planned[arm]
                self.n_planned += (<SearchRule> old).planned[arm]

    cdef void add_choice(self, Py_ssize_t arm) noexcept nogil:
        self.planned[arm] += 1
        self.n_planned += 1

    cdef void add_unplanned(self, Py_ssize_t arm) noexcept nogil:
        self.n_planned += self.stats.counts[arm] - self.planned[arm]
        self.planned[arm] = self.stats.counts[arm]

    cdef void arm_changed(self, Py_ssize_t arm) noexcept nogil:
        if self.counts_pending and self.planned[arm] < self.stats.counts[arm]:
            self.add_unplanned(arm)

    cdef bint forced(self, const Py_ssize_t *arms, Py_ssize_t n, double *out) noexcept nogil:
        return self.test.may_steer and self.yields_to_test and self.test.steer(
            arms, n, &self.planned[0], self.has_pending(), out
        )

    cdef bint starved(
        self, const Py_ssize_t *arms, Py_ssize_t n, double enough, double *out
    ) noexcept nogil:
        cdef Py_ssize_t i
        cdef double fewest = INFINITY
        cdef int64_t needed = max(self.posterior.warmup, 1)
        cdef int64_t answered = self.stats.counts[arms[0]]
        for i in range(n):
            out[i] = self.planned[arms[i]]
            fewest, answered = min(fewest, out[i]), min(answered, self.stats.counts[arms[i]])
        if answered < needed and fewest >= max(enough, needed):
            share_with_late_arms(self, arms, n, fewest, out)
        return fewest < enough or answered < needed

    cdef Py_ssize_t select(self, Rng *rng) noexcept nogil:
        return SearchRule.select_among(self, &self.stats.all_arms[0], self.n_arms, rng)

    cdef Py_ssize_t select_among(
        self, const Py_ssize_t *arms, Py_ssize_t n, Rng *rng
    ) noexcept nogil:
        if n == 1:
            return arms[0]
        if self.forced(arms, n, &self.scratch[0]):
            return arms[max(weighted_choice(&self.scratch[0], n, 1, rng), 0)]
        return arms[self.sample(arms, n, rng)]

    cdef int probabilities(
        self, const Py_ssize_t *arms, Py_ssize_t n, const Rng *rng, double *out
    ) except -1:
        out[0] = 1
        if n > 1 and not self.forced(arms, n, out):
            self.sample_probabilities(arms, n, rng, out)
        return 0

    cdef void draw_scores(
        self, const Py_ssize_t *arms, Py_ssize_t n, Rng *rng, double *out
    ) noexcept nogil:
        cdef Py_ssize_t i
        SamplingRule.draw_scores(self, arms, n, rng, out)
        for i in range(n):
            if self.stats.counts[arms[i]] >= self.posterior.warmup:
                out[i] *= self.test.glr.sign

    cdef void rank(self, const Py_ssize_t *arms, Py_ssize_t n, double *out) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(n):
            out[i] = self.planned[arms[i]]

    cdef Py_ssize_t sample(self, const Py_ssize_t *arms, Py_ssize_t n, Rng *rng) noexcept nogil:
        self.rank(arms, n, &self.scratch[0])
        return argmin(&self.scratch[0], n, rng)

    cdef int sample_probabilities(
        self, const Py_ssize_t *arms, Py_ssize_t n, const Rng *rng, double *out
    ) except -1:
        self.rank(arms, n, out)
        argmin_probabilities(out, n, out)
        return 0
