"""Top-two sampling for linear arms."""

import numpy as np

from cpython.exc cimport PyErr_CheckSignals
from libc.float cimport DBL_MAX
from libc.math cimport INFINITY, M_PI, ceil, exp, sqrt

from fastbandit_core.base.arrays cimport aligned
from fastbandit_core.numerics.kernels.table cimport kernels
from fastbandit_core.linear_best_arm.rule cimport LinearRule
from fastbandit_core.linear_best_arm.glr cimport DRAWS
from fastbandit_core.rng cimport Rng, below, exponential, normal, uniform

from fastbandit_core.base import checks

cdef int PLAIN_TRIES = 2
cdef double CLOSE = 1  # While the nearest rival's GLR is below this, plain redraws often succeed.
cdef double TAIL = 0.5  # Beyond this many deviations, a Rayleigh tail is the better envelope.
cdef Py_ssize_t MAX_TRIES = 200  # `by_envelope` makes this many tries for each arm.
cdef Py_ssize_t FEW_TIES = 16   # This many tied rivals are all counted, however rare their leader.
cdef Py_ssize_t FEW_DRAWS = 30  # This many draws are not worth an envelope that might spare them.


cdef class LinearT3C(LinearRule):
    """Leader and challenger are positions in a list of contenders: all the arms if the rule is
    greedy, since any arm on offer can inform on them; else the arms on offer."""

    cdef double beta

    def __init__(self, stats, settings, test):
        greedy = settings["greedy"] = checks.flag("greedy", settings["greedy"])
        beta = settings["beta"]
        if greedy and beta is not None:
            raise ValueError("beta is only for greedy=False: the greedy rule tosses no coin")
        if not greedy:
            beta = checks.real("beta", 0.5 if beta is None else beta, 0, 1, "()")
            self.beta = settings["beta"] = beta
        LinearRule.__init__(self, stats, settings, test, adaptive=greedy)

    cdef Py_ssize_t sample(self, const Py_ssize_t *arms, Py_ssize_t n, Rng *rng) noexcept nogil:
        cdef const Py_ssize_t *everyone = &self.stats.all_arms[0]
        cdef Py_ssize_t leader, challenger
        if not self.adaptive:
            leader = self.lead(arms, n, rng)
            return leader if uniform(rng) < self.beta else self.challenge(arms, n, leader, rng)
        leader = self.lead(everyone, self.n_arms, rng)
        challenger = self.challenge(everyone, self.n_arms, leader, rng)
        self.variance_reductions(leader, challenger)
        return self.winner(arms, n, rng)

    cdef int sample_probabilities(
        self, const Py_ssize_t *arms, Py_ssize_t n, const Rng *stream, double *out
    ) except -1:
        """Some steps are Monte Carlo estimates, and the coming choice is then one of their draws.

        So given the draws, this is that choice's exact distribution, and `decide` never reports 0.
        """
        cdef const Py_ssize_t *contenders = &self.stats.all_arms[0] if self.adaptive else arms
        cdef Py_ssize_t i, position, m = self.n_arms if self.adaptive else n
        cdef double[::1] leads = np.zeros(m), rivals = np.zeros(m)
        cdef Rng rng = stream[0]
        cdef Py_ssize_t leader = self.lead(contenders, m, &rng)
        if not self.adaptive:
            uniform(&rng)  # This skips the coin that `sample` tosses.
        cdef Py_ssize_t challenger = self.challenge(contenders, m, leader, &rng)
        self.glr.lead_probabilities(contenders, m, leader, &rng, &leads[0])
        for i in range(n):
            out[i] = 0 if self.adaptive else self.beta * leads[i]
        for position in range(m):
            if leads[position] == 0:
                continue
            self.challenge_probabilities(
                contenders, m, position, <Py_ssize_t> ceil(leads[position] * DRAWS - 1e-9) or 1,
                challenger if position == leader else -1, &rng, &rivals[0],
            )
            for i in range(m):
                if rivals[i] > 0 and self.adaptive:
                    self.variance_reductions(position, i)
                    self.add_winners(arms, n, leads[position] * rivals[i], out)
                elif rivals[i] > 0:
                    out[i] += (1 - self.beta) * leads[position] * rivals[i]
                rivals[i] = 0
        for i in range(n):
            out[i] = min(out[i], 1.0)
        return 0

    cdef Py_ssize_t add_winners(
        self, const Py_ssize_t *arms, Py_ssize_t n, double mass, double *out
    ) except -1:
        """Add the distribution of `winner`, times the mass. Return how many tie."""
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
        self.glr.draw(rng, &self.work[0])
        return self.winner(arms, n, rng)

    cdef Py_ssize_t challenge(
        self, const Py_ssize_t *arms, Py_ssize_t n, Py_ssize_t leader, Rng *rng
    ) noexcept nogil:
        cdef const double *distances = self.distances(arms[leader])
        if distances == &self.glr.distances[0] and n == self.n_arms:
            if arms[self.glr.nearest] == self.glr.nearest and self.glr.ties[1] == 1:
                return self.glr.nearest
        self.rank_rivals(arms[leader], distances)
        return self.winner(arms, n, rng)

    cdef inline void rank_rivals(self, Py_ssize_t first, const double *distances) noexcept nogil:
        """Leave in `work` a score that is greatest for the nearest rival."""
        cdef Py_ssize_t arm
        cdef double *work = &self.work[0]
        self.glr.compare_all(first, distances, work)
        for arm in range(self.n_arms):
            work[arm] = -min(work[arm], DBL_MAX)

    cdef int challenge_probabilities(
        self, const Py_ssize_t *arms, Py_ssize_t n, Py_ssize_t leader, Py_ssize_t draws,
        Py_ssize_t drawn, Rng *rng, double *out,
    ) except -1:
        """Fill zeros with the distribution of `challenge`, or with its shares of so many draws.
        The position `drawn` is one of those, unless it is -1."""
        self.rank_rivals(arms[leader], self.distances(arms[leader]))
        cdef Py_ssize_t i, position, found = 0, ties = self.add_winners(arms, n, 1, out)
        if ties <= max(draws, FEW_TIES):
            return 0
        cdef double *tied = &self.scratch[0]  # Each tie leads to a pull that is slow to find.
        for i in range(n):
            tied[found] = i
            found += out[i] > 0
            out[i] = 0
        for i in range(draws):
            position = drawn if i == 0 and drawn >= 0 else <Py_ssize_t> tied[below(rng, found)]
            out[position] += 1.0 / draws
        return 0


