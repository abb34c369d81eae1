"""Top-two sampling for linear arms."""

import numpy as np

from cpython.exc cimport PyErr_CheckSignals
from libc.float cimport DBL_MAX
from libc.math cimport INFINITY, M_PI, ceil, exp, sqrt

from fastbandit_core.base.arrays cimport aligned
from fastbandit_core.numerics.kernels.table cimport kernels
from fastbandit_core.linear_best_arm.agent cimport LinearSearch
from fastbandit_core.linear_best_arm.glr cimport DRAWS
from fastbandit_core.rng cimport Rng, below, exponential, normal, uniform

from fastbandit_core.base import checks

cdef int PLAIN_TRIES = 2
cdef double CLOSE = 1  # below this cost of the nearest rival, plain redraws often succeed
cdef double TAIL = 0.5  # in standard deviations: beyond it a Rayleigh tail is the better envelope
cdef Py_ssize_t PATIENCE = 200  # tries for each arm; see `by_envelope`
cdef Py_ssize_t FEW_TIES = 16   # rivals that are all weighed, however rare their leader
cdef Py_ssize_t FEW_DRAWS = 30  # which are not worth an envelope that might spare them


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
        """Where a step is tallied, the coming choice's is one of the exchangeable draws. So given
        the tallies this is that choice's exact law, and `decide` never reports 0."""
        cdef const Py_ssize_t *contenders = &self.every_arm[0] if self.adaptive else arms
        cdef Py_ssize_t i, place, m = self.n_arms if self.adaptive else n
        cdef double[::1] leads = np.zeros(m), rivals = np.zeros(m)
        cdef Rng rng = self.rng
        cdef Py_ssize_t leader = self.lead(contenders, m, &rng)
        if not self.adaptive:
            uniform(&rng)  # the coin
        cdef Py_ssize_t challenger = self.challenge(contenders, m, leader, &rng)
        self.fit.leads(contenders, m, leader, &rng, &leads[0])
        for i in range(n):
            out[i] = 0 if self.adaptive else self.beta * leads[i]
        for place in range(m):
            if leads[place] == 0:
                continue
            self.challengers(
                contenders, m, place, <Py_ssize_t> ceil(leads[place] * DRAWS - 1e-9) or 1,
                challenger if place == leader else -1, &rng, &rivals[0],
            )
            for i in range(m):
                if rivals[i] > 0 and self.adaptive:
                    self.weigh_pulls(place, i)
                    self.share(arms, n, leads[place] * rivals[i], out)
                elif rivals[i] > 0:
                    out[i] += (1 - self.beta) * leads[place] * rivals[i]
                rivals[i] = 0
        for i in range(n):
            out[i] = min(out[i], 1.0)
        return 0

    cdef Py_ssize_t share(
        self, const Py_ssize_t *arms, Py_ssize_t n, double mass, double *out
    ) except -1:
        """Add the law of `winner`, times the mass. Return how many tie."""
        cdef const double *values = self.listed(arms, n)
        cdef Py_ssize_t i, ties = 1, first = max(kernels.find_top(values, n, &ties), 0)
        out[first] += mass / ties
        for i in range(first + 1, n if ties > 1 else 0):
            out[i] += mass / ties * (values[i] == values[first])
        PyErr_CheckSignals()
        return ties

    cdef inline Py_ssize_t lead(
        self, const Py_ssize_t *arms, Py_ssize_t n, Rng *rng
    ) noexcept nogil:
        self.fit.draw(rng, &self.work[0])
        return self.winner(arms, n, rng)

    cdef Py_ssize_t challenge(
        self, const Py_ssize_t *arms, Py_ssize_t n, Py_ssize_t leader, Rng *rng
    ) noexcept nogil:
        cdef const double *distances = self.distances(arms[leader])
        if distances == &self.fit.distances[0] and n == self.n_arms:
            if arms[self.fit.nearest] == self.fit.nearest and self.fit.ties[1] == 1:
                return self.fit.nearest
        self.threaten(arms[leader], distances)
        return self.winner(arms, n, rng)

    cdef inline void threaten(self, Py_ssize_t first, const double *distances) noexcept nogil:
        """Leave in `work` a score that is greatest for the nearest rival."""
        cdef Py_ssize_t arm
        cdef double *work = &self.work[0]
        self.fit.weigh(first, distances, work)
        for arm in range(self.n_arms):
            work[arm] = -min(work[arm], DBL_MAX)

    cdef int challengers(
        self, const Py_ssize_t *arms, Py_ssize_t n, Py_ssize_t leader, Py_ssize_t draws,
        Py_ssize_t drawn, Rng *rng, double *out,
    ) except -1:
        """Fill zeros with the law of `challenge`, or with its shares of so many draws. The place
        `drawn` is one of those, unless it is -1."""
        self.threaten(arms[leader], self.distances(arms[leader]))
        cdef Py_ssize_t i, place, found = 0, ties = self.share(arms, n, 1, out)
        if ties <= max(draws, FEW_TIES):
            return 0
        cdef double *tied = &self.scores[0]  # each tie leads to a pull that is costly to find
        for i in range(n):
            tied[found] = i
            found += out[i] > 0
            out[i] = 0
        for i in range(draws):
            place = drawn if i == 0 and drawn >= 0 else <Py_ssize_t> tied[below(rng, found)]
            out[place] += 1.0 / draws
        return 0


