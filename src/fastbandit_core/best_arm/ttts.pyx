"""Top-two Thompson sampling."""

from libc.math cimport INFINITY, exp

from fastbandit_core.best_arm.top_two_probabilities cimport group_arms
from fastbandit_core.best_arm.tails cimport log_rival_probabilities
from fastbandit_core.best_arm.top_two cimport T3C
from fastbandit_core.best_arm.challenger_sampler cimport ChallengerSampler
from fastbandit_core.rng cimport Rng

from fastbandit_core.best_arm import parts

cdef int PLAIN_TRIES = 2
cdef double CLOSE = 1  # While the nearest rival's GLR is below this, plain redraws often succeed.


cdef class TTTS(T3C):
    """The challenger is the best arm of another draw, given that it is not the leader."""

    cdef ChallengerSampler challengers

    def __init__(self, stats, settings, test):
        T3C.__init__(self, stats, settings, test)
        # The posterior knows nothing of epsilon, and an approximate GLR may lag behind it.
        self.test.guards_nearest = self.glr.epsilon > 0 or not self.glr.likelihood.exact
        sampler = parts.challenger_sampler(self.posterior, self.glr.sign)
        self.challengers = self.keep_part("challengers", sampler)

    cdef Py_ssize_t challenge(
        self, const Py_ssize_t *arms, Py_ssize_t n, Py_ssize_t leader, Rng *rng
    ) noexcept nogil:
        cdef Py_ssize_t winner
        cdef double nearest = self.glr.values[self.glr.nearest]
        if arms[leader] != self.glr.leader or nearest < CLOSE:
            for _ in range(PLAIN_TRIES):
                winner = self.lead(arms, n, rng)
                if winner != leader:
                    return winner
        winner = self.challengers.draw(arms, n, leader, rng)
        while winner < 0 or winner == leader:
            winner = self.lead(arms, n, rng)
        return winner

    cdef int challenge_probabilities(
        self, const Py_ssize_t *arms, Py_ssize_t n, Py_ssize_t leader, double *out
    ) except -1:
        cdef Py_ssize_t i
        cdef double total = 0, top = -INFINITY
        cdef const double[::1] logs
        for i in range(n):
            out[i] = self.leads[i] if i != leader else 0
        if self.leads[leader] > 1 - 1e-4:  # The rivals' probabilities are then lost in the error.
            logs = log_rival_probabilities(self.posterior, arms, n, leader, self.glr.sign)
            for i in range(n):
                top = max(top, logs[i])
            for i in range(n):
                out[i] = exp(logs[i] - top)
        for i in range(n):
            total += out[i]
        for i in range(n):
            out[i] /= total
        return 0

    cdef int add_leaders(self, const Py_ssize_t *arms, Py_ssize_t n, double *out) except -1:
        cdef Py_ssize_t i, top = 0
        for i in range(n):
            top = i if self.leads[i] > self.leads[top] else top
        self.add_leader(arms, n, top, out)
        groups = group_arms(self.glr, self.beta, arms, n)
        return groups.add_ttts(&self.leads[0], top, self.wanted, out)

    cdef void arm_changed(self, Py_ssize_t arm) noexcept nogil:
        T3C.arm_changed(self, arm)
        self.challengers.arm_changed(arm)

    cdef void all_changed(self) noexcept nogil:
        cdef Py_ssize_t arm
        T3C.all_changed(self)
        for arm in range(self.n_arms):
            self.challengers.arm_changed(arm)
