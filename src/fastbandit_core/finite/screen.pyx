"""Exact Thompson draws that skip hopeless arms.

A threshold lies a little below the usual winning draw. Hot arms, which often pass it, are drawn
each round. Each cold arm is proposed with the mass of an envelope over its tail and thinned by
rejection, which yields exactly the cold draws that pass the threshold. If no draw passes, the
cold arms are drawn given that they lie below it. The threshold depends on past rounds alone, so
it affects the cost and never the law.
"""

from libc.math cimport INFINITY, log, log1p, sqrt

from fastbandit_core.rng cimport below, exponential
from fastbandit_core.state cimport aligned

cdef double HOT = 0.25           # above this tail mass a plain draw is cheaper than proposals
cdef double PROPOSAL_WORK = 3    # in plain draws
cdef double MISS_SHARE = 0.25    # of the other work, that the margin aims to spend on misses
cdef double FIRST_BUDGET = 16    # per arm; setting the threshold costs about 5 draws an arm
cdef double LAST_BUDGET = 2000
cdef double BUDGET_GROWTH = 1.12


cdef inline Py_ssize_t largest(const double *values, Py_ssize_t n, Rng *rng) noexcept nogil:
    cdef Py_ssize_t i, best = 0, ties = 0
    cdef double top = values[0]
    for i in range(1, n):
        ties += values[i] == top
        best = i if values[i] > top else best
        top = max(top, values[i])
    if ties > 0:  # only when a posterior is narrower than the spacing of doubles
        ties = 0
        for i in range(n):
            if values[i] == top:
                ties += 1
                best = i if below(rng, ties) == 0 else best
    return best


cdef class Screen(Part):
    def __cinit__(self, Posterior posterior not None):
        self.posterior = posterior
        self.hot = self.adopt("hot", Subset(posterior.n_arms))
        self.rates = self.adopt("rates", SumTree(posterior.n_arms))
        self.values = aligned(posterior.n_arms)
        self.threshold = -INFINITY
        self.keep_real("threshold", &self.threshold)
        self.stretch.budget = FIRST_BUDGET * posterior.n_arms
        self.stretch.margin = 1 + 0.35 * log(posterior.n_arms)
        self.keep_fields("stretch", &self.stretch, sizeof(Stretch) // sizeof(double), float)

    cdef Py_ssize_t best(self, Rng *rng) noexcept nogil:
        cdef Py_ssize_t arm, winner = 0
        cdef double best = -INFINITY, value, point, offset, rate
        if self.hot.size > 0:
            self.posterior.draw(&self.hot.order[0], self.hot.size, rng, &self.values[0])
            arm = largest(&self.values[0], self.hot.size, rng)
            winner, best = self.hot.order[arm], self.values[arm]
        self.stretch.work += self.hot.size + 1

        if self.hot.size < self.posterior.n_arms:
            # A unit Poisson process along the rates hits each cold arm with its tail mass.
            point = exponential(rng)
            while point < self.rates.total():
                offset = point
                arm = self.rates.find(&offset)
                rate = self.rates.masses()[arm]
                if rate > 0:
                    value = self.posterior.draw_tail(arm, self.threshold, best, rng)
                    if value > best:
                        winner, best = arm, value
                point += max(rate - offset, 0.0) + exponential(rng)
                self.stretch.work += PROPOSAL_WORK
            if best < self.threshold:
                winner = self.best_of_cold(winner, &best, rng)
        self.record(best)
        return winner

    cdef Py_ssize_t best_of_cold(self, Py_ssize_t winner, double *best, Rng *rng) noexcept nogil:
        cdef Py_ssize_t i, n = self.posterior.n_arms - self.hot.size
        cdef const Py_ssize_t *cold = &self.hot.order[self.hot.size]
        self.posterior.draw(cold, n, rng, &self.values[0])
        for i in range(n):
            while self.values[i] > self.threshold:
                self.posterior.draw(&cold[i], 1, rng, &self.values[i])
        self.stretch.misses += 1
        i = largest(&self.values[0], n, rng)
        if self.values[i] <= best[0]:
            return winner
        best[0] = self.values[i]
        return cold[i]

    cdef Py_ssize_t best_among(self, const Py_ssize_t *arms, Py_ssize_t n, Rng *rng) noexcept nogil:
        self.posterior.draw(arms, n, rng, &self.values[0])
        return arms[largest(&self.values[0], n, rng)]

    cdef double classify(self, Py_ssize_t arm) noexcept nogil:
        """Make the arm hot or cold, and return its rate."""
        cdef double mass = self.posterior.tail_mass(arm, self.threshold)
        self.hot.put(arm, not mass < HOT)
        if not mass < HOT:
            return 0
        return mass * (1 + mass / 2) if mass < 1e-8 else -log1p(-mass)

    cdef void revise(self, Py_ssize_t arm) noexcept nogil:
        if self.threshold > -INFINITY:
            self.rates.put(arm, self.classify(arm))

    cdef void revise_all(self) noexcept nogil:
        """Draw every arm until new winners show where the threshold belongs."""
        self.threshold, self.hot.size = -INFINITY, self.posterior.n_arms
        self.stretch = Stretch(0, 0, 0, 0, 0, 0, FIRST_BUDGET * self.hot.size, self.stretch.margin)

    cdef void record(self, double winning) noexcept nogil:
        cdef Stretch *past = &self.stretch
        cdef double n_arms = self.posterior.n_arms, missed = past.misses * n_arms
        cdef double allowed, mean, threshold
        if past.rounds == 0:
            past.origin = winning
        past.rounds += 1
        past.total += winning - past.origin
        past.squares += (winning - past.origin) * (winning - past.origin)
        if past.work + missed < past.budget:
            return

        if self.threshold > -INFINITY:
            allowed = MISS_SHARE * past.work
            past.margin += 0.3 * (missed - allowed) / (missed + allowed)
            past.margin = min(max(past.margin, 1.0), 20.0)
        mean = past.total / past.rounds
        threshold = past.origin + mean - past.margin * sqrt(
            max(past.squares / past.rounds - mean * mean, 0.0)
        )
        past[0] = Stretch(
            0, 0, 0, 0, 0, 0, min(BUDGET_GROWTH * past.budget, LAST_BUDGET * n_arms), past.margin
        )
        self.set_threshold(threshold)

    cdef void set_threshold(self, double threshold) noexcept nogil:
        cdef Py_ssize_t arm
        self.threshold = threshold
        for arm in range(self.posterior.n_arms):
            self.rates.masses()[arm] = self.classify(arm)
        self.rates.sum_up()
