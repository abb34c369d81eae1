"""Rules over the exact posterior: sample it, be optimistic about it, or trust its mean."""

from libc.math cimport exp, log, sqrt

from fastbandit_core.kernels.table cimport kernels
from fastbandit_core.linear.agent cimport LinearAgent
from fastbandit_core.linear.ridge cimport Ridge
from fastbandit_core.rng cimport Rng, below, uniform

from fastbandit_core import checks


cdef class LinearTS(LinearAgent):
    cdef build(self):
        self.build_on(Ridge(self.settings))


cdef class LinUCB(LinearAgent):
    cdef double alpha  # negative if it grows with the rounds

    cdef build(self):
        self.build_on(Ridge(self.settings))
        # A draw reaches far now and then; a bound must reach the rewards' level every time.
        (<Ridge> self.posterior).breadth = 1
        self.draws = self.aims = False
        self.alpha = -1
        if self.settings["alpha"] is not None:
            self.alpha = self.settings["alpha"] = checks.real("alpha", self.settings["alpha"], 0)

    cdef void score(self, const double *rows, Py_ssize_t n, Rng *rng, double *out) noexcept nogil:
        self.score_each(rows, n, rng, out)

    cdef void score_each(
        self, const double *rows, Py_ssize_t n, Rng *rng, double *out
    ) noexcept nogil:
        cdef double variances[64]
        cdef double rounds = self.posterior.pool.rewards.weight
        cdef double alpha = self.alpha if self.alpha >= 0 else sqrt(1 + log(1 + rounds) / 4)
        cdef double width = alpha * self.posterior.spread()
        cdef Py_ssize_t i, first = 0
        self.posterior.predict(rows, n, out)
        while first < n:
            (<Ridge> self.posterior).variances(
                rows + first * self.dim, min(n - first, 64), variances
            )
            for i in range(min(n - first, 64)):
                out[first + i] += width * sqrt(variances[i])
            first += 64


cdef class LinearGreedy(LinearAgent):
    cdef double epsilon, temperature

    cdef build(self):
        self.build_on(Ridge(self.settings))
        self.epsilon = checks.real("epsilon", self.settings["epsilon"], 0, 1)
        self.temperature = checks.real("temperature", self.settings["temperature"], 0)
        self.settings.update(epsilon=self.epsilon, temperature=self.temperature)
        self.draws, self.aims = False, self.epsilon == 0 and self.temperature == 0

    cdef double soften(self, double *scores, Py_ssize_t n) noexcept nogil:
        """Turn scores into softmax weights, and return their sum; 0 if a score is not finite."""
        cdef Py_ssize_t i, ties, first = kernels.find_top(scores, n, &ties)
        if first < 0:
            return 0
        cdef double total = 0, top = scores[first]
        for i in range(n):
            scores[i] = (
                exp((scores[i] - top) / self.temperature) if self.temperature > 0
                else scores[i] == top
            )
            total += scores[i]
        return total

    cdef Py_ssize_t pick(self, double *scores, Py_ssize_t n, Rng *rng) noexcept nogil:
        cdef Py_ssize_t i, choice = -1
        cdef double left
        if self.temperature == 0:
            choice = LinearAgent.pick(self, scores, n, rng)
        else:
            left = self.soften(scores, n) * (1 - uniform(rng))
            for i in range(n):
                if left > 0 and scores[i] > 0:
                    choice, left = i, left - scores[i]
        if choice >= 0 and self.epsilon > 0 and uniform(rng) < self.epsilon:
            return below(rng, n)
        return choice

    cdef int add_chances(self, double *scores, Py_ssize_t n, double *out) noexcept nogil:
        cdef double total = self.soften(scores, n)
        cdef Py_ssize_t i
        if total == 0:
            return -1
        for i in range(n):
            out[i] += self.epsilon / n + (1 - self.epsilon) * scores[i] / total
        return 0
