"""Top-two sampling, with the rules whose challenger is the arm of least cost."""

import numpy as np

from libc.math cimport INFINITY, sqrt

from fastbandit_core.best_arm.top_two_probabilities cimport gather
from fastbandit_core.stopping.glr cimport has_zero_glr
from fastbandit_core.numerics.argmax cimport argmin_probabilities, argmin
from fastbandit_core.base.arrays cimport aligned
from fastbandit_core.finite.quadrature cimport probabilities_best
from fastbandit_core.rng cimport below, uniform

from fastbandit_core.base import checks

cdef Py_ssize_t FEW = 6  # leaders, which are quicker to weigh one by one than together


cdef class TopTwo(Sampler):
    cdef build_top_two(self, bint scheduled):
        self.build_sampler(scheduled)
        self.leads, self.challenges = aligned((2, self.n_arms))
        beta = self.settings["beta"]
        if not isinstance(beta, str):
            self.beta = self.settings["beta"] = checks.real("beta", beta, 0, 1, "()")
        elif beta != "adaptive":
            raise ValueError(f"beta must be 'adaptive' or a number, got {checks.show(beta)}")

    cdef double leader_share(self, Py_ssize_t leader, Py_ssize_t challenger) noexcept nogil:
        if self.beta > 0:
            return self.beta
        if leader == self.standings.leader:
            return self.standings.shares[challenger]
        return self.standings.compare(leader, challenger).share

    cdef Py_ssize_t sample(self, const Py_ssize_t *arms, Py_ssize_t n) noexcept nogil:
        cdef Py_ssize_t leader = self.lead(arms, n), challenger
        cdef double coin = uniform(&self.rng)
        if coin < self.beta:
            return arms[leader]
        challenger = arms[1 - leader if n == 2 else self.challenge(arms, n, leader)]
        leader = arms[leader]
        return leader if coin < TopTwo.leader_share(self, leader, challenger) else challenger

    cdef int sample_chances(self, const Py_ssize_t *arms, Py_ssize_t n, double *out) except -1:
        cdef Py_ssize_t i, count = 0
        cdef double *leads = &self.leads[0]
        self.lead_chances(arms, n, leads)
        for i in range(n):
            out[i], leads[i] = 0, leads[i] if leads[i] > 1e-15 else 0
            count += leads[i] > 0
        if count > FEW:
            return self.add_leaders(arms, n, leads, out)
        for i in range(n):
            if leads[i] > 0:
                self.add_leader(arms, n, i, leads, out)
        return 0

    cdef int add_leader(
        self, const Py_ssize_t *arms, Py_ssize_t n, Py_ssize_t leader,
        const double *leads, double *out
    ) except -1:
        cdef Py_ssize_t i
        cdef double *challenges = &self.challenges[0]
        cdef double share
        if n == 2:
            challenges[leader], challenges[1 - leader] = 0, 1
        else:
            self.challenge_chances(arms, n, leader, leads, challenges)
        for i in range(n):
            if challenges[i] > 0:
                share = self.leader_share(arms[leader], arms[i])
                out[leader] += leads[leader] * challenges[i] * share
                out[i] += leads[leader] * challenges[i] * (1 - share)
        return 0

    cdef int add_leaders(
        self, const Py_ssize_t *arms, Py_ssize_t n, double *leads, double *out
    ) except -1:
        return gather(self.standings, self.beta, arms, n).by_cost(leads, out)

    cdef void rank_leaders(self, const Py_ssize_t *arms, Py_ssize_t n, double *out) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(n):
            out[i] = -self.standings.merit(arms[i])

    cdef void rank_challengers(
        self, const Py_ssize_t *arms, Py_ssize_t n, Py_ssize_t leader, double *out
    ) noexcept nogil:
        cdef Py_ssize_t i
        cdef double merit = self.standings.merit(arms[leader]), other
        for i in range(n):
            other = self.standings.merit(arms[i])
            if arms[leader] == self.standings.leader:
                out[i] = self.standings.values[arms[i]]
            elif other == -INFINITY or has_zero_glr(merit, other, self.tolerance):
                out[i] = -1
            else:
                out[i] = self.standings.compare(arms[leader], arms[i]).value
        out[leader] = INFINITY

    cdef Py_ssize_t lead(self, const Py_ssize_t *arms, Py_ssize_t n) noexcept nogil:
        self.rank_leaders(arms, n, &self.scores[0])
        return argmin(&self.scores[0], n, &self.rng)

    cdef Py_ssize_t challenge(
        self, const Py_ssize_t *arms, Py_ssize_t n, Py_ssize_t leader
    ) noexcept nogil:
        self.rank_challengers(arms, n, leader, &self.scores[0])
        return argmin(&self.scores[0], n, &self.rng)

    cdef int lead_chances(self, const Py_ssize_t *arms, Py_ssize_t n, double *out) except -1:
        self.rank_leaders(arms, n, out)
        argmin_probabilities(out, n, out)
        return 0

    cdef int challenge_chances(
        self, const Py_ssize_t *arms, Py_ssize_t n, Py_ssize_t leader,
        const double *leads, double *out
    ) except -1:
        self.rank_challengers(arms, n, leader, out)
        argmin_probabilities(out, n, out)
        return 0


