"""The interface of a sampling rule over finitely many arms."""

import numpy as np

from libc.math cimport INFINITY

from fastbandit_core.base.arrays cimport address, aligned
from fastbandit_core.rng cimport below

from fastbandit_core.base import checks


cdef class SamplingRule(Stateful):
    def __init__(
        self, ArmStatistics stats not None, dict settings not None, warmup=0, means_only=False
    ):
        """`settings` are the agent's: a subclass checks its own, and puts clean values back.

        Each arm gets `warmup` rewards first, or as many as the model's posterior needs if that is
        more. A rule that reads nothing but the arms' means says `means_only`, and needs no more.
        """
        self.stats, self.posterior, self.n_arms = stats, stats.posterior, stats.n_arms
        self.scratch, self.separable = aligned(self.n_arms), True
        stats.set_warmup(warmup if means_only else max(warmup, self.posterior.warmup))
        if means_only:
            self.posterior.statistics_only = True
            if stats.drift is not None:
                stats.drift.allow_inflation()
        if "min_share" in settings:
            share = checks.real("min_share", settings["min_share"], 0, 1.0 / self.n_arms)
            settings["min_share"], self.explore = share, share * self.n_arms

    cdef int rebuild_caches(self) except -1:
        self.all_changed()
        self.conclude()
        return 0

    cdef Py_ssize_t select(self, Rng *rng) noexcept nogil:
        return self.select_among(&self.stats.all_arms[0], self.n_arms, rng)

    cdef Py_ssize_t select_among(
        self, const Py_ssize_t *arms, Py_ssize_t n, Rng *rng
    ) noexcept nogil:
        return arms[below(rng, n)]

    cdef int probabilities(
        self, const Py_ssize_t *arms, Py_ssize_t n, const Rng *rng, double *out
    ) except -1:
        cdef Py_ssize_t i
        for i in range(n):
            out[i] = 1.0 / n
        return 0

    cdef double probability(
        self, const Py_ssize_t *arms, Py_ssize_t n, Py_ssize_t position, const Rng *rng
    ) except -1 nogil:
        with gil:
            out = np.empty(n)
            self.probabilities(arms, n, rng, <double *> address(out))
            return out.item(position)

    cdef void draw_scores(
        self, const Py_ssize_t *arms, Py_ssize_t n, Rng *rng, double *out
    ) noexcept nogil:
        cdef Py_ssize_t i
        if self.posterior.statistics_only:
            self.posterior.refresh_all()
        self.posterior.draw(arms, n, rng, out)
        for i in range(n):
            if self.stats.counts[arms[i]] < self.posterior.warmup:
                out[i] = INFINITY

    cdef void update(self, Py_ssize_t arm, double reward, double probability) noexcept nogil:
        pass

    cdef void arm_changed(self, Py_ssize_t arm) noexcept nogil:
        pass

    cdef void all_changed(self) noexcept nogil:
        pass

    cdef void conclude(self) noexcept nogil:
        pass

    cdef void inherit(self, SamplingRule old, const Py_ssize_t[::1] targets) noexcept:
        pass
