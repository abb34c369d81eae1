"""Top-two Thompson sampling."""

import numpy as np

from libc.math cimport INFINITY, exp

from fastbandit_core.best_arm.top_two_probabilities cimport gather
from fastbandit_core.best_arm.tails cimport log_chances_of_rivals
from fastbandit_core.best_arm.top_two cimport T3C
from fastbandit_core.best_arm.challenger_sampler cimport ChallengerSampler
from fastbandit_core.base.arrays cimport address
from fastbandit_core.base.arm_indices cimport ArmIndices

from fastbandit_core.best_arm import parts

cdef int PLAIN_TRIES = 2
cdef double CLOSE = 1  # below this cost of the nearest rival, plain redraws often succeed


cdef class TTTS(T3C):
    cdef ChallengerSampler upset
    cdef Py_ssize_t wanted  # during `decide`, the place whose chance is needed; else -1

    cdef build(self):
        T3C.build(self)
        self.wanted = -1
        # The posterior knows nothing of epsilon, and an inexact cost may lag behind it.
        self.fixated = self.tolerance > 0 or not self.likelihood.exact
        self.upset = self.keep_part("upset", parts.upset(self.posterior, self.sign))

    cdef Py_ssize_t challenge(
        self, const Py_ssize_t *arms, Py_ssize_t n, Py_ssize_t leader
    ) noexcept nogil:
        cdef Py_ssize_t winner
        cdef double cost = self.standings.values[self.standings.nearest]
        if arms[leader] != self.standings.leader or cost < CLOSE:
            for _ in range(PLAIN_TRIES):
                winner = self.lead(arms, n)
                if winner != leader:
                    return winner
        winner = self.upset.draw(arms, n, leader, &self.rng)
        while winner < 0 or winner == leader:
            winner = self.lead(arms, n)
        return winner

    cdef int challenge_chances(
        self, const Py_ssize_t *arms, Py_ssize_t n, Py_ssize_t leader,
        const double *leads, double *out
    ) except -1:
        cdef Py_ssize_t i
        cdef double total = 0, top = -INFINITY
        cdef const double[::1] logs
        for i in range(n):
            out[i] = leads[i] if i != leader else 0
        if leads[leader] > 1 - 1e-4:  # the rivals' chances are then lost in the absolute error
            logs = log_chances_of_rivals(self.posterior, arms, n, leader, self.sign)
            for i in range(n):
                top = max(top, logs[i])
            for i in range(n):
                out[i] = exp(logs[i] - top)
        for i in range(n):
            total += out[i]
        for i in range(n):
            out[i] /= total
        return 0

    cdef int add_leaders(
        self, const Py_ssize_t *arms, Py_ssize_t n, double *leads, double *out
    ) except -1:
        cdef Py_ssize_t i, top = 0
        for i in range(n):
            top = i if leads[i] > leads[top] else top
        self.add_leader(arms, n, top, leads, out)
        return gather(self.standings, self.beta, arms, n).by_odds(leads, top, self.wanted, out)

    cdef void arm_changed(self, Py_ssize_t arm) noexcept nogil:
        T3C.arm_changed(self, arm)
        self.upset.arm_changed(arm)

    cdef void all_changed(self) noexcept nogil:
        cdef Py_ssize_t arm
        T3C.all_changed(self)
        for arm in range(self.n_arms):
            self.upset.arm_changed(arm)

    cdef Py_ssize_t choose_with_chance(self, ArmIndices arms, double *chance) except -1:
        """The choice comes first here: one arm's chance takes only the pairs that it is in."""
        chances = np.empty(arms.n)
        cdef Py_ssize_t arm = self.choose_from(arms), place = arms.position_of(arm)
        self.wanted = place
        try:
            self.chances_on_offer(arms, <double *> address(chances))
        finally:
            self.wanted = -1
        chance[0] = chances.item(place)
        return arm
