"""Thompson sampling."""

from fastbandit_core.finite.lazy_argmax cimport LazyArgmaxSampler
from fastbandit_core.finite.quadrature cimport probabilities_best
from fastbandit_core.finite.rule cimport SamplingRule
from fastbandit_core.rng cimport Rng


cdef class Thompson(SamplingRule):
    cdef LazyArgmaxSampler sampler

    def __init__(self, stats, settings):
        SamplingRule.__init__(self, stats, settings)
        self.sampler = self.keep_part("sampler", LazyArgmaxSampler(self.posterior))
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

    cdef void draw_scores(
        self, const Py_ssize_t *arms, Py_ssize_t n, Rng *rng, double *out
    ) noexcept nogil:
        self.sampler.age_arms(arms, n)
        SamplingRule.draw_scores(self, arms, n, rng, out)

    cdef void arm_changed(self, Py_ssize_t arm) noexcept nogil:
        self.sampler.arm_changed(arm)

    cdef void all_changed(self) noexcept nogil:
        self.sampler.all_changed()
