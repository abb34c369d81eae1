"""Sampling rules that follow a schedule: round robin, Track-and-Stop and UGapE."""

from libc.math cimport INFINITY, fabs, log, sqrt
from libc.stdint cimport int64_t, uint64_t

from fastbandit_core.agent cimport Offer, Outcome
from fastbandit_core.best_arm.allocation cimport Allocation
from fastbandit_core.stopping.likelihood cimport SampleMoments, moments_of
from fastbandit_core.numerics.argmax cimport argmin_probabilities, argmin, tie_key
from fastbandit_core.rng cimport below


cdef class Schedule(Sampler):
    cdef Py_ssize_t sample(self, const Py_ssize_t *arms, Py_ssize_t n) noexcept nogil:
        self.rank(arms, n, &self.scores[0])
        return arms[argmin(&self.scores[0], n, &self.rng)]

    cdef int sample_chances(self, const Py_ssize_t *arms, Py_ssize_t n, double *out) except -1:
        self.rank(arms, n, out)
        argmin_probabilities(out, n, out)
        return 0

    cdef void rank(self, const Py_ssize_t *arms, Py_ssize_t n, double *out) noexcept nogil:
        self.starved(arms, n, 0, out)


cdef void open_lap(
    Subset due, const int64_t *booked, const Py_ssize_t *arms, Py_ssize_t n
) noexcept nogil:
    cdef Py_ssize_t i, last = 0
    cdef int64_t fewest = booked[arms[0]], most = fewest
    for i in range(n):
        fewest, most = min(fewest, booked[arms[i]]), max(most, booked[arms[i]])
        last = max(last, due.positions[arms[i]])
    if fewest == most and last == n - 1:  # as a whole lap leaves them: level, and at the front
        due.size = n
        return
    for i in range(n):
        if booked[arms[i]] == fewest:
            due.put(arms[i], True)


cdef class RoundRobin(Schedule):
    cdef build(self):
        self.build_sampler(True)
        self.steered, self.due = False, self.keep_part("due", Subset(self.n_arms))

    cdef Py_ssize_t choose(self, const Offer *offer) except -1 nogil:
        cdef Py_ssize_t arm
        if self.due.size == 0 or offer.available != NULL or self.explore > 0:
            arm = Schedule.choose(self, offer)
        else:  # in mid-lap the layers between have nothing to add, and cost a fifth of a pull
            arm = RoundRobin.next_due(self, NULL, 0)
            self.booked[arm] += 1
        self.due.put(arm, False)
        return arm

    cdef int learn(self, const Outcome *outcome) except -1 nogil:
        cdef bint unasked = self.booked[outcome.arm] == self.pulls[outcome.arm]
        Schedule.learn(self, outcome)
        if unasked:
            self.due.put(outcome.arm, False)
        return 0

    cdef void note_change(self, Py_ssize_t arm) noexcept nogil:
        Schedule.note_change(self, arm)
        self.due.size = 0

    cdef Py_ssize_t next_due(self, const Py_ssize_t *arms, Py_ssize_t n) noexcept nogil:
        if self.due.size == 0:
            open_lap(self.due, &self.booked[0], arms, n)
        return self.due.order[below(&self.rng, self.due.size)]

    cdef Py_ssize_t pick(self) noexcept nogil:
        return self.next_due(&self.every_arm[0], self.n_arms)


cdef class TrackAndStop(Schedule):
    cdef Allocation allocation

    cdef build(self):
        self.build_sampler(True)
        self.allocation = Allocation(self.likelihood, self.n_arms, self.sign, self.standings.shift)
        self.keep_part("allocation", self.allocation)

    cdef void review(self) noexcept nogil:
        cdef Py_ssize_t arm
        cdef SampleMoments *samples = <SampleMoments *> &self.allocation.samples[0, 0]
        Schedule.review(self)
        for arm in range(self.n_arms):
            if self.pulls[arm] == 0:
                return
            samples[arm] = moments_of(self.likelihood, arm)
        self.allocation.solve(0, 1e-3)

    cdef void rank(self, const Py_ssize_t *arms, Py_ssize_t n, double *out) noexcept nogil:
        cdef Py_ssize_t i
        cdef double planned = self.planned()
        if not self.starved(arms, n, sqrt(planned) - self.n_arms / 2.0, out):
            for i in range(n):
                out[i] -= planned * self.allocation.weights[arms[i]]


