"""Top-two sampling for linear arms."""

from cpython.exc cimport PyErr_CheckSignals
from libc.float cimport DBL_MAX
from libc.math cimport INFINITY, M_PI, exp, sqrt

from fastbandit_core.linear_best_arm.agent cimport DRAWS, LinearSearch
from fastbandit_core.rng cimport Rng, exponential, normal, uniform
from fastbandit_core.state cimport aligned

from fastbandit_core import checks

cdef int PLAIN_TRIES = 2
cdef double CLOSE = 1  # below this cost of the nearest rival, plain redraws often succeed
cdef double TAIL = 0.5  # in standard deviations: beyond it a Rayleigh tail is the better envelope
cdef Py_ssize_t PATIENCE = 200  # tries for each arm; see `challenge`


cdef class LinearT3C(LinearSearch):
    """Leader and challenger are places in a list of contenders: all the arms if the rule is
    greedy, since any arm on offer can inform on them; else the arms on offer."""

    cdef double beta

    cdef build(self):
        greedy = self.settings["greedy"] = checks.flag("greedy", self.settings["greedy"])
        beta = self.settings["beta"]
        if greedy and beta is not None:
            raise ValueError("beta is only for greedy=False: the greedy rule tosses no coin")
        if not greedy:
            beta = checks.real("beta", 0.5 if beta is None else beta, 0, 1, "()")
            self.beta = self.settings["beta"] = beta
        self.build_search(greedy)

    cdef Py_ssize_t sample(self, const Py_ssize_t *arms, Py_ssize_t n, Rng *rng) noexcept nogil:
        cdef const Py_ssize_t *everyone = &self.every_arm[0]
        cdef Py_ssize_t leader, challenger
        if not self.adaptive:
            leader = self.lead(arms, n, rng)
            return leader if uniform(rng) < self.beta else self.challenge(arms, n, leader, rng)
        leader = self.lead(everyone, self.n_arms, rng)
        challenger = self.challenge(everyone, self.n_arms, leader, rng)
        self.weigh_pulls(leader, challenger)
        return self.winner(arms, n, rng)

    cdef int sample_chances(self, const Py_ssize_t *arms, Py_ssize_t n, double *out) except -1:
        """The first of these draws is the coming choice, and they are exchangeable. So given
        their tally, the tally is that choice's exact law, and `decide` never reports 0."""
        cdef Rng rng = self.rng
        cdef Py_ssize_t i
        for i in range(n):
            out[i] = 0
        for _ in range(DRAWS):
            out[self.sample(arms, n, &rng)] += 1
            PyErr_CheckSignals()
        for i in range(n):
            out[i] /= DRAWS
        return 0

    cdef inline Py_ssize_t lead(
        self, const Py_ssize_t *arms, Py_ssize_t n, Rng *rng
    ) noexcept nogil:
        self.fit.draw(rng, &self.work[0])
        return self.winner(arms, n, rng)

    cdef Py_ssize_t challenge(
        self, const Py_ssize_t *arms, Py_ssize_t n, Py_ssize_t leader, Rng *rng
    ) noexcept nogil:
        cdef Py_ssize_t i
        cdef const double *distances = self.distances(arms[leader])
        if distances == &self.fit.distances[0] and n == self.n_arms:
            if arms[self.fit.nearest] == self.fit.nearest and self.fit.ties[1] == 1:
                return self.fit.nearest
        self.fit.weigh(arms[leader], distances, &self.work[0])
        for i in range(self.n_arms):
            self.work[i] = -min(self.work[i], DBL_MAX)
        return self.winner(arms, n, rng)


cdef class LinearTTTS(LinearT3C):
    cdef double[::1] starts, masses, shifts  # scratch

    cdef build(self):
        LinearT3C.build(self)
        self.starts, self.masses, self.shifts = aligned((3, self.plan.width))

    cdef Py_ssize_t challenge(
        self, const Py_ssize_t *arms, Py_ssize_t n, Py_ssize_t leader, Rng *rng
    ) noexcept nogil:
        """The best arm of a posterior draw, given that it beats the leader by epsilon.

        Propose a rival in proportion to an envelope of its chance of doing so, draw the posterior
        given that it does, and accept it if it is the best. About one try in 3n succeeds at
        worst, so patience runs out only where rounding hides which of the nearest rivals wins.
        """
        cdef Py_ssize_t place = leader, first = arms[leader]
        cdef const double *distances = &self.fit.distances[0]
        cdef double *draw = &self.work[0]
        cdef double point, total, bar
        if first != self.fit.leader:
            self.fit.design.distances(first, &self.spans[0])
            distances = &self.spans[0]
        if first != self.fit.leader or self.fit.costs[self.fit.nearest] < CLOSE:
            for _ in range(PLAIN_TRIES):
                self.fit.draw(rng, draw)
                bar = draw[first] + self.tolerance
                place = self.best_rival(distances, arms, n, rng)
                if draw[arms[place]] > bar:
                    return place
        total = self.envelope(first, distances, arms, n)
        for _ in range(PATIENCE * n if total > 0 else 0):
            point, place = uniform(rng) * total, 0
            while place < n - 1 and self.masses[place] <= point:
                place += 1
            if self.upset(first, arms[place], self.starts[place], distances[arms[place]], rng):
                if self.best_rival(distances, arms, n, rng) == place:
                    break
        return place

    cdef Py_ssize_t best_rival(
        self, const double *distances, const Py_ssize_t *arms, Py_ssize_t n, Rng *rng
    ) noexcept nogil:
        """The winner of the draw in `work`, leaving out the leader and its copies."""
        cdef Py_ssize_t arm
        for arm in range(self.n_arms):
            self.work[arm] = self.work[arm] if distances[arm] > 0 else -DBL_MAX
        return self.winner(arms, n, rng)

    cdef double envelope(
        self, Py_ssize_t first, const double *distances, const Py_ssize_t *arms, Py_ssize_t n
    ) noexcept nogil:
        """Set how many deviations each rival must make up, and the running sum of the masses."""
        cdef Py_ssize_t i
        cdef double start, fall, total = 0, nearest = INFINITY
        for i in range(n):
            self.starts[i] = INFINITY
            if distances[arms[i]] > 0:
                start = self.fit.margin(first, arms[i]) / sqrt(distances[arms[i]])
                self.starts[i] = min(start, 1e100)
                nearest = min(max(self.starts[i], 0.0), nearest)
        for i in range(n):
            start = self.starts[i]
            if start <= TAIL:
                total += exp(nearest * nearest / 2)
            elif start < INFINITY:
                fall = (start - nearest) * (start + nearest) / 2
                total += exp(-fall) / (sqrt(2 * M_PI) * start) if fall < 50 else 0
            self.masses[i] = total
        return total

    cdef bint upset(
        self, Py_ssize_t first, Py_ssize_t rival, double start, double distance, Rng *rng
    ) noexcept nogil:
        """Try for a draw, left in `work`, in which the rival makes up `start` deviations."""
        cdef Py_ssize_t arm
        cdef double z = normal(rng) if start <= TAIL else sqrt(start * start + 2 * exponential(rng))
        if z < start or (start > TAIL and uniform(rng) * z > start):
            return False
        self.fit.draw(rng, &self.work[0])
        self.fit.design.contrast(rival, first, &self.shifts[0])
        cdef double drawn = self.work[rival] - self.work[first]
        cdef double wanted = self.tolerance + (z - start) * sqrt(distance) * self.fit.sigma
        cdef double step = (wanted - drawn) / distance
        for arm in range(self.n_arms):
            self.work[arm] += step * self.shifts[arm]
        return True
