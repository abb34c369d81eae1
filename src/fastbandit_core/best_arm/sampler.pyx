"""How a best-arm agent chooses: by its sampling rule, unless the verdict waits for certain arms."""

import numpy as np

from libc.stdint cimport uint64_t

from fastbandit_core.agent cimport Offer, Outcome
from fastbandit_core.stopping.mixture cimport LAG
from fastbandit_core.numerics.argmax cimport argmin_probabilities
from fastbandit_core.base.arrays cimport aligned
from fastbandit_core.finite.agent cimport FiniteAgent
from fastbandit_core.numerics.argmax cimport weighted_choice


cdef class Sampler(BestArmAgent):
    cdef build_sampler(self, bint scheduled):
        self.build_search(scheduled)
        self.steered, self.scheduled, self.laggard = True, scheduled, -1
        self.keep_count("laggard", &self.laggard)
        if scheduled:
            self.booked = self.keep("booked", self.n_arms, np.int64)
        self.scores = aligned(self.n_arms)

    cdef int validate_state(self) except -1:
        BestArmAgent.validate_state(self)
        if self.scheduled:
            self.require_range("booked", 0, 1e18)
        return self.require_range("laggard", -1, self.n_arms - 1)

    cdef Py_ssize_t choose(self, const Offer *offer) except -1 nogil:
        cdef Py_ssize_t arm = FiniteAgent.choose(self, offer)
        if self.scheduled:
            self.booked[arm] += 1
        return arm

    cdef int learn(self, const Outcome *outcome) except -1 nogil:
        BestArmAgent.learn(self, outcome)
        if self.scheduled:
            self.booked[outcome.arm] = max(self.booked[outcome.arm], self.pulls[outcome.arm])
        return 0

    cdef void note_change(self, Py_ssize_t arm) noexcept nogil:
        BestArmAgent.note_change(self, arm)
        if self.scheduled:
            self.booked[arm] = max(self.booked[arm], self.pulls[arm])

    cdef void inherit(self, FiniteAgent old, const Py_ssize_t *targets) noexcept:
        cdef Py_ssize_t arm
        BestArmAgent.inherit(self, old, targets)
        for arm in range(old.n_arms if self.scheduled else 0):
            if targets[arm] >= 0:
                self.booked[targets[arm]] = (<Sampler> old).booked[arm]

    cdef void review(self) noexcept nogil:
        self.laggard = -1
        if self.stopping is not None and (self.misfit is None or self.misfit.arms.size == 0):
            self.laggard = self.stopping.blocker
            if self.fixated and self.laggard < 0 and not self.done:
                self.laggard = self.neglected()

    cdef Py_ssize_t neglected(self) noexcept nogil:
        """The nearest rival, if the runner-up is another arm and is amply beaten; else -1."""
        cdef Py_ssize_t arm, second = self.standings.nearest
        cdef const double *means = &self.posterior.means[0]
        cdef double sign = self.sign
        for arm in range(self.n_arms):
            if self.pulls[second] == 0 or sign * means[arm] >= sign * means[second]:  # seldom
                if arm != self.standings.leader and self.standings.beats(arm, second):
                    second = arm
        if second != self.standings.nearest:
            if self.standings.values[second] > self.stopping.threshold() + LAG:
                return self.standings.nearest
        return -1

    cdef double planned(self) noexcept nogil:
        cdef Py_ssize_t arm
        cdef uint64_t total = 0
        for arm in range(self.n_arms):
            total += self.booked[arm]
        return total

    cdef bint starved(
        self, const Py_ssize_t *arms, Py_ssize_t n, double enough, double *out
    ) noexcept nogil:
        cdef Py_ssize_t i
        cdef const int64_t *booked = &self.booked[0]
        cdef const int64_t *pulls = &self.pulls[0]
        cdef int64_t fewest = booked[arms[0]], answered = pulls[arms[0]]
        for i in range(n):
            out[i] = booked[arms[i]]
            fewest, answered = min(fewest, booked[arms[i]]), min(answered, pulls[arms[i]])
        return fewest < enough or answered < max(self.posterior.warmup, 1)

    cdef bint urgent(self, const Py_ssize_t *arms, Py_ssize_t n, double *out) noexcept nogil:
        """Whether the stopping rule needs certain arms; if so, set the chance of each."""
        cdef Py_ssize_t i, found = 0, leader = self.standings.leader
        cdef double both
        if self.stopping is None or self.done or not self.steered:
            return False
        if self.laggard >= 0:  # mostly the less sampled of it and the leader
            both = self.pulls[leader] + self.pulls[self.laggard]
            for i in range(n):
                out[i] = 0
                if arms[i] == leader or arms[i] == self.laggard:
                    out[i] = 1 - self.pulls[arms[i]] / both
                    found += 1
            return found == 2
        if self.misfit is None or self.misfit.arms.size == 0:
            return False
        # Equal rewards look like a tiny variance, for which a rule would write the arm off.
        for i in range(n):
            out[i] = (
                not self.misfit.arms.has(arms[i])
                or 2 * self.n_arms * self.pulls[arms[i]] >= self.rounds
            )
            found += out[i] == 0
        argmin_probabilities(out, n, out)
        return found > 0

    cdef Py_ssize_t pick(self) noexcept nogil:
        return Sampler.pick_among(self, &self.every_arm[0], self.n_arms)

    cdef Py_ssize_t pick_among(self, const Py_ssize_t *arms, Py_ssize_t n) noexcept nogil:
        if n == 1:
            return arms[0]
        if n == self.n_arms:  # in order, so that the rule may take places for arms
            arms = &self.every_arm[0]
        if not Sampler.urgent(self, arms, n, &self.scores[0]):
            return self.sample(arms, n)
        return arms[max(weighted_choice(&self.scores[0], n, 1, &self.rng), 0)]

    cdef int chances(self, const Py_ssize_t *arms, Py_ssize_t n, double *out) except -1:
        out[0] = 1
        if n > 1 and not self.urgent(arms, n, out):
            self.sample_chances(arms, n, out)
        return 0

    cdef Py_ssize_t sample(self, const Py_ssize_t *arms, Py_ssize_t n) noexcept nogil:
        return FiniteAgent.pick_among(self, arms, n)

    cdef int sample_chances(self, const Py_ssize_t *arms, Py_ssize_t n, double *out) except -1:
        return FiniteAgent.chances(self, arms, n, out)
