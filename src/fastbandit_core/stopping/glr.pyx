"""The leading arm and its GLR against each rival, kept up to date."""

import numpy as np

from libc.math cimport INFINITY

from fastbandit_core.base.state cimport CACHE, DERIVED
from fastbandit_core.numerics.argmax cimport tie_key
from fastbandit_core.rng cimport below


cdef enum:
    NONE = -2
    MANY = -1


cdef class GLRStatistics(Stateful):
    def __init__(self, ArmStatistics stats not None, double sign, double epsilon):
        self.stats, self.n_arms, self.sign, self.epsilon = stats, stats.n_arms, sign, epsilon
        self.keep_count("salt", &self.salt)
        self.tree = self.keep_cache("tree", 2 * self.n_arms)
        self.values = self.tree[self.n_arms:]
        self.ties = self.keep_cache("ties", 2 * self.n_arms, np.int64, 1)
        self.keep_count("leader", &self.leader, CACHE)
        self.keep_count("nearest", &self.nearest, DERIVED)

    cdef int validate_state(self) except -1:
        weights = self.stats.posterior.weights
        return self.require("counts", np.array_equal(self.stats.counts, weights))

    cdef int rebuild_caches(self) except -1:
        self.all_changed()
        self.update()
        return 0

    cdef int validate_caches(self) except -1:
        self.require("tree", not np.less(self.values, 0).any())
        self.require_range("ties", 0, self.n_arms)
        self.require_range("leader", 0, self.n_arms - 1)
        self.update_tree(-1)
        return 0

    cdef void add(self, Py_ssize_t arm, double reward) noexcept nogil:
        pass

    cdef void all_changed(self) noexcept nogil:
        pass

    cdef void update(self) noexcept nogil:
        pass

    cdef bint is_ready(self) noexcept nogil:
        return self.stats.warming.size == 0

    cdef Py_ssize_t neglected_rival(self, double level) noexcept nogil:
        return -1

    cdef void update_tree(self, Py_ssize_t arm) noexcept nogil:
        cdef double *tree = &self.tree[0]  # Local pointers let the compiler keep them in registers.
        cdef int64_t *ties = &self.ties[0]
        cdef Py_ssize_t node = self.n_arms - 1 if arm < 0 else (self.n_arms + arm) >> 1
        cdef double left, right
        while node > 0:
            left, right = tree[2 * node], tree[2 * node + 1]
            tree[node] = min(left, right)
            ties[node] = (left <= right) * ties[2 * node] + (right <= left) * ties[2 * node + 1]
            node = node - 1 if arm < 0 else node >> 1
        node = 1
        while node < self.n_arms:
            node = 2 * node + (tree[2 * node + 1] < tree[2 * node])
        self.nearest = node - self.n_arms

    cdef Py_ssize_t random_nearest(self, Rng *rng) noexcept nogil:
        cdef Py_ssize_t node = 1
        cdef int64_t ticket, held
        if self.ties[1] == 1:
            return self.nearest
        ticket = below(rng, self.ties[1])
        while node < self.n_arms:
            node *= 2
            held = self.ties[node] if self.tree[node] == self.tree[1] else 0
            if ticket >= held:
                node, ticket = node + 1, ticket - held
        return node - self.n_arms


cdef class ArmGLR(GLRStatistics):
    def __init__(self, stats, Likelihood likelihood not None, double sign, double epsilon):
        GLRStatistics.__init__(self, stats, sign, epsilon)
        self.likelihood, self.shift, self.changed = likelihood, epsilon / likelihood.unit, NONE
        self.shares = self.keep_cache("shares", self.n_arms)
        self.keep_count("changed", &self.changed, DERIVED)

    cdef PairwiseGLR compare(self, Py_ssize_t first, Py_ssize_t second) noexcept nogil:
        cdef PairwiseGLR pair
        if self.sign > 0:
            return self.likelihood.glr(first, second, self.shift)
        pair = self.likelihood.glr(second, first, self.shift)
        pair.share = 1 - pair.share
        return pair

    cdef double score(self, Py_ssize_t arm) noexcept nogil:
        if self.likelihood.posterior.weights[arm] == 0:
            return -INFINITY
        return self.sign * self.likelihood.posterior.means[arm]

    cdef bint beats(self, Py_ssize_t first, Py_ssize_t second) noexcept nogil:
        cdef double own = ArmGLR.score(self, first), other = ArmGLR.score(self, second)
        if own == other:
            return tie_key(self.salt, first) > tie_key(self.salt, second)
        return own > other

    cdef void add(self, Py_ssize_t arm, double reward) noexcept nogil:
        self.changed = arm if self.changed == NONE or self.changed == arm else MANY

    cdef void all_changed(self) noexcept nogil:
        self.changed = MANY

    cdef void update(self) noexcept nogil:
        cdef Py_ssize_t rival, arm = self.changed, first = arm, last = arm + 1, leader = self.leader
        cdef const double *means = &self.likelihood.posterior.means[0]
        cdef double top = ArmGLR.score(self, leader)
        cdef PairwiseGLR pair
        if arm < 0 or arm == leader or (
            self.sign * means[arm] >= top and ArmGLR.beats(self, arm, leader)
        ):
            arm, first, last = -1, 0, self.n_arms
            for rival in range(self.n_arms):
                if rival != leader and self.sign * means[rival] >= top:
                    if ArmGLR.beats(self, rival, leader):
                        leader, top = rival, ArmGLR.score(self, rival)
            self.leader, self.values[leader] = leader, INFINITY
        for rival in range(first, last):
            if rival != leader:
                pair = ArmGLR.compare(self, leader, rival)
                self.values[rival], self.shares[rival] = pair.value, pair.share
        GLRStatistics.update_tree(self, arm)
        self.changed = NONE

    cdef Py_ssize_t neglected_rival(self, double level) noexcept nogil:
        cdef Py_ssize_t arm, second = self.nearest
        cdef const double *means = &self.likelihood.posterior.means[0]
        for arm in range(self.n_arms):
            if self.sign * (means[arm] - means[second]) >= 0 or self.stats.counts[second] == 0:
                if arm != self.leader and ArmGLR.beats(self, arm, second):
                    second = arm
        return self.nearest if second != self.nearest and self.values[second] > level else -1
