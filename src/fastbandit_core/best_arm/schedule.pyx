"""Sampling rules that follow a schedule: round robin, Track-and-Stop and UGapE."""

from libc.math cimport INFINITY, fabs, log, sqrt
from libc.stdint cimport int64_t, uint64_t

from fastbandit_core.base.state cimport CACHE
from fastbandit_core.best_arm.allocation cimport Allocation
from fastbandit_core.best_arm.rule cimport SearchRule
from fastbandit_core.numerics.argmax cimport tie_key
from fastbandit_core.numerics.subset cimport Subset
from fastbandit_core.rng cimport Rng, below
from fastbandit_core.stopping.glr cimport ArmGLR
from fastbandit_core.stopping.likelihood cimport Likelihood, SampleMoments


cdef class RoundRobin(SearchRule):
    """It pulls the arms that the test has not dropped, all equally often."""

    cdef Subset due      # These live arms have the fewest planned pulls. It is refilled when empty.
    cdef int64_t n_live  # There were this many live arms when it was filled.

    def __init__(self, stats, settings, test):
        SearchRule.__init__(self, stats, settings, test)
        self.yields_to_test, self.separable = False, self.test.live is None
        self.due, self.n_live = self.keep_part("due", Subset(self.n_arms, False)), self.n_arms
        self.keep_count("n_live", &self.n_live, CACHE)

    cdef void add_choice(self, Py_ssize_t arm) noexcept nogil:
        SearchRule.add_choice(self, arm)
        self.due.put(arm, False)

    cdef void add_unplanned(self, Py_ssize_t arm) noexcept nogil:
        SearchRule.add_unplanned(self, arm)
        self.due.put(arm, False)

    cdef void all_changed(self) noexcept nogil:
        self.due.size = 0

    cdef Py_ssize_t select(self, Rng *rng) noexcept nogil:
        cdef Py_ssize_t i, n = self.n_arms
        cdef const Py_ssize_t *live = &self.due.order[0]
        cdef double fewest = INFINITY
        if self.test.live is not None:
            live, n = &self.test.live.order[0], self.test.live.size
        if self.due.size == 0 or n != self.n_live:
            self.due.size, self.n_live = 0, n
            for i in range(n):
                fewest = min(fewest, self.planned[live[i]])
            for i in range(n):
                self.due.put(live[i], self.planned[live[i]] == fewest)
        return self.due.order[below(rng, self.due.size)]

    cdef void rank(self, const Py_ssize_t *arms, Py_ssize_t n, double *out) noexcept nogil:
        cdef Py_ssize_t i
        SearchRule.rank(self, arms, n, out)
        # A dropped arm is pulled only if nothing else is on offer.
        for i in range(n if self.test.live is not None else 0):
            out[i] += 0 if self.test.live.has(arms[i]) else 2.0 ** 52


cdef class TrackAndStop(SearchRule):
    cdef Allocation allocation

    def __init__(self, stats, settings, test):
        SearchRule.__init__(self, stats, settings, test)
        cdef ArmGLR glr = self.test.glr
        self.allocation = Allocation(glr.likelihood, self.n_arms, glr.sign, glr.shift)
        self.keep_part("allocation", self.allocation)

    cdef void conclude(self) noexcept nogil:
        self.allocation.solve_plug_in()

    cdef void rank(self, const Py_ssize_t *arms, Py_ssize_t n, double *out) noexcept nogil:
        cdef Py_ssize_t i
        if not self.starved(arms, n, sqrt(self.n_planned) - self.n_arms / 2.0, out):
            for i in range(n):
                out[i] -= self.n_planned * self.allocation.weights[arms[i]]


cdef class UGapE(SearchRule):
    cdef Likelihood likelihood
    cdef double delta, sign

    def __init__(self, stats, settings, test):
        SearchRule.__init__(self, stats, settings, test)
        self.likelihood, self.sign = (<ArmGLR?> self.test.glr).likelihood, self.test.glr.sign
        self.delta, self.test.guards_nearest = settings["delta"], True

    cdef double bound(self, Py_ssize_t arm, double level, double side) noexcept nogil:
        """An upper (side 1) or lower bound on the arm's score. Pending pulls will narrow it."""
        cdef SampleMoments sample = self.likelihood.moments(arm)
        sample.weight = self.planned[arm]
        return self.sign * self.likelihood.confidence_bound(&sample, level, side * self.sign)

    cdef inline bint is_under(
        self, Py_ssize_t arm, double level, double side, double limit
    ) noexcept nogil:
        """Whether that bound is surely under `limit`, by a test that needs no search for it."""
        cdef double unit = self.likelihood.unit, mean = self.posterior.means[arm]
        cdef double gap = limit * unit - self.sign * (mean - self.likelihood.origin)
        if not (side * gap > 0 and self.likelihood.exact):
            return side < 0 and gap > 0
        cdef double nats = self.posterior.log_likelihood_ratio(arm, self.sign * limit)
        cdef double needed = level * self.stats.counts[arm]
        return side * (nats * self.planned[arm] - needed) > 1e-4 * needed

    cdef Py_ssize_t skip(
        self, const Py_ssize_t *arms, Py_ssize_t i, Py_ssize_t n, double level, double side,
        double limit,
    ) noexcept nogil:
        """The first position from i on whose bound may reach `limit`, or n."""
        cdef double gap, slack = (side + 1e-4) * 2 * level * self.likelihood.variance
        if self.likelihood.variance == 0:
            while i < n and UGapE.is_under(self, arms[i], level, side, limit):
                i += 1
            return i
        while i < n:
            gap = limit - self.sign * self.posterior.means[arms[i]]
            if not gap * fabs(gap) * self.planned[arms[i]] > slack:
                break
            i += 1
        return i

    cdef void rank(self, const Py_ssize_t *arms, Py_ssize_t n, double *out) noexcept nogil:
        """Pull the arm with the least gap index, or its rival, whichever has had fewer pulls."""
        cdef Py_ssize_t i = 0, first = -1, second = -1, best, rival
        cdef double planned = self.n_planned, level, index, smallest
        cdef uint64_t salt = tie_key(self.test.glr.salt, <Py_ssize_t> planned)
        if self.starved(arms, n, 0, out):
            return
        level = log((1 + log(planned)) / self.delta)
        while i < n:
            out[i] = self.bound(arms[i], level, 1)
            if first < 0 or is_ahead(out[i], i, out[first], first, salt):
                first, second = i, first
            elif second < 0 or is_ahead(out[i], i, out[second], second, salt):
                second = i
            i = UGapE.skip(self, arms, i + 1, n, level, 1, out[second]) if second >= 0 else 1
        best, smallest = first, out[second] - self.bound(arms[first], level, -1)
        i = UGapE.skip(self, arms, 0, n, level, -1, out[first] - smallest)
        while i < n:
            index = out[first] - self.bound(arms[i], level, -1) if i != first else INFINITY
            if is_ahead(-index, i, -smallest, best, salt):
                best, smallest = i, index
            i = UGapE.skip(self, arms, i + 1, n, level, -1, out[first] - smallest)
        rival = second if best == first else first
        for i in range(n):
            out[i] = INFINITY
        out[best], out[rival] = self.planned[arms[best]], self.planned[arms[rival]]


cdef inline bint is_ahead(
    double own, Py_ssize_t position, double other, Py_ssize_t other_position, uint64_t salt
) noexcept nogil:
    return own > other or (own == other and tie_key(salt, position) > tie_key(salt, other_position))