cdef class LinearTTTS(LinearT3C):
    cdef double[::1] starts, masses, shifts  # scratch

    cdef build(self):
        LinearT3C.build(self)
        self.starts, self.masses, self.shifts = aligned((3, self.plan.width))

    cdef Py_ssize_t challenge(
        self, const Py_ssize_t *arms, Py_ssize_t n, Py_ssize_t leader, Rng *rng
    ) noexcept nogil:
        """The best arm of a posterior draw, given that it beats the leader by epsilon."""
        cdef const double *distances = self.fitted_distances(arms[leader])
        cdef Py_ssize_t place = self.by_chance(arms[leader], distances, arms, n, rng)
        if place >= 0:
            return place
        self.envelope(arms[leader], distances, arms, n)
        return self.by_envelope(leader, distances, arms, n, rng)

    cdef int challengers(
        self, const Py_ssize_t *arms, Py_ssize_t n, Py_ssize_t leader, Py_ssize_t draws,
        Py_ssize_t drawn, Rng *rng, double *out,
    ) except -1:
        cdef const double *distances = self.fitted_distances(arms[leader])
        cdef bint ready = draws > FEW_DRAWS
        cdef double total = self.envelope(arms[leader], distances, arms, n) if ready else 0
        cdef Py_ssize_t i, place
        for i in range(n if ready else 0):
            if self.masses[i] - (self.masses[i - 1] if i > 0 else 0) > (1 - 1e-12) * total:
                out[i] = 1
                return 0
        for i in range(draws):
            place = drawn if i == 0 else -1
            if place < 0:
                place = self.by_chance(arms[leader], distances, arms, n, rng)
            if place < 0 and not ready:
                self.envelope(arms[leader], distances, arms, n)
                ready = True
            if place < 0:
                place = self.by_envelope(leader, distances, arms, n, rng)
            out[place] += 1.0 / draws
            PyErr_CheckSignals()
        return 0

    cdef const double *fitted_distances(self, Py_ssize_t first) noexcept nogil:
        if first == self.fit.leader:
            return &self.fit.distances[0]
        self.fit.design.distances(first, &self.spans[0])
        return &self.spans[0]

    cdef Py_ssize_t by_chance(
        self, Py_ssize_t first, const double *distances, const Py_ssize_t *arms, Py_ssize_t n,
        Rng *rng,
    ) noexcept nogil:
        """The challenger from a few plain draws, where they often give one; else -1."""
        cdef Py_ssize_t place
        cdef double bar
        if first != self.fit.leader or self.fit.values[self.fit.nearest] < CLOSE:
            for _ in range(PLAIN_TRIES):
                self.fit.draw(rng, &self.work[0])
                bar = self.work[first] + self.tolerance
                place = self.best_rival(distances, arms, n, rng)
                if self.work[arms[place]] > bar:
                    return place
        return -1

    cdef Py_ssize_t by_envelope(
        self, Py_ssize_t leader, const double *distances, const Py_ssize_t *arms, Py_ssize_t n,
        Rng *rng,
    ) noexcept nogil:
        """Propose a rival in proportion to an envelope of its chance of beating the leader, draw
        the posterior given that it does, and accept it if it is the best.

        About one try in 3n succeeds at worst, so patience runs out only where rounding hides which
        of the nearest rivals wins.
        """
        cdef Py_ssize_t place = leader, first = arms[leader]
        cdef double point, total = self.masses[n - 1]
        for _ in range(PATIENCE * n if total > 0 else 0):
            point, place = uniform(rng) * total, 0
            while place < n - 1 and self.masses[place] <= point:
                place += 1
            if self.upset(first, arms[place], self.starts[place], distances[arms[place]], rng):
                if self.wins(place, distances, arms, n, rng):
                    break
        return place

    cdef inline bint wins(
        self, Py_ssize_t place, const double *distances, const Py_ssize_t *arms, Py_ssize_t n,
        Rng *rng,
    ) noexcept nogil:
        """Whether `best_rival` gives this place."""
        cdef Py_ssize_t i, ties = 0
        cdef double own = self.work[arms[place]]
        for i in range(n):
            if self.work[arms[i]] >= own and distances[arms[i]] > 0:
                if self.work[arms[i]] > own:
                    return False
                ties += 1
        return ties <= 1 or below(rng, ties) == 0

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
