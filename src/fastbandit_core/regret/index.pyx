"""The arm with the highest index, in O(log K), by a tournament whose results expire.

An arm that is not pulled has an index that rises predictably. So each match records the level at
which its loser could catch up, and is replayed only then, or when one of its arms is pulled.
Finding that level needs the index's inverse, which is the cheaper direction for KL-UCB.
"""

import numpy as np

from libc.float cimport DBL_MAX
from libc.math cimport INFINITY, NAN, fabs, log

from fastbandit_core.base.component cimport require_built
from fastbandit_core.base.arrays cimport address, aligned
from fastbandit_core.base.arm_indices cimport ArmIndices
from fastbandit_core.numerics.kernels.table cimport kernels
from fastbandit_core.numerics.argmax cimport finite_argmax
from fastbandit_core.rng cimport below

cdef double CLOSE = 1e-7  # levels this near may differ by rounding alone


cdef class IndexPolicy(FiniteAgent):
    def __cinit__(self):
        self.ceiling = INFINITY

    cdef build_tournament(self):
        cdef Py_ssize_t arm
        cdef double[:, ::1] nodes = self.keep("nodes", (2 * self.n_arms, sizeof(Node) // 8))
        self.nodes = <Node *> &nodes[0, 0]
        for arm in range(self.n_arms):
            self.nodes[self.n_arms + arm] = Node(0, 0, arm, 1)
        self.values = self.keep("values", self.n_arms)
        self.levels = self.keep("levels", self.n_arms)
        self.keep_real("level", &self.level)
        self.level = self.level_after(0)
        self.all_changed()
        self.keep_only_statistics()
        if self.drift is not None and self.homogeneous:
            self.drift.allow_inflation()
        self.scans = self.drift is not None and not self.drift.drops and not self.homogeneous
        self.quick_chance, self.scratch = not self.scans, aligned(self.n_arms)

    cdef int validate_state(self) except -1:
        cdef Py_ssize_t i, n = self.n_arms
        cdef bint sound = True
        FiniteAgent.validate_state(self)
        for i in range(n):
            sound &= 0 <= self.nodes[i].winner < n and 0 <= self.nodes[i].ties <= n
            sound &= self.nodes[n + i].winner == i and self.nodes[n + i].ties == 1
        self.require("nodes", sound)
        return self.require_range("level", 0, 1e6)

    cdef double level_after(self, double rounds) noexcept nogil:
        return log(max(rounds, 1.0))

    cdef double index(self, Py_ssize_t arm, double level) noexcept nogil:
        return self.posterior.means[arm]

    cdef void indices(self, const Py_ssize_t *arms, Py_ssize_t n, double *out) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(n):
            out[i] = min(self.index(i if n == self.n_arms else arms[i], self.level), DBL_MAX)

    cdef double reaches(self, Py_ssize_t arm, double value) noexcept nogil:
        return INFINITY

    cdef double trails_until(self, Py_ssize_t loser, Py_ssize_t winner) noexcept nogil:
        return 0

    cdef bint alike(self, Py_ssize_t a, Py_ssize_t b) noexcept nogil:
        return (self.posterior.weights[a] == self.posterior.weights[b]) & (
            self.posterior.means[a] == self.posterior.means[b]
        )

    cdef int conclude(self) except -1 nogil:
        if self.drift is None:
            self.level = self.level_after(self.rounds)
        else:
            self.level = self.level_after(self.drift.weight) * self.drift.inflation
        return FiniteAgent.conclude(self)

    cdef void arm_changed(self, Py_ssize_t arm) noexcept nogil:
        cdef Py_ssize_t node = self.n_arms + arm
        self.levels[arm] = NAN
        if self.nodes[node].expiry == -INFINITY:  # and so have all the matches above it
            return
        while node > 0:
            self.nodes[node].expiry = -INFINITY
            node >>= 1

    cdef void all_changed(self) noexcept nogil:
        cdef Py_ssize_t arm
        for arm in range(0 if self.scans else self.n_arms):
            self.levels[arm] = NAN
            self.nodes[arm].expiry = self.nodes[self.n_arms + arm].expiry = -INFINITY

    cdef double current(self, Py_ssize_t arm) noexcept nogil:
        if self.levels[arm] != self.level:
            self.values[arm], self.levels[arm] = self.index(arm, self.level), self.level
        return self.values[arm]

    cdef void settle(self, Py_ssize_t node) noexcept nogil:
        """Bring an expired node up to date."""
        cdef Node *match = &self.nodes[node]
        if node >= self.n_arms:
            match.value, match.expiry = self.current(match.winner), INFINITY
            return
        cdef Node *pair = &self.nodes[2 * node]
        if pair[0].expiry < self.level:
            self.settle(2 * node)
        if pair[1].expiry < self.level:
            self.settle(2 * node + 1)
        cdef bint lead = pair[1].value > pair[0].value
        # Field by field: copying a whole node would stall on the narrower stores just made.
        match.value = max(pair[0].value, pair[1].value)
        match.winner, match.ties = pair[lead].winner, pair[lead].ties
        cdef double expiry = self.reaches(pair[1 - lead].winner, match.value)
        if not expiry > self.level + CLOSE or pair[0].value == pair[1].value:
            expiry = self.rematch(match, &pair[0], &pair[1])
        match.expiry = min(expiry, min(pair[0].expiry, pair[1].expiry))

    cdef double rematch(self, Node *match, Node *first, Node *second) noexcept nogil:
        """Decide a match that is too close for the old values, and return its expiry."""
        if self.alike(first.winner, second.winner):
            match.ties = first.ties + second.ties
            return INFINITY
        first.value, second.value = self.current(first.winner), self.current(second.winner)
        if second.value > first.value:
            first, second = second, first
        match.value, match.winner, match.ties = first.value, first.winner, first.ties
        cdef double expiry = self.reaches(second.winner, match.value)
        if first.value == second.value:
            match.ties += second.ties
            if match.value >= self.ceiling:
                return INFINITY
            expiry = min(expiry, self.reaches(first.winner, match.value))
        elif first.value - second.value > 1e-12 * fabs(first.value):  # or rounding may tie them
            expiry = max(expiry, self.trails_until(second.winner, first.winner))
        return expiry if expiry > self.level else self.level

    cdef Py_ssize_t pick(self) noexcept nogil:
        cdef Py_ssize_t node = 1, ticket
        cdef Node *pair
        if self.scans:
            return self.pick_among(NULL, self.n_arms)
        if self.nodes[1].expiry < self.level:
            self.settle(1)
        ticket = below(&self.rng, self.nodes[1].ties) if self.nodes[1].ties > 1 else 0
        while self.nodes[node].ties > 1:
            pair = &self.nodes[2 * node]
            if self.nodes[node].ties < pair[0].ties + pair[1].ties:
                node = 2 * node + (pair[1].winner == self.nodes[node].winner)
            elif ticket < pair[0].ties:
                node = 2 * node
            else:
                node, ticket = 2 * node + 1, ticket - pair[0].ties
        return self.nodes[node].winner

    cdef Py_ssize_t pick_among(self, const Py_ssize_t *arms, Py_ssize_t n) noexcept nogil:
        self.indices(arms, n, &self.scratch[0])
        cdef Py_ssize_t place = max(finite_argmax(&self.scratch[0], n, &self.rng), 0)
        return place if n == self.n_arms else arms[place]

    cdef int chances(self, const Py_ssize_t *arms, Py_ssize_t n, double *out) except -1:
        cdef Py_ssize_t i, ties = 1
        self.indices(arms, n, out)
        cdef double top = out[max(kernels.find_top(out, n, &ties), 0)], share = 1.0 / ties
        for i in range(n):
            out[i] = share if out[i] == top else 0
        return 0

    cdef double chance_of(self, Py_ssize_t arm) noexcept nogil:
        if self.nodes[1].expiry < self.level:
            self.settle(1)
        cdef bint wins = self.current(arm) == self.current(self.nodes[1].winner)
        return wins / <double> self.nodes[1].ties

    cdef void merits(self, const Py_ssize_t *arms, Py_ssize_t n, double *out) noexcept nogil:
        cdef Py_ssize_t i
        self.indices(arms, n, out)
        for i in range(n):
            out[i] = INFINITY if self.untried.has(arms[i]) or out[i] == DBL_MAX else out[i]

    def scores(self):
        """Each arm's index now; infinite for an arm that has yet to be tried."""
        require_built(self)
        cdef ArmIndices arms
        with self.lock:
            arms, out = self.names.on_offer(None), np.empty(self.n_arms)
            self.merits(arms.at, arms.n, <double *> address(out))
        return out
