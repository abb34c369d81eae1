"""The arm with the highest index, in O(log K), by a kinetic tournament.

An arm that is not pulled has an index that rises predictably. So each match records the level at
which its loser could catch up, and is replayed only then, or when one of its arms is pulled.
Finding that level needs the index's inverse, which is the cheaper direction for KL-UCB.
"""

from libc.float cimport DBL_MAX
from libc.math cimport INFINITY, NAN, fabs

from fastbandit_core.base.arrays cimport address
from fastbandit_core.base.state cimport DERIVED
from fastbandit_core.finite.statistics cimport ArmStatistics
from fastbandit_core.numerics.argmax cimport argmax, match_probabilities, maximum
from fastbandit_core.rng cimport Rng, below

cdef double CLOSE = 1e-7  # Levels this near may differ by rounding alone.


cdef class Index(Stateful):
    def __init__(self, Posterior posterior not None):
        self.posterior, self.homogeneous, self.ceiling = posterior, True, INFINITY

    cdef double level_after(self, double rounds) noexcept nogil:
        return 0

    cdef double value(self, Py_ssize_t arm, double level) noexcept nogil:
        return self.posterior.means[arm]

    cdef void values(
        self, const Py_ssize_t *arms, Py_ssize_t n, double level, double *out
    ) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(n):
            out[i] = min(self.value(arms[i], level), DBL_MAX)

    cdef double inverse(self, Py_ssize_t arm, double value) noexcept nogil:
        return INFINITY

    cdef double trails_until(self, Py_ssize_t loser, Py_ssize_t winner) noexcept nogil:
        return 0

    cdef bint alike(self, Py_ssize_t first, Py_ssize_t second) noexcept nogil:
        return (self.posterior.weights[first] == self.posterior.weights[second]) & (
            self.posterior.means[first] == self.posterior.means[second]
        )

    cdef void arm_changed(self, Py_ssize_t arm) noexcept nogil:
        pass


