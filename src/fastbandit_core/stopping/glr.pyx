"""The leading arm and the Chernoff statistic, kept up to date."""

import numpy as np

from libc.math cimport INFINITY
from libc.stdint cimport uint64_t

from fastbandit_core.numerics.argmax cimport tie_key
from fastbandit_core.rng cimport below


cdef class GLRStatistics(Stateful):
    def __init__(self, Py_ssize_t n_arms):
        self.n_arms = n_arms
        self.least = self.keep("least", 2 * n_arms)
        self.values = self.least[n_arms:]
        self.ties = self.keep("ties", 2 * n_arms, np.int64, 1)
        self.keep_count("rounds", &self.rounds)
        self.keep_count("leader", &self.leader)
        self.keep_count("nearest", &self.nearest)

    cdef int validate_state(self) except -1:
        self.require_range("ties", 0, self.n_arms)
        self.require_range("leader", 0, self.n_arms - 1)
        return self.require_range("nearest", 0, self.n_arms - 1)

    cdef void rank(self, Py_ssize_t arm) noexcept nogil:
        cdef double *least = &self.least[0]
        cdef int64_t *ties = &self.ties[0]
        cdef Py_ssize_t node = self.n_arms - 1 if arm < 0 else (self.n_arms + arm) >> 1
        cdef double left, right
        while node > 0:
            left, right = least[2 * node], least[2 * node + 1]
            least[node] = min(left, right)
            ties[node] = (left <= right) * ties[2 * node] + (right <= left) * ties[2 * node + 1]
            node = node - 1 if arm < 0 else node >> 1
        node = 1
        while node < self.n_arms:
            node = 2 * node + (least[2 * node + 1] < least[2 * node])
        self.nearest = node - self.n_arms

    cdef Py_ssize_t random_nearest(self, Rng *rng) noexcept nogil:
        cdef Py_ssize_t node = 1
        cdef int64_t ticket, held
        if self.ties[1] == 1:
            return self.nearest
        ticket = below(rng, self.ties[1])
        while node < self.n_arms:
            node *= 2
            held = self.ties[node] if self.least[node] == self.least[1] else 0
            if ticket >= held:
                node, ticket = node + 1, ticket - held
        return node - self.n_arms


cdef class ArmGLR(GLRStatistics):
    def __init__(self, Likelihood likelihood not None, double sign, double epsilon):
        GLRStatistics.__init__(self, likelihood.posterior.n_arms)
        self.likelihood, self.sign = likelihood, sign
        self.epsilon, self.shift = epsilon, epsilon / likelihood.unit
        self.shares = self.keep("shares", self.n_arms)
        self.keep_count("salt", &self.salt)

    cdef int validate_state(self) except -1:
        GLRStatistics.validate_state(self)
        return self.require("least", not np.less(self.values, 0).any())

    cdef PairwiseGLR compare(self, Py_ssize_t first, Py_ssize_t second) noexcept nogil:
        cdef PairwiseGLR contest
        if self.sign > 0:
            return self.likelihood.glr(first, second, self.shift)
        contest = self.likelihood.glr(second, first, self.shift)
        contest.share = 1 - contest.share
        return contest

    cdef double merit(self, Py_ssize_t arm) noexcept nogil:
        if self.likelihood.posterior.weights[arm] == 0:
            return -INFINITY
        return self.sign * self.likelihood.posterior.means[arm]

    cdef bint beats(self, Py_ssize_t first, Py_ssize_t second) noexcept nogil:
        cdef double own = ArmGLR.merit(self, first), other = ArmGLR.merit(self, second)
        return own > other or (own == other and tie_key(self.salt, first) > tie_key(self.salt, second))

    cdef void open(self, int64_t salt) noexcept nogil:
        cdef Py_ssize_t arm, leader = 0
        cdef uint64_t top = 0
        for arm in range(self.n_arms):
            if tie_key(salt, arm) > top:
                leader, top = arm, tie_key(salt, arm)
            self.values[arm], self.shares[arm] = 0, 0.5
        self.salt, self.leader, self.values[leader] = salt, leader, INFINITY
        GLRStatistics.rank(self, -1)

    cdef void update(self, Py_ssize_t arm) noexcept nogil:
        cdef Py_ssize_t rival, first = arm, last = arm + 1, leader = self.leader
        cdef const double *means = &self.likelihood.posterior.means[0]
        cdef double bar = ArmGLR.merit(self, leader)
        cdef PairwiseGLR contest
        if arm < 0 or arm == leader or (
            self.sign * means[arm] >= bar and ArmGLR.beats(self, arm, leader)
        ):
            arm, first, last = -1, 0, self.n_arms
            for rival in range(self.n_arms):
                if rival != leader and self.sign * means[rival] >= bar:
                    if ArmGLR.beats(self, rival, leader):
                        leader, bar = rival, ArmGLR.merit(self, rival)
            self.leader, self.values[leader] = leader, INFINITY
        for rival in range(first, last):
            if rival != leader:
                contest = ArmGLR.compare(self, leader, rival)
                self.values[rival], self.shares[rival] = contest.value, contest.share
        GLRStatistics.rank(self, arm)
