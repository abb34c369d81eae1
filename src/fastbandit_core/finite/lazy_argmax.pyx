"""Exact Thompson sampling that skips the arms that are unlikely to win.

A threshold lies a little below the mean winning draw. Hot arms, which often pass it, are drawn
each round. Each cold arm is proposed with the mass of an envelope over its tail and thinned by
rejection sampling, which yields exactly the cold draws that pass the threshold. If no draw passes,
the cold arms are drawn given that they lie below it. The threshold depends on past rounds alone, so
it affects the running time and never the distribution of the winner.

Under a discount every posterior widens each round. A cold arm is then proposed with the greatest
mass that it can come to have, and thinned to its present mass, so only arms in use are discounted.
"""

from libc.math cimport INFINITY, expm1, fabs, log, log1p

from fastbandit_core.base.arrays cimport aligned
from fastbandit_core.base.state cimport CACHE
from fastbandit_core.numerics.argmax cimport argmax
from fastbandit_core.rng cimport exponential, uniform

# These are nanoseconds, like the model's draw_cost. Only their ratios matter.
cdef double ROUND_COST = 8     # A round with a threshold has this overhead.
cdef double PROPOSAL_COST = 30
cdef double TEST_COST = 30     # It takes this long to work out one arm's tail mass.
cdef double MISS_SHARE = 0.2   # The margin is tuned so that misses add this share to the work.
cdef double FIRST_BUDGET = 8 * TEST_COST  # The budgets are for each arm.
cdef double LAST_BUDGET = 200 * TEST_COST
cdef double BUDGET_GROWTH = 1.15


