"""Rules over the exact posterior: sample it, be optimistic about it, or trust its mean."""

from libc.math cimport log, sqrt

from fastbandit_core.linear.agent cimport LinearAgent
from fastbandit_core.linear.ridge cimport Ridge
from fastbandit_core.rng cimport Rng

from fastbandit_core.base import checks


cdef class LinearTS(LinearAgent):
    cdef build(self):
        self.build_on(Ridge(self.settings))


cdef class LinUCB(LinearAgent):
    cdef double alpha  # negative if it grows with the rounds

    cdef build(self):
        self.build_on(Ridge(self.settings))
        # A draw reaches far now and then; a bound must reach the rewards' level every time.
        (<Ridge> self.posterior).breadth = 1
        self.random = self.is_linear = self.aims = False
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
    cdef build(self):
        self.build_on(Ridge(self.settings))
        self.rule.explore = checks.real("epsilon", self.settings["epsilon"], 0, 1)
        self.rule.temperature = checks.real("temperature", self.settings["temperature"], 0)
        self.settings.update(epsilon=self.rule.explore, temperature=self.rule.temperature)
        self.random = False
        self.aims &= self.rule.explore == 0 and self.rule.temperature == 0
