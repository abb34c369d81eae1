"""From scores to choices, slates and probabilities."""

import numpy as np

from cpython.mem cimport PyMem_Calloc, PyMem_Free
from libc.math cimport log
from libc.string cimport memcpy

from fastbandit_core.base.arrays cimport address
from fastbandit_core.numerics.top_k cimport top_k
from fastbandit_core.numerics.kernels.table cimport kernels
from fastbandit_core.numerics.argmax cimport weighted_choice, finite_argmax
from fastbandit_core.base.interrupts cimport InterruptGuard, guard_reading
from fastbandit_core.rng cimport exponential, uniform

from fastbandit_core.base import checks

cdef Py_ssize_t PATIENCE = 256  # times its `draws`, for which `decide` awaits a rare choice


cdef int with_share(Rule *rule, double share, Py_ssize_t n) except -1 nogil:
    if share > 1.0 / n:
        return refuse_share(share, n)
    rule.explore = max(rule.explore, share * n)
    return 0


cdef int refuse_share(double share, Py_ssize_t n) except -1 with gil:
    raise ValueError(f"min_share must be at most 1 / {n} with {n} options, got {share!r}")


cdef int refuse_overflow() except -1 nogil:
    raise ValueError("the features and the weights are too large to multiply")


cdef double soften(double temperature, double *scores, Py_ssize_t n) noexcept nogil:
    """Turn scores into softmax weights, and return their sum; 0 if a score is not finite."""
    cdef Py_ssize_t i, ties, first = kernels.find_top(scores, n, &ties)
    if first < 0:
        return 0
    cdef double total = 0, top = scores[first]
    for i in range(n):
        scores[i] = (scores[i] - top) / temperature if temperature > 0 else scores[i] == top
    if temperature > 0:
        kernels.exps(scores, n)
    for i in range(n):
        total += scores[i]
    return total


cdef Py_ssize_t pick(const Rule *rule, double *scores, Py_ssize_t n, Rng *rng) noexcept nogil:
    cdef Py_ssize_t choice = (
        finite_argmax(scores, n, rng) if rule.temperature == 0
        else weighted_choice(scores, n, soften(rule.temperature, scores, n), rng)
    )
    return or_any(rule, choice, n, rng) if choice >= 0 else choice


cdef class ActionDistribution:
    def __dealloc__(self):
        PyMem_Free(self.scores)

    cdef void score(self, Rng *rng) noexcept:
        pass

    cdef JointNormal law(self, Py_ssize_t draws):
        return None

    cdef bint integrate(self) except -1:
        return False

    cdef int tally(self, Py_ssize_t draws, Rng *rng) except -1:
        cdef Rule plain = Rule(0, 0)
        cdef InterruptGuard batch = guard_reading(draws * self.cost)
        cdef Py_ssize_t winner, _
        for _ in range(draws):
            winner = self.vote(&plain, rng)
            self.odds[winner] += 1
            batch.poll(self.cost)
        return 0

    cdef int refuse(self) except -1:
        return refuse_overflow()

    cdef open(self, Arms names, available, k):
        self.names, self.offered = names, names.on_offer(available)
        self.n, self.positions = self.offered.n, self.offered.at
        if k is not None and k > self.n:
            checks.count("k", k, 0, self.n)
        self.scores = <double *> PyMem_Calloc(2 * self.n, sizeof(double))
        if self.scores == NULL:
            raise MemoryError
        self.odds = self.scores + self.n

    cdef Py_ssize_t vote(self, const Rule *rule, Rng *rng) except -1:
        cdef Rng before = rng[0]
        self.score(rng)
        cdef Py_ssize_t choice = pick(rule, self.scores, self.n, rng)
        if choice < 0:
            rng[0] = before
            self.refuse()
        return choice

    cdef bint weigh(self, Py_ssize_t draws, Rng *rng) except -1:
        """Set `odds` to the chances of those on offer. Return whether they are estimates."""
        cdef JointNormal law = self.law(draws) if self.random else None
        cdef bint estimated = self.random and not (
            self.integrate() if law is None else law.try_exact(self.odds)
        )
        cdef double total = draws if estimated else 1
        cdef Py_ssize_t i
        if estimated and law is not None:
            law.count_best(draws, rng, self.odds)
        elif estimated:
            self.tally(draws, rng)
        elif not self.random:
            self.score(rng)
            total = soften(self.rule.temperature, self.scores, self.n) or self.refuse()
            memcpy(self.odds, self.scores, self.n * sizeof(double))
        cdef double explore = self.rule.explore
        for i in range(self.n):
            self.odds[i] = explore / self.n + (1 - explore) * (self.odds[i] / total)
        return estimated

    cdef label(self, Py_ssize_t place):
        cdef Py_ssize_t position = self.positions[place]
        return position if self.names.labels is None else self.names.labels[position]

    cdef select(self, Rng *rng):
        return self.label(self.vote(&self.rule, rng))

    cdef tuple decide(self, Py_ssize_t draws, Rng *rng):
        """Choosing by the chances makes them exact, given any draws that they came from.

        Without `explore`, an option that none of those draws chose has no chance, and weights of
        1 / chance would count rare options too little. So a choice that came up just once gets
        the number of draws until it comes again, whose mean is one over its true chance.
        """
        cdef bint estimated = self.weigh(draws, rng)
        cdef Py_ssize_t choice = weighted_choice(self.odds, self.n, 1, rng), wait = draws
        if choice < 0:
            self.refuse()
        cdef double chance = self.odds[choice], longest = <double> PATIENCE * draws
        cdef InterruptGuard batch
        if estimated and self.rule.explore == 0 and chance * draws < 1.5:
            batch = guard_reading(longest * self.cost)
            while wait < longest and self.vote(&self.rule, rng) != choice:
                wait += 1
                batch.poll(self.cost)
            chance = 1.0 / wait
        return self.label(choice), min(chance, 1.0)

    cdef top(self, Py_ssize_t k, Rng *rng):
        cdef double *scores = self.scores
        cdef Rule plain = Rule(0, 0)
        cdef Py_ssize_t i
        cdef double highest = scores[self.vote(&plain, rng)]
        cdef bint ranks = uniform(rng) >= self.rule.explore
        for i in range(self.n if self.rule.temperature > 0 or not ranks else 0):
            # Gumbel noise gives softmax without replacement.
            scores[i] = (scores[i] - highest) / self.rule.temperature if ranks else 0
            scores[i] -= log(exponential(rng))
        slate = top_k(scores, self.n, k, rng)
        cdef Py_ssize_t *places = <Py_ssize_t *> address(slate)
        for i in range(k):
            places[i] = self.positions[places[i]]
        return self.names.labels_at(slate)

    cdef chances(self, Py_ssize_t draws, Rng *rng):
        found = np.zeros(self.names.n)
        cdef double *out = <double *> address(found)
        cdef Py_ssize_t i
        self.weigh(draws, rng)
        for i in range(self.n):
            out[self.positions[i]] = self.odds[i]
        return found