cdef class UGapE(Schedule):
    cdef double delta

    cdef build(self):
        self.build_sampler(True)
        self.delta, self.fixated = self.settings["delta"], True

    cdef double bound(self, Py_ssize_t arm, double level, double side) noexcept nogil:
        """An upper (side 1) or lower bound on the arm's merit. Pending pulls will narrow it."""
        cdef SampleMoments sample = self.likelihood.moments(arm)
        sample.weight = self.booked[arm]
        return self.sign * self.likelihood.confidence_bound(&sample, level, side * self.sign)

    cdef inline bint under(
        self, Py_ssize_t arm, double level, double side, double bar
    ) noexcept nogil:
        """Whether that bound is surely under `bar`, by a test that needs no search for it."""
        cdef double unit = self.likelihood.unit, mean = self.posterior.means[arm]
        cdef double gap = bar * unit - self.sign * (mean - self.likelihood.origin)
        if not (side * gap > 0 and self.likelihood.exact):
            return side < 0 and gap > 0
        cdef double nats = self.posterior.log_likelihood_ratio(arm, self.sign * bar) * self.booked[arm]
        return side * (nats - level * self.pulls[arm]) > 1e-4 * level * self.pulls[arm]

    cdef Py_ssize_t skip(
        self, const Py_ssize_t *arms, Py_ssize_t i, Py_ssize_t n, double level, double side,
        double bar,
    ) noexcept nogil:
        """The first place from i on whose bound may reach `bar`, or n."""
        cdef double gap, limit = (side + 1e-4) * 2 * level * self.likelihood.variance
        if self.likelihood.variance == 0:
            while i < n and UGapE.under(self, arms[i], level, side, bar):
                i += 1
            return i
        while i < n:
            gap = bar - self.sign * self.posterior.means[arms[i]]
            if not gap * fabs(gap) * self.booked[arms[i]] > limit:
                break
            i += 1
        return i

    cdef void rank(self, const Py_ssize_t *arms, Py_ssize_t n, double *out) noexcept nogil:
        cdef Py_ssize_t i = 0, first = -1, second = -1, pick, rival
        cdef double planned = self.planned(), level, index, smallest
        cdef uint64_t salt = tie_key(self.standings.salt, <Py_ssize_t> planned)
        if self.starved(arms, n, 0, out):
            return
        level = log((1 + log(planned)) / self.delta)
        while i < n:
            out[i] = self.bound(arms[i], level, 1)
            if first < 0 or ahead(out[i], i, out[first], first, salt):
                first, second = i, first
            elif second < 0 or ahead(out[i], i, out[second], second, salt):
                second = i
            i = UGapE.skip(self, arms, i + 1, n, level, 1, out[second]) if second >= 0 else 1
        pick, smallest = first, out[second] - self.bound(arms[first], level, -1)
        i = UGapE.skip(self, arms, 0, n, level, -1, out[first] - smallest)
        while i < n:
            index = out[first] - self.bound(arms[i], level, -1) if i != first else INFINITY
            if ahead(-index, i, -smallest, pick, salt):
                pick, smallest = i, index
            i = UGapE.skip(self, arms, i + 1, n, level, -1, out[first] - smallest)
        rival = second if pick == first else first
        for i in range(n):
            out[i] = INFINITY
        out[pick], out[rival] = self.booked[arms[pick]], self.booked[arms[rival]]


cdef inline bint ahead(
    double own, Py_ssize_t place, double other, Py_ssize_t other_place, uint64_t salt
) noexcept nogil:
    return own > other or (own == other and tie_key(salt, place) > tie_key(salt, other_place))
