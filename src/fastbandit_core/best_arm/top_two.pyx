"""Top-two sampling, with the rules whose challenger is the arm of least cost."""

import numpy as np

from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY, sqrt

from fastbandit_core.best_arm.ties cimport chances_least, least
from fastbandit_core.finite.quadrature cimport chances_best
from fastbandit_core.rng cimport below, uniform
from fastbandit_core.state cimport aligned

from fastbandit_core import checks


cdef class TopTwo(Sampler):
    cdef build_top_two(self, bint scheduled):
        self.build_sampler(scheduled)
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
        return self.standings.duel(leader, challenger).share

    cdef Py_ssize_t sample(self, const Py_ssize_t *arms, Py_ssize_t n) noexcept nogil:
        cdef Py_ssize_t leader = self.lead(arms, n), challenger
        cdef double coin = uniform(&self.rng)
        if coin < self.beta:
            return arms[leader]
        challenger = arms[1 - leader if n == 2 else self.challenge(arms, n, leader)]
        leader = arms[leader]
        return leader if coin < TopTwo.leader_share(self, leader, challenger) else challenger

    cdef int sample_chances(self, const Py_ssize_t *arms, Py_ssize_t n, double *out) except -1:
        cdef Py_ssize_t i, j
        cdef double[::1] leads = np.empty(n), challenges = np.empty(n)
        cdef double share
        self.lead_chances(arms, n, &leads[0])
        for i in range(n):
            out[i] = 0
        for i in range(n):
            if leads[i] > 1e-15:
                PyErr_CheckSignals()
                if n == 2:
                    challenges[i], challenges[1 - i] = 0, 1
                else:
                    self.challenge_chances(arms, n, i, &leads[0], &challenges[0])
                for j in range(n):
                    if challenges[j] > 0:
                        share = self.leader_share(arms[i], arms[j])
                        out[i] += leads[i] * challenges[j] * share
                        out[j] += leads[i] * challenges[j] * (1 - share)
        return 0

    cdef void rank_leaders(self, const Py_ssize_t *arms, Py_ssize_t n, double *out) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(n):
            out[i] = -self.standings.merit(arms[i])

    cdef void rank_challengers(
        self, const Py_ssize_t *arms, Py_ssize_t n, Py_ssize_t leader, double *out
    ) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(n):
            if arms[leader] == self.standings.leader:
                out[i] = self.standings.costs[arms[i]]
            else:
                out[i] = self.standings.duel(arms[leader], arms[i]).cost
        out[leader] = INFINITY

    cdef Py_ssize_t lead(self, const Py_ssize_t *arms, Py_ssize_t n) noexcept nogil:
        self.rank_leaders(arms, n, &self.scores[0])
        return least(&self.scores[0], n, &self.rng)

    cdef Py_ssize_t challenge(
        self, const Py_ssize_t *arms, Py_ssize_t n, Py_ssize_t leader
    ) noexcept nogil:
        self.rank_challengers(arms, n, leader, &self.scores[0])
        return least(&self.scores[0], n, &self.rng)

    cdef int lead_chances(self, const Py_ssize_t *arms, Py_ssize_t n, double *out) except -1:
        self.rank_leaders(arms, n, out)
        chances_least(out, n, out)
        return 0

    cdef int challenge_chances(
        self, const Py_ssize_t *arms, Py_ssize_t n, Py_ssize_t leader,
        const double *leads, double *out
    ) except -1:
        self.rank_challengers(arms, n, leader, out)
        chances_least(out, n, out)
        return 0


cdef class T3C(TopTwo):
    cdef build(self):
        self.build_top_two(False)
        self.places = aligned(self.n_arms, np.intp)
        if self.sign > 0:
            self.screen = self.adopt("screen", Screen(self.posterior))

    cdef Py_ssize_t lead(self, const Py_ssize_t *arms, Py_ssize_t n) noexcept nogil:
        cdef Py_ssize_t i
        if n == self.n_arms and self.screen is not None:
            return self.screen.best(&self.rng)
        self.posterior.draw(arms, n, &self.rng, &self.scores[0])
        for i in range(n):
            self.scores[i] *= -self.sign
        return least(&self.scores[0], n, &self.rng)

    cdef Py_ssize_t challenge(
        self, const Py_ssize_t *arms, Py_ssize_t n, Py_ssize_t leader
    ) noexcept nogil:
        """Short cuts to the same law."""
        cdef Py_ssize_t i, arm = arms[leader], count = 0
        cdef Py_ssize_t *free = &self.places[0]
        cdef const double *means = &self.posterior.means[0]
        cdef const double *weights = &self.posterior.weights[0]
        cdef double sign = self.sign, bar = sign * means[arm] + self.tolerance
        if n == self.n_arms and arm == self.standings.leader:
            return self.standings.any_nearest(&self.rng)
        # Arms with no rewards, or that look better than this leader, cost nothing.
        bar = bar if weights[arm] > 0 else -INFINITY
        for _ in range(n // 32):
            i = below(&self.rng, n)
            if i != leader and (sign * means[arms[i]] >= bar or weights[arms[i]] == 0):
                return i
        for i in range(n):
            if sign * means[arms[i]] >= bar or weights[arms[i]] == 0:
                free[count] = i
                count += i != leader
        if count == 0:
            return TopTwo.challenge(self, arms, n, leader)
        return free[below(&self.rng, count)]

    cdef int lead_chances(self, const Py_ssize_t *arms, Py_ssize_t n, double *out) except -1:
        return chances_best(self.posterior, arms, n, self.sign, out)

    cdef void revise(self, Py_ssize_t arm) noexcept nogil:
        if self.screen is not None:
            self.screen.revise(arm)

    cdef void revise_all(self) noexcept nogil:
        if self.screen is not None:
            self.screen.revise_all()


cdef class BestChallenger(TopTwo):
    cdef build(self):
        self.build_top_two(True)

    cdef Py_ssize_t sample(self, const Py_ssize_t *arms, Py_ssize_t n) noexcept nogil:
        if self.starved(arms, n, sqrt(self.planned()), &self.scores[0]):
            return arms[least(&self.scores[0], n, &self.rng)]
        return TopTwo.sample(self, arms, n)

    cdef int sample_chances(self, const Py_ssize_t *arms, Py_ssize_t n, double *out) except -1:
        if not self.starved(arms, n, sqrt(self.planned()), out):
            return TopTwo.sample_chances(self, arms, n, out)
        chances_least(out, n, out)
        return 0