cdef class T3C(TopTwo):
    cdef build(self):
        self.build_top_two(False)
        self.places = aligned(self.n_arms, np.intp)
        if self.sign > 0:
            self.screen = self.keep_part("screen", LazyArgmaxSampler(self.posterior))

    cdef Py_ssize_t lead(self, const Py_ssize_t *arms, Py_ssize_t n) noexcept nogil:
        cdef Py_ssize_t i
        if n == self.n_arms and self.screen is not None:
            return self.screen.best(&self.rng)
        self.posterior.draw(arms, n, &self.rng, &self.scores[0])
        for i in range(n):
            self.scores[i] *= -self.sign
        return argmin(&self.scores[0], n, &self.rng)

    cdef Py_ssize_t challenge(
        self, const Py_ssize_t *arms, Py_ssize_t n, Py_ssize_t leader
    ) noexcept nogil:
        """Short cuts to the same law."""
        cdef Py_ssize_t i, arm = arms[leader], count = 0
        cdef Py_ssize_t *free = &self.places[0]
        cdef const double *means = &self.posterior.means[0]
        cdef const double *weights = &self.posterior.weights[0]
        cdef double sign = self.sign, epsilon = self.tolerance
        if n == self.n_arms and arm == self.standings.leader:
            return self.standings.random_nearest(&self.rng)
        # Arms with no rewards, or that look better than this leader, cost nothing.
        cdef double merit = sign * means[arm] if weights[arm] > 0 else -INFINITY
        for _ in range(n // 32):
            i = below(&self.rng, n)
            arm = arms[i]
            if i != leader and (has_zero_glr(merit, sign * means[arm], epsilon) or weights[arm] == 0):
                return i
        for i in range(n):
            if has_zero_glr(merit, sign * means[arms[i]], epsilon) or weights[arms[i]] == 0:
                free[count] = i
                count += i != leader
        if count == 0:
            return TopTwo.challenge(self, arms, n, leader)
        return free[below(&self.rng, count)]

    cdef int lead_chances(self, const Py_ssize_t *arms, Py_ssize_t n, double *out) except -1:
        return probabilities_best(self.posterior, arms, n, self.sign, out)

    cdef void arm_changed(self, Py_ssize_t arm) noexcept nogil:
        if self.screen is not None:
            self.screen.arm_changed(arm)

    cdef void all_changed(self) noexcept nogil:
        if self.screen is not None:
            self.screen.all_changed()


cdef class BestChallenger(TopTwo):
    cdef build(self):
        self.build_top_two(True)

    cdef Py_ssize_t sample(self, const Py_ssize_t *arms, Py_ssize_t n) noexcept nogil:
        if self.starved(arms, n, sqrt(self.planned()), &self.scores[0]):
            return arms[argmin(&self.scores[0], n, &self.rng)]
        return TopTwo.sample(self, arms, n)

    cdef int sample_chances(self, const Py_ssize_t *arms, Py_ssize_t n, double *out) except -1:
        if not self.starved(arms, n, sqrt(self.planned()), out):
            return TopTwo.sample_chances(self, arms, n, out)
        argmin_probabilities(out, n, out)
        return 0
