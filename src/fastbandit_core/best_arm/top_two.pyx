"""Top-two sampling, with the rules whose challenger has the least GLR."""

import numpy as np

from libc.math cimport INFINITY, sqrt

from fastbandit_core.best_arm.top_two_probabilities cimport group_arms
from fastbandit_core.stopping.glr cimport has_zero_glr
from fastbandit_core.numerics.argmax cimport argmin_probabilities, argmin
from fastbandit_core.base.arrays cimport aligned
from fastbandit_core.finite.quadrature cimport probabilities_best
from fastbandit_core.rng cimport below, uniform

from fastbandit_core.base import checks

cdef Py_ssize_t FEW = 6  # This many leaders are quicker to handle one by one than together.


cdef class TopTwo(SearchRule):
    def __init__(self, stats, settings, test, counts_pending=False):
        SearchRule.__init__(self, stats, settings, test, counts_pending)
        self.glr = self.test.glr
        self.leads, self.challenges = aligned((2, self.n_arms))
        beta = settings["beta"]
        if not isinstance(beta, str):
            self.beta = settings["beta"] = checks.real("beta", beta, 0, 1, "()")
        elif beta != "adaptive":
            raise ValueError(f"beta must be 'adaptive' or a number, got {checks.show(beta)}")

    cdef double leader_share(self, Py_ssize_t leader, Py_ssize_t challenger) noexcept nogil:
        if self.beta > 0:
            return self.beta
        if leader == self.glr.leader:
            return self.glr.shares[challenger]
        return self.glr.compare(leader, challenger).share

    cdef Py_ssize_t sample(self, const Py_ssize_t *arms, Py_ssize_t n, Rng *rng) noexcept nogil:
        cdef Py_ssize_t leader = self.lead(arms, n, rng), challenger
        cdef double coin = uniform(rng)
        if coin < self.beta:
            return leader
        challenger = 1 - leader if n == 2 else self.challenge(arms, n, leader, rng)
        cdef double share = TopTwo.leader_share(self, arms[leader], arms[challenger])
        return leader if coin < share else challenger

    cdef int sample_probabilities(
        self, const Py_ssize_t *arms, Py_ssize_t n, const Rng *rng, double *out
    ) except -1:
        cdef Py_ssize_t i, count = 0
        self.lead_probabilities(arms, n, &self.leads[0])
        for i in range(n):
            out[i], self.leads[i] = 0, self.leads[i] if self.leads[i] > 1e-15 else 0
            count += self.leads[i] > 0
        if count > FEW:
            return self.add_leaders(arms, n, out)
        for i in range(n):
            if self.leads[i] > 0:
                self.add_leader(arms, n, i, out)
        return 0

    cdef int add_leader(
        self, const Py_ssize_t *arms, Py_ssize_t n, Py_ssize_t leader, double *out
    ) except -1:
        cdef Py_ssize_t i
        cdef double share
        if n == 2:
            self.challenges[leader], self.challenges[1 - leader] = 0, 1
        else:
            self.challenge_probabilities(arms, n, leader, &self.challenges[0])
        for i in range(n):
            if self.challenges[i] > 0:
                share = self.leader_share(arms[leader], arms[i])
                out[leader] += self.leads[leader] * self.challenges[i] * share
                out[i] += self.leads[leader] * self.challenges[i] * (1 - share)
        return 0

    cdef int add_leaders(self, const Py_ssize_t *arms, Py_ssize_t n, double *out) except -1:
        return group_arms(self.glr, self.beta, arms, n).add_t3c(&self.leads[0], out)

    cdef void rank_leaders(self, const Py_ssize_t *arms, Py_ssize_t n, double *out) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(n):
            out[i] = -self.glr.score(arms[i])

    cdef void rank_challengers(
        self, const Py_ssize_t *arms, Py_ssize_t n, Py_ssize_t leader, double *out
    ) noexcept nogil:
        cdef Py_ssize_t i
        cdef double score = self.glr.score(arms[leader]), other
        for i in range(n):
            other = self.glr.score(arms[i])
            if arms[leader] == self.glr.leader:
                out[i] = self.glr.values[arms[i]]
            elif other == -INFINITY or has_zero_glr(score, other, self.glr.epsilon):
                out[i] = -1
            else:
                out[i] = self.glr.compare(arms[leader], arms[i]).value
        out[leader] = INFINITY

    cdef Py_ssize_t lead(self, const Py_ssize_t *arms, Py_ssize_t n, Rng *rng) noexcept nogil:
        self.rank_leaders(arms, n, &self.scratch[0])
        return argmin(&self.scratch[0], n, rng)

    cdef Py_ssize_t challenge(
        self, const Py_ssize_t *arms, Py_ssize_t n, Py_ssize_t leader, Rng *rng
    ) noexcept nogil:
        self.rank_challengers(arms, n, leader, &self.scratch[0])
        return argmin(&self.scratch[0], n, rng)

    cdef int lead_probabilities(self, const Py_ssize_t *arms, Py_ssize_t n, double *out) except -1:
        self.rank_leaders(arms, n, out)
        argmin_probabilities(out, n, out)
        return 0

    cdef int challenge_probabilities(
        self, const Py_ssize_t *arms, Py_ssize_t n, Py_ssize_t leader, double *out
    ) except -1:
        self.rank_challengers(arms, n, leader, out)
        argmin_probabilities(out, n, out)
        return 0