cdef class LazyArgmaxSampler(Stateful):
    def __cinit__(self, Posterior posterior not None):
        self.posterior = posterior
        self.hot = self.keep_part("hot", Subset(posterior.n_arms, is_data=False))
        self.rates = self.keep_part("rates", SumTree(posterior.n_arms))
        self.values = aligned(posterior.n_arms)
        self.plain = posterior.n_arms * posterior.draw_cost < TEST_COST
        self.threshold = -INFINITY
        self.keep_real("threshold", &self.threshold, CACHE)
        self.stretch.budget = FIRST_BUDGET * posterior.n_arms
        self.stretch.margin = 2 + 0.25 * log(posterior.n_arms)
        self.keep_fields("stretch", &self.stretch, sizeof(ThresholdStats) // 8, float, CACHE)

    cdef int validate_caches(self) except -1:
        cdef Py_ssize_t i, arm
        cdef bint rare = True, covered = True
        cdef double mass
        self.require("threshold", self.rates.total() <= self.rates.n_arms)
        for i in range(self.hot.size, self.posterior.n_arms):
            arm = self.hot.order[i]
            mass = self.mass(arm)
            rare &= not self.plain and mass < 0.9
            covered &= mass <= 1.001 * self.rates.masses()[arm] + 1e-300
        return self.require("threshold", rare and (covered or self.lagging is None))

    cdef Py_ssize_t best_lazily(self, Rng *rng) noexcept nogil:
        cdef Py_ssize_t arm, winner = 0
        cdef double best = -INFINITY, value, point, offset, rate
        if self.hot.size > 0:
            self.age_arms(&self.hot.order[0], self.hot.size)
            winner = self.best_of_hot(&best, rng)
        self.stretch.work += self.hot.size * self.posterior.draw_cost + ROUND_COST

        if self.hot.size < self.posterior.n_arms:
            # A unit-rate Poisson process over the rates hits each cold arm with probability q.
            point = exponential(rng)
            while point < self.rates.total():
                offset = point
                arm = self.rates.find(&offset)
                rate = self.rates.masses()[arm]
                if rate > 0 and (self.lagging is None or self.passes_thinning(arm, rng)):
                    value = self.posterior.draw_tail(arm, self.threshold, best, rng)
                    if value > best:
                        winner, best = arm, value
                point += max(rate - offset, 0.0) + exponential(rng)
                self.stretch.work += PROPOSAL_COST
            if best < self.threshold:
                winner = self.best_of_cold(winner, &best, rng)
        self.record(best)
        return winner

    cdef bint passes_thinning(self, Py_ssize_t arm, Rng *rng) noexcept nogil:
        cdef double proposed = -expm1(-self.rates.masses()[arm])
        self.lagging.age_arms(&arm, 1)
        self.stretch.work += TEST_COST
        return uniform(rng) * proposed < self.posterior.tail_mass(arm, self.threshold)

    cdef Py_ssize_t best_of_cold(self, Py_ssize_t winner, double *best, Rng *rng) noexcept nogil:
        cdef Py_ssize_t i, n = self.posterior.n_arms - self.hot.size
        cdef const Py_ssize_t *cold = &self.hot.order[self.hot.size]
        self.age_arms(cold, n)
        self.posterior.draw(cold, n, rng, &self.values[0])
        for i in range(n):
            while self.values[i] > self.threshold:
                self.posterior.draw(&cold[i], 1, rng, &self.values[i])
        self.stretch.misses += 1
        cdef double top = maximum(&self.values[0], n)
        if top <= best[0]:
            return winner
        best[0] = top
        return cold[locate(&self.values[0], n, top, True, rng)]

    cdef Py_ssize_t best_among(self, const Py_ssize_t *arms, Py_ssize_t n, Rng *rng) noexcept nogil:
        self.age_arms(arms, n)
        self.posterior.draw(arms, n, rng, &self.values[0])
        return arms[argmax(&self.values[0], n, rng)]

    cdef double classify(self, Py_ssize_t arm) noexcept nogil:
        """Make the arm hot or cold, and return its rate."""
        cdef double mass = self.mass(arm)
        cdef bint hot = not mass * PROPOSAL_COST < self.posterior.draw_cost
        self.hot.put(arm, hot)
        if hot:
            return 0
        return mass * (1 + mass / 2) if mass < 1e-8 else -log1p(-mass)

    cdef void reclassify(self, Py_ssize_t arm) noexcept nogil:
        # It is never wrong to keep an arm hot, so the test is skipped while few arms are.
        cdef bint few = self.hot.size * self.posterior.draw_cost < TEST_COST
        if not (few and self.hot.has(arm)):
            self.rates.put(arm, self.classify(arm))

    cdef void all_changed(self) noexcept nogil:
        if self.lagging is not None and self.threshold > -INFINITY:
            self.set_threshold(self.threshold)  # The arms have only been discounted a little.
        else:
            self.start_over()

    cdef void start_over(self) noexcept nogil:
        """Draw every arm until new winners show where the threshold belongs."""
        self.threshold, self.hot.size = -INFINITY, self.posterior.n_arms
        cdef double budget = FIRST_BUDGET * self.hot.size
        self.stretch = ThresholdStats(0, 0, 0, 0, 0, budget, self.stretch.margin)

    cdef void record(self, double winning) noexcept nogil:
        cdef ThresholdStats *stats = &self.stretch
        cdef double n_arms = self.posterior.n_arms, allowed, gap = winning - stats.mean
        cdef double missed = stats.misses * n_arms * self.posterior.draw_cost
        if stats.rounds > 3 and stats.deviation > 0:
            # A heavy upper tail says nothing about the low winners.
            gap = min(gap, 2 * stats.deviation)
        stats.rounds += 1
        stats.mean += gap * (1 / stats.rounds)
        if stats.rounds > 1:
            stats.deviation += (fabs(gap) - stats.deviation) * (1 / stats.rounds)
        if stats.work + missed < stats.budget:
            return

        if self.threshold > -INFINITY:
            allowed = MISS_SHARE * stats.work
            stats.margin *= 1 + 0.12 * (missed - allowed) / (missed + allowed)
            stats.margin = min(max(stats.margin, 1.0), 30.0)
        stats.rounds, stats.work, stats.misses = min(stats.rounds, 8.0), 0, 0
        stats.budget = min(BUDGET_GROWTH * stats.budget, LAST_BUDGET * n_arms)
        self.set_threshold(stats.mean - stats.margin * stats.deviation)

    cdef void set_threshold(self, double threshold) noexcept nogil:
        cdef Py_ssize_t arm
        self.threshold = threshold
        for arm in range(self.posterior.n_arms):
            self.rates.masses()[arm] = self.classify(arm)
        self.rates.sum_up()
