"""From scores to choices, slates and probabilities."""

import numpy as np

from cpython.mem cimport PyMem_Calloc, PyMem_Free
from libc.math cimport log
from libc.string cimport memcpy

from fastbandit_core.base.arrays cimport address
from fastbandit_core.base.interrupts cimport InterruptGuard, guard_reading
from fastbandit_core.numerics.argmax cimport finite_argmax, weighted_choice
from fastbandit_core.numerics.kernels.table cimport kernels
from fastbandit_core.numerics.top_k cimport top_k
from fastbandit_core.rng cimport exponential

from fastbandit_core.base import checks

cdef double MAX_WAIT = 256  # `decide` awaits a rare choice for at most this many times its draws.
cdef Exploration GREEDY = Exploration(0, 0)


cdef int apply_min_share(Exploration *exploration, double share, Py_ssize_t n) except -1 nogil:
    if share > 1.0 / n:
        return refuse_share(share, n)
    exploration.epsilon = max(exploration.epsilon, share * n)
    return 0


cdef int refuse_share(double share, Py_ssize_t n) except -1 with gil:
    raise ValueError(f"min_share must be at most 1 / {n} with {n} options, got {share!r}")


cdef int refuse_overflow() except -1 nogil:
    raise ValueError("the features and the weights are too large to multiply")


cdef double softmax(double temperature, double *scores, Py_ssize_t n) noexcept nogil:
    """Turn scores into weights, and return their sum, or 0 if a score is not finite."""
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


cdef Py_ssize_t choose_by_score(
    const Exploration *exploration, double *scores, Py_ssize_t n, Rng *rng
) noexcept nogil:
    cdef Py_ssize_t choice = (
        finite_argmax(scores, n, rng) if exploration.temperature == 0
        else weighted_choice(scores, n, softmax(exploration.temperature, scores, n), rng)
    )
    return explore_or(exploration, choice, n, rng) if choice >= 0 else choice