cdef class T3C(TopTwo):
    def __init__(self, stats, settings, test):
        TopTwo.__init__(self, stats, settings, test)
        self.positions, self.wanted = aligned(self.n_arms, np.intp), -1
        self.grid = ProbabilityGrid(self.posterior, self.stats.all_arms, self.glr.sign)
        self.keep_part("grid", self.grid)
        if self.glr.sign > 0:
            self.sampler = self.keep_part("sampler", LazyArgmaxSampler(self.posterior))

    cdef Py_ssize_t lead(self, const Py_ssize_t *arms, Py_ssize_t n, Rng *rng) noexcept nogil:
        cdef Py_ssize_t i
        if n == self.n_arms and self.sampler is not None:
            return self.sampler.best(rng)
        self.posterior.draw(arms, n, rng, &self.scratch[0])
        for i in range(n):
            self.scratch[i] *= -self.glr.sign
        return argmin(&self.scratch[0], n, rng)

    cdef Py_ssize_t challenge(
        self, const Py_ssize_t *arms, Py_ssize_t n, Py_ssize_t leader, Rng *rng
    ) noexcept nogil:
        """These short cuts keep the distribution of `TopTwo.challenge`."""
        cdef Py_ssize_t i, arm = arms[leader], count = 0
        cdef Py_ssize_t *zeros = &self.positions[0]
        cdef const double *means = &self.posterior.means[0]
        cdef const double *weights = &self.posterior.weights[0]
        cdef double sign = self.glr.sign, epsilon = self.glr.epsilon
        if n == self.n_arms and arm == self.glr.leader:
            return self.glr.random_nearest(rng)
        # Arms with no rewards, or that look better than this leader, have a GLR of 0.
        cdef double score = sign * means[arm] if weights[arm] > 0 else -INFINITY
        for _ in range(n // 32):
            i = below(rng, n)
            arm = arms[i]
            if has_zero_glr(score, sign * means[arm], epsilon) or weights[arm] == 0:
                if i != leader:
                    return i
        for i in range(n):
            if has_zero_glr(score, sign * means[arms[i]], epsilon) or weights[arms[i]] == 0:
                zeros[count] = i
                count += i != leader
        if count == 0:
            return TopTwo.challenge(self, arms, n, leader, rng)
        return zeros[below(rng, count)]

    cdef int lead_probabilities(self, const Py_ssize_t *arms, Py_ssize_t n, double *out) except -1:
        if self.wanted >= 0:  # A service asks every round, which repays a grid.
            return self.grid.probabilities(arms, n, out)
        return probabilities_best(self.posterior, arms, n, self.glr.sign, out)

    cdef double probability(
        self, const Py_ssize_t *arms, Py_ssize_t n, Py_ssize_t position, const Rng *rng
    ) except -1 nogil:
        self.wanted = position
        try:
            return TopTwo.probability(self, arms, n, position, rng)
        finally:
            self.wanted = -1

    cdef void arm_changed(self, Py_ssize_t arm) noexcept nogil:
        self.grid.arm_changed(arm)
        if self.sampler is not None:
            self.sampler.arm_changed(arm)

    cdef void all_changed(self) noexcept nogil:
        self.grid.all_changed()
        if self.sampler is not None:
            self.sampler.all_changed()


cdef class BestChallenger(TopTwo):
    def __init__(self, stats, settings, test):
        TopTwo.__init__(self, stats, settings, test, counts_pending=True)

    cdef Py_ssize_t sample(self, const Py_ssize_t *arms, Py_ssize_t n, Rng *rng) noexcept nogil:
        if self.starved(arms, n, sqrt(self.n_planned), &self.scratch[0]):
            return argmin(&self.scratch[0], n, rng)
        return TopTwo.sample(self, arms, n, rng)

    cdef int sample_probabilities(
        self, const Py_ssize_t *arms, Py_ssize_t n, const Rng *rng, double *out
    ) except -1:
        if not self.starved(arms, n, sqrt(self.n_planned), out):
            return TopTwo.sample_probabilities(self, arms, n, rng, out)
        argmin_probabilities(out, n, out)
        return 0
