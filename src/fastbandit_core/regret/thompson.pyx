"""Thompson sampling."""

from fastbandit_core.finite.lazy_argmax cimport LazyArgmaxSampler
from fastbandit_core.finite.probability_grid cimport ProbabilityGrid
from fastbandit_core.finite.quadrature cimport probabilities_best
from fastbandit_core.finite.rule cimport SamplingRule
from fastbandit_core.rng cimport Rng


cdef class Thompson(SamplingRule):
    cdef LazyArgmaxSampler sampler
    cdef ProbabilityGrid grid

    def __init__(self, stats, settings):
        SamplingRule.__init__(self, stats, settings)
        self.sampler = self.keep_part("sampler", LazyArgmaxSampler(self.posterior))
        self.grid = self.keep_part("grid", ProbabilityGrid(self.posterior, self.stats.all_arms, 1))
        # Under a discount, the sampler can put off ageing an arm until it draws that arm.
        if self.stats.drift is None or self.sampler.plain or self.posterior.learns_noise:
            return
        if self.stats.drift.allow_lag():
            self.sampler.lagging = self.stats.drift

    cdef Py_ssize_t select(self, Rng *rng) noexcept nogil:
        return self.sampler.best(rng)

    cdef Py_ssize_t select_among(
        self, const Py_ssize_t *arms, Py_ssize_t n, Rng *rng
    ) noexcept nogil:
        return self.sampler.best_among(arms, n, rng)

    cdef int probabilities(
        self, const Py_ssize_t *arms, Py_ssize_t n, const Rng *rng, double *out
    ) except -1:
        self.sampler.age_arms(arms, n)
        return probabilities_best(self.posterior, arms, n, 1, out)

    cdef double probability(
        self, const Py_ssize_t *arms, Py_ssize_t n, Py_ssize_t position, const Rng *rng
    ) except -1 nogil:
        if self.sampler.lagging is not None:
            self.sampler.age_arms(&self.stats.all_arms[0], self.n_arms)
            self.grid.all_changed()
        return self.grid.probability(arms, n, position)

    cdef void draw_scores(
        self, const Py_ssize_t *arms, Py_ssize_t n, Rng *rng, double *out
    ) noexcept nogil:
        self.sampler.age_arms(arms, n)
        SamplingRule.draw_scores(self, arms, n, rng, out)

    cdef void arm_changed(self, Py_ssize_t arm) noexcept nogil:
        self.sampler.arm_changed(arm)
        self.grid.arm_changed(arm)

    cdef void all_changed(self) noexcept nogil:
        self.sampler.all_changed()
        self.grid.all_changed()