cdef class ActionDistribution:
    def __dealloc__(self):
        PyMem_Free(self.scores)

    cdef void score(self, Rng *rng) noexcept:
        pass

    cdef JointNormal joint_normal(self, Py_ssize_t draws):
        return None

    cdef bint integrate(self) except -1:
        return False

    cdef int count_best(self, Py_ssize_t draws, Rng *rng) except -1:
        cdef InterruptGuard guard = guard_reading(draws * self.cost)
        cdef Py_ssize_t best, _
        for _ in range(draws):
            best = self.choose(&GREEDY, rng)
            self.probabilities[best] += 1
            guard.poll(self.cost)
        return 0

    cdef double count_misses(self, Py_ssize_t choice, double limit, Rng *rng) except -1:
        cdef InterruptGuard guard = guard_reading(limit * self.cost)
        cdef double misses = 0
        while misses < limit and self.choose(&self.exploration, rng) != choice:
            misses += 1
            guard.poll(self.cost)
        return misses

    cdef int refuse(self) except -1:
        return refuse_overflow()

    cdef offer(self, Arms names, available, k):
        self.names, self.offered = names, names.on_offer(available)
        self.positions = self.offered.at
        if k is not None and k > self.offered.n:
            checks.count("k", k, 0, self.offered.n)
        self.allocate(self.offered.n)

    cdef allocate(self, Py_ssize_t n):
        self.scores = <double *> PyMem_Calloc(n, 2 * sizeof(double))
        if self.scores == NULL:
            raise MemoryError
        self.n, self.probabilities = n, self.scores + n

    cdef Py_ssize_t choose(self, const Exploration *exploration, Rng *rng) except -1:
        cdef Rng before = rng[0]
        self.score(rng)
        cdef Py_ssize_t choice = choose_by_score(exploration, self.scores, self.n, rng)
        if choice < 0:
            rng[0] = before
            self.refuse()
        return choice

    cdef bint find_probabilities(self, Py_ssize_t draws, Rng *rng) except -1:
        """Set `probabilities`, and return whether they are Monte Carlo estimates."""
        cdef JointNormal normal = self.joint_normal(draws) if self.random_scores else None
        cdef bint estimated = self.random_scores and not (
            self.integrate() if normal is None else normal.try_exact(self.probabilities)
        )
        cdef double total = draws if estimated else 1, epsilon = self.exploration.epsilon
        cdef Py_ssize_t i
        if estimated and normal is not None:
            normal.count_best(draws, rng, self.probabilities)
        elif estimated:
            self.count_best(draws, rng)
        elif not self.random_scores:
            self.score(rng)
            total = softmax(self.exploration.temperature, self.scores, self.n) or self.refuse()
            memcpy(self.probabilities, self.scores, self.n * sizeof(double))
        for i in range(self.n):
            self.probabilities[i] = (
                epsilon / self.n + (1 - epsilon) * (self.probabilities[i] / total)
            )
        return estimated

    cdef double propensity(self, Py_ssize_t choice, Py_ssize_t draws, Rng *rng) except -1:
        """Return the probability to log for a choice made in proportion to estimated ones.

        Without epsilon, an option that no draw chose cannot be chosen, so inverse propensity
        weights would count rare options too little. A choice that came up just once therefore gets
        one over the number of draws until it comes again. That removes the bias.
        """
        if self.exploration.epsilon > 0 or self.probabilities[choice] * draws >= 1.5:
            return self.probabilities[choice]
        return 1 / (draws + self.count_misses(choice, (MAX_WAIT - 1) * draws, rng))

    cdef label(self, Py_ssize_t choice):
        cdef Py_ssize_t position = self.positions[choice]
        return position if self.names.labels is None else self.names.labels[position]

    cdef select(self, Rng *rng):
        return self.label(self.choose(&self.exploration, rng))

    cdef tuple decide(self, Py_ssize_t draws, Rng *rng):
        cdef bint estimated = self.find_probabilities(draws, rng)
        cdef Py_ssize_t choice = weighted_choice(self.probabilities, self.n, 1, rng)
        if choice < 0:
            self.refuse()
        cdef double probability = (
            self.propensity(choice, draws, rng) if estimated else self.probabilities[choice]
        )
        return self.label(choice), min(probability, 1.0)

    cdef select_top(self, Py_ssize_t k, Rng *rng):
        cdef double *scores = self.scores
        cdef double highest = scores[self.choose(&GREEDY, rng)]
        cdef double temperature = self.exploration.temperature
        cdef Py_ssize_t i
        for i in range(self.n if temperature > 0 else 0):
            # Gumbel noise gives softmax without replacement.
            scores[i] = (scores[i] - highest) / temperature - log(exponential(rng))
        slate = top_k(scores, self.n, k, self.exploration.epsilon, rng)
        cdef Py_ssize_t *chosen = <Py_ssize_t *> address(slate)
        for i in range(k):
            chosen[i] = self.positions[chosen[i]]
        return self.names.labels_at(slate)

    cdef all_probabilities(self, Py_ssize_t draws, Rng *rng):
        cdef double[::1] out = np.zeros(self.names.n)
        cdef Py_ssize_t i
        self.find_probabilities(draws, rng)
        for i in range(self.n):
            out[self.positions[i]] = self.probabilities[i]
        return out.base


cdef class SampledDistribution(ActionDistribution):
    """The choice among n options of an agent written in Python, which has its own random stream.

    `sample(draws)` yields arrays that together hold that many independent choices.
    """

    cdef object sample
    cdef Py_ssize_t draws

    def __cinit__(self, n, sample, draws):
        self.allocate(checks.count("n", n))
        self.sample, self.draws = sample, checks.count("draws", draws)

    cdef double count_misses(self, Py_ssize_t choice, double limit, Rng *rng) except -1:
        cdef double misses = 0
        while misses < limit:
            hits = np.concatenate(list(self.sample(self.draws))) == choice
            if hits.any():
                return misses + hits.argmax()
            misses += self.draws
        return misses

    def decision(self):
        """Return the first of the draws, and a probability to log with it."""
        cdef Py_ssize_t choice = -1, count = 0
        for choices in self.sample(self.draws):
            choice = choices[0] if choice < 0 else choice
            count += np.count_nonzero(choices == choice)
        checks.count("the choice", choice, 0, self.n - 1)
        self.probabilities[choice] = <double> count / self.draws
        return choice, self.propensity(choice, self.draws, NULL)