cdef class IndexRule(SamplingRule):
    def __init__(
        self, ArmStatistics stats not None, settings, Index index not None, warmup, means_only=False
    ):
        SamplingRule.__init__(self, stats, settings, warmup, means_only)
        cdef Py_ssize_t arm, n = self.n_arms
        cdef bint discounts = stats.drift is not None and not stats.drift.drops_rewards
        self.index = self.keep_part("index", index)
        self.scans = n <= index.scan_size or (discounts and not index.homogeneous)
        if discounts and index.homogeneous:
            stats.drift.allow_inflation()
        self.nodes = <Node *> address(self.keep_cache("nodes", (2 * n, sizeof(Node) // 8)))
        for arm in range(n):
            self.nodes[n + arm] = Node(0, 0, arm, 1)
        self.values, self.levels = self.keep_cache("values", n), self.keep_cache("levels", n)
        self.keep_real("level", &self.level, DERIVED)
        IndexRule.all_changed(self)
        IndexRule.conclude(self)

    cdef int validate_caches(self) except -1:
        cdef Py_ssize_t i, n = self.n_arms
        cdef bint sound = True
        for i in range(n):
            sound &= 0 <= self.nodes[i].winner < n and 0 <= self.nodes[i].ties <= n
            sound &= self.nodes[n + i].winner == i and self.nodes[n + i].ties == 1
        return self.require("nodes", sound)

    cdef void conclude(self) noexcept nogil:
        if self.stats.drift is None:
            self.level = self.index.level_after(self.stats.rounds)
        else:
            self.level = self.index.level_after(self.stats.drift.weight)
            self.level *= self.stats.drift.inflation

    cdef void arm_changed(self, Py_ssize_t arm) noexcept nogil:
        cdef Py_ssize_t node = self.n_arms + arm
        self.index.arm_changed(arm)
        self.levels[arm] = NAN
        if self.nodes[node].expiry == -INFINITY:  # All the matches above have expired too.
            return
        while node > 0:
            self.nodes[node].expiry = -INFINITY
            node >>= 1

    cdef void all_changed(self) noexcept nogil:
        cdef Py_ssize_t arm
        for arm in range(self.n_arms):
            self.index.arm_changed(arm)
            self.levels[arm] = NAN
            self.nodes[arm].expiry = self.nodes[self.n_arms + arm].expiry = -INFINITY

    cdef double current(self, Py_ssize_t arm) noexcept nogil:
        if self.levels[arm] != self.level:
            self.values[arm], self.levels[arm] = self.index.value(arm, self.level), self.level
        return self.values[arm]

    cdef void replay(self, Py_ssize_t node) noexcept nogil:
        """Bring an expired node up to date."""
        cdef Node *match = &self.nodes[node]
        if node >= self.n_arms:
            match.value, match.expiry = IndexRule.current(self, match.winner), INFINITY
            return
        cdef Node *pair = &self.nodes[2 * node]
        if pair[0].expiry < self.level:
            IndexRule.replay(self, 2 * node)
        if pair[1].expiry < self.level:
            IndexRule.replay(self, 2 * node + 1)
        cdef bint lead = pair[1].value > pair[0].value
        # Copying a whole node would wait for the narrower stores that have just been made.
        match.value = max(pair[0].value, pair[1].value)
        match.winner, match.ties = pair[lead].winner, pair[lead].ties
        cdef double expiry = self.index.inverse(pair[1 - lead].winner, match.value)
        if not expiry > self.level + CLOSE or pair[0].value == pair[1].value:
            expiry = IndexRule.rematch(self, match, &pair[0], &pair[1])
        match.expiry = min(expiry, min(pair[0].expiry, pair[1].expiry))

    cdef double rematch(self, Node *match, Node *first, Node *second) noexcept nogil:
        """Decide a match that is too close for the old values, and return its expiry."""
        if self.index.alike(first.winner, second.winner):
            match.ties = first.ties + second.ties
            return INFINITY
        first.value = IndexRule.current(self, first.winner)
        second.value = IndexRule.current(self, second.winner)
        if second.value > first.value:
            first, second = second, first
        match.value, match.winner, match.ties = first.value, first.winner, first.ties
        cdef double expiry = self.index.inverse(second.winner, match.value)
        if first.value == second.value:
            match.ties += second.ties
            if match.value >= self.index.ceiling:
                return INFINITY
            expiry = min(expiry, self.index.inverse(first.winner, match.value))
        elif first.value - second.value > 1e-12 * fabs(first.value):  # Rounding may tie closer.
            expiry = max(expiry, self.index.trails_until(second.winner, first.winner))
        return expiry if expiry > self.level else self.level

    cdef Py_ssize_t select(self, Rng *rng) noexcept nogil:
        cdef Py_ssize_t node = 1, ticket
        cdef Node *pair
        if self.scans:
            return IndexRule.select_among(self, &self.stats.all_arms[0], self.n_arms, rng)
        if self.nodes[1].expiry < self.level:
            IndexRule.replay(self, 1)
        ticket = below(rng, self.nodes[1].ties) if self.nodes[1].ties > 1 else 0
        while self.nodes[node].ties > 1:
            pair = &self.nodes[2 * node]
            if self.nodes[node].ties < pair[0].ties + pair[1].ties:
                node = 2 * node + (pair[1].winner == self.nodes[node].winner)
            elif ticket < pair[0].ties:
                node = 2 * node
            else:
                node, ticket = 2 * node + 1, ticket - pair[0].ties
        return self.nodes[node].winner

    cdef Py_ssize_t select_among(
        self, const Py_ssize_t *arms, Py_ssize_t n, Rng *rng
    ) noexcept nogil:
        self.index.values(arms, n, self.level, &self.scratch[0])
        return arms[argmax(&self.scratch[0], n, rng)]

    cdef int probabilities(
        self, const Py_ssize_t *arms, Py_ssize_t n, const Rng *rng, double *out
    ) except -1:
        self.index.values(arms, n, self.level, out)
        match_probabilities(out, n, maximum(out, n), out)
        return 0

    cdef double probability(
        self, const Py_ssize_t *arms, Py_ssize_t n, Py_ssize_t position, const Rng *rng
    ) except -1 nogil:
        if self.scans or n < self.n_arms:
            return SamplingRule.probability(self, arms, n, position, rng)
        if self.nodes[1].expiry < self.level:
            self.replay(1)
        cdef bint wins = self.current(position) == self.current(self.nodes[1].winner)
        return wins / <double> self.nodes[1].ties

    cdef void draw_scores(
        self, const Py_ssize_t *arms, Py_ssize_t n, Rng *rng, double *out
    ) noexcept nogil:
        cdef Py_ssize_t i
        self.index.values(arms, n, self.level, out)
        for i in range(n):
            out[i] = INFINITY if self.stats.warming.has(arms[i]) or out[i] == DBL_MAX else out[i]
