"""From scores to choices, slates and probabilities."""

import numpy as np

from libc.math cimport exp, log

from fastbandit_core.kernels.table cimport kernels
from fastbandit_core.kernels.top cimport greatest
from fastbandit_core.linear.batch cimport Batch, begin_reading
from fastbandit_core.rng cimport below, exponential, uniform

from fastbandit_core import checks

cdef Py_ssize_t PATIENCE = 256  # times its `draws`, for which `decide` awaits a rare choice


cdef double soften(double temperature, double *scores, Py_ssize_t n) noexcept nogil:
    """Turn scores into softmax weights, and return their sum; 0 if a score is not finite."""
    cdef Py_ssize_t i, ties, first = kernels.find_top(scores, n, &ties)
    if first < 0:
        return 0
    cdef double total = 0, top = scores[first]
    for i in range(n):
        scores[i] = exp((scores[i] - top) / temperature) if temperature > 0 else scores[i] == top
        total += scores[i]
    return total


cdef Py_ssize_t by_weight(
    const double *weights, Py_ssize_t n, double total, Rng *rng
) noexcept nogil:
    cdef Py_ssize_t i, choice = -1
    cdef double left = total * (1 - uniform(rng))
    for i in range(n):
        if left > 0 and weights[i] > 0:
            choice, left = i, left - weights[i]
    return choice


cdef Py_ssize_t pick(const Rule *rule, double *scores, Py_ssize_t n, Rng *rng) noexcept nogil:
    cdef Py_ssize_t choice = (
        greatest(scores, n, rng) if rule.temperature == 0
        else by_weight(scores, n, soften(rule.temperature, scores, n), rng)
    )
    if choice >= 0 and rule.explore > 0 and uniform(rng) < rule.explore:
        return below(rng, n)
    return choice


cdef int refuse_overflow() except -1:
    raise ValueError("the features and the weights are too large to multiply")


cdef class Ballot:
    cdef void score(self, Rng *rng) noexcept:
        pass

    cdef bint integrate(self, double[::1] out) except -1:
        return False

    cdef open(self, Arms names, available, k):
        self.positions = names.offered(available)
        self.n, self.total = len(self.positions), names.n
        self.wanted = checks.count("k", k, 0, self.n)
        self.scores = np.empty(self.n)

    cdef Py_ssize_t vote(self, const Rule *rule, Rng *rng) except -1:
        self.score(rng)
        cdef Py_ssize_t choice = pick(rule, &self.scores[0], self.n, rng)
        return choice if choice >= 0 else refuse_overflow()

    cdef bint weigh(self, Py_ssize_t draws, Rng *rng, double[::1] out) except -1:
        """Fill zeros with the chances of those on offer. Return whether they are estimates."""
        cdef Rule plain = Rule(0, self.rule.temperature)
        cdef bint estimated = self.draws and not self.integrate(out)
        cdef double total = 1
        cdef Py_ssize_t i, _
        cdef Batch batch
        if estimated:
            batch, total = begin_reading(draws * self.cost), draws
            for _ in range(draws):
                i = self.vote(&plain, rng)
                out[i] += 1
                batch.spend(self.cost)
        elif not self.draws:
            self.score(rng)
            total = soften(plain.temperature, &self.scores[0], self.n) or refuse_overflow()
            out[:] = self.scores
        for i in range(self.n):
            out[i] = self.rule.explore / self.n + (1 - self.rule.explore) * (out[i] / total)
        return estimated

    cdef select(self, Rng *rng):
        return self.positions.item(self.vote(&self.rule, rng))

    cdef tuple decide(self, Py_ssize_t draws, Rng *rng):
        """Choosing by the chances makes them exact, given any draws that they came from.

        Without `explore`, an option that none of those draws chose has no chance, and weights of
        1 / chance would count rare options too little. So a choice that came up just once gets
        the number of draws until it comes again, whose mean is one over its true chance.
        """
        cdef double[::1] chances = np.zeros(self.n)
        cdef bint estimated = self.weigh(draws, rng, chances)
        cdef Py_ssize_t choice = by_weight(&chances[0], self.n, 1, rng), wait = draws
        cdef double chance = chances[choice], longest = <double> PATIENCE * draws
        cdef Batch batch
        if estimated and self.rule.explore == 0 and chance * draws < 1.5:
            batch = begin_reading(longest * self.cost)
            while wait < longest and self.vote(&self.rule, rng) != choice:
                wait += 1
                batch.spend(self.cost)
            chance = 1.0 / wait
        return self.positions.item(choice), min(chance, 1.0)

    cdef top(self, Rng *rng):
        cdef double[:, ::1] keys = np.zeros((2, self.n))  # a lot that settles ties, and the merit
        cdef double temperature = self.rule.temperature
        cdef Py_ssize_t i, ties
        self.score(rng)
        cdef Py_ssize_t best = kernels.find_top(&self.scores[0], self.n, &ties)
        if best < 0:
            refuse_overflow()
        cdef bint ranks = uniform(rng) >= self.rule.explore
        for i in range(self.n):
            keys[0, i] = uniform(rng)
            if ranks and temperature > 0:  # Gumbel noise: softmax without replacement
                keys[1, i] = (self.scores[best] - self.scores[i]) / temperature
                keys[1, i] += log(exponential(rng))
            elif ranks:
                keys[1, i] = -self.scores[i]
        return self.positions[np.lexsort(keys)[:self.wanted]]

    cdef chances(self, Py_ssize_t draws, Rng *rng):
        found = np.zeros(self.n)
        self.weigh(draws, rng, found)
        return np.bincount(self.positions, found, self.total)