cdef class LinearTTTS(LinearT3C):
    cdef double[::1] starts, masses, shifts  # These are scratch space.

    def __init__(self, stats, settings, test):
        LinearT3C.__init__(self, stats, settings, test)
        self.starts, self.masses, self.shifts = aligned((3, self.plan.width))

    cdef Py_ssize_t challenge(
        self, const Py_ssize_t *arms, Py_ssize_t n, Py_ssize_t leader, Rng *rng
    ) noexcept nogil:
        """The best arm of a posterior draw, given that it beats the leader by epsilon."""
        cdef const double *distances = self.fitted_distances(arms[leader])
        cdef Py_ssize_t position = self.by_redrawing(arms[leader], distances, arms, n, rng)
        if position >= 0:
            return position
        self.envelope(arms[leader], distances, arms, n)
        return self.by_envelope(leader, distances, arms, n, rng)

    cdef int challenge_probabilities(
        self, const Py_ssize_t *arms, Py_ssize_t n, Py_ssize_t leader, Py_ssize_t draws,
        Py_ssize_t drawn, Rng *rng, double *out,
    ) except -1:
        cdef const double *distances = self.fitted_distances(arms[leader])
        cdef bint ready = draws > FEW_DRAWS
        cdef double total = self.envelope(arms[leader], distances, arms, n) if ready else 0
        cdef Py_ssize_t i, position
        for i in range(n if ready else 0):
            if self.masses[i] - (self.masses[i - 1] if i > 0 else 0) > (1 - 1e-12) * total:
                out[i] = 1
                return 0
        for i in range(draws):
            position = drawn if i == 0 else -1
            if position < 0:
                position = self.by_redrawing(arms[leader], distances, arms, n, rng)
            if position < 0 and not ready:
                self.envelope(arms[leader], distances, arms, n)
                ready = True
            if position < 0:
                position = self.by_envelope(leader, distances, arms, n, rng)
            out[position] += 1.0 / draws
            PyErr_CheckSignals()
        return 0

    cdef const double *fitted_distances(self, Py_ssize_t first) noexcept nogil:
        if first == self.glr.leader:
            return &self.glr.distances[0]
        self.glr.design.distances(first, &self.spare_distances[0])
        return &self.spare_distances[0]

    cdef Py_ssize_t by_redrawing(
        self, Py_ssize_t first, const double *distances, const Py_ssize_t *arms, Py_ssize_t n,
        Rng *rng,
    ) noexcept nogil:
        """The challenger from a few plain draws, where they often give one; else -1."""
        cdef Py_ssize_t position
        cdef double target
        if first != self.glr.leader or self.glr.values[self.glr.nearest] < CLOSE:
            for _ in range(PLAIN_TRIES):
                self.glr.draw(rng, &self.work[0])
                target = self.work[first] + self.glr.epsilon
                position = self.best_rival(distances, arms, n, rng)
                if self.work[arms[position]] > target:
                    return position
        return -1

    cdef Py_ssize_t by_envelope(
        self, Py_ssize_t leader, const double *distances, const Py_ssize_t *arms, Py_ssize_t n,
        Rng *rng,
    ) noexcept nogil:
        """Propose a rival in proportion to an envelope of its probability of beating the leader,
        draw the posterior given that it does, and accept it if it is the best.

        About one try in 3n succeeds at worst, so the tries run out only where rounding hides which
        of the nearest rivals wins.
        """
        cdef Py_ssize_t rival, position = leader, first = arms[leader]
        cdef double point, total = self.masses[n - 1]
        for _ in range(MAX_TRIES * n if total > 0 else 0):
            point, position = uniform(rng) * total, 0
            while position < n - 1 and self.masses[position] <= point:
                position += 1
            rival = arms[position]
            if self.draw_tail(first, rival, self.starts[position], distances[rival], rng):
                if self.wins(position, distances, arms, n, rng):
                    break
        return position

    cdef inline bint wins(
        self, Py_ssize_t position, const double *distances, const Py_ssize_t *arms, Py_ssize_t n,
        Rng *rng,
    ) noexcept nogil:
        """Whether `best_rival` gives this position."""
        cdef Py_ssize_t i, ties = 0
        cdef double own = self.work[arms[position]]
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
        cdef double start, drop, total = 0, nearest = INFINITY
        for i in range(n):
            self.starts[i] = INFINITY
            if distances[arms[i]] > 0:
                start = self.glr.margin(first, arms[i]) / sqrt(distances[arms[i]])
                self.starts[i] = min(start, 1e100)
                nearest = min(max(self.starts[i], 0.0), nearest)
        for i in range(n):
            start = self.starts[i]
            if start <= TAIL:
                total += exp(nearest * nearest / 2)
            elif start < INFINITY:
                drop = (start - nearest) * (start + nearest) / 2
                total += exp(-drop) / (sqrt(2 * M_PI) * start) if drop < 50 else 0
            self.masses[i] = total
        return total

    cdef bint draw_tail(
        self, Py_ssize_t first, Py_ssize_t rival, double start, double distance, Rng *rng
    ) noexcept nogil:
        """Try for a draw, left in `work`, in which the rival makes up `start` deviations."""
        cdef Py_ssize_t arm
        cdef double z = normal(rng) if start <= TAIL else sqrt(start * start + 2 * exponential(rng))
        if z < start or (start > TAIL and uniform(rng) * z > start):
            return False
        self.glr.draw(rng, &self.work[0])
        self.glr.design.contrast(rival, first, &self.shifts[0])
        cdef double drawn = self.work[rival] - self.work[first]
        cdef double wanted = self.glr.epsilon + (z - start) * sqrt(distance) * self.glr.sigma
        cdef double step = (wanted - drawn) / distance
        for arm in range(self.n_arms):
            self.work[arm] += step * self.shifts[arm]
        return True
