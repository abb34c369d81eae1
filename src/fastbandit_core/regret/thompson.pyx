"""Thompson sampling."""

from fastbandit_core.finite.agent cimport FiniteAgent
from fastbandit_core.finite.quadrature cimport probabilities_best
from fastbandit_core.finite.lazy_argmax cimport LazyArgmaxSampler


cdef class ThompsonSampling(FiniteAgent):
    cdef LazyArgmaxSampler screen

    cdef build(self):
        self.build_arms(0)
        self.keep_only_statistics()
        self.screen = self.keep_part("screen", LazyArgmaxSampler(self.posterior))
        if self.drift is None or self.screen.plain or self.posterior.learns_noise:
            return
        if self.drift.allow_lag():
            self.screen.lagging = self.drift

    cdef Py_ssize_t pick(self) noexcept nogil:
        return self.screen.best(&self.rng)

    cdef Py_ssize_t pick_among(self, const Py_ssize_t *arms, Py_ssize_t n) noexcept nogil:
        return self.screen.best_among(arms, n, &self.rng)

    cdef int chances(self, const Py_ssize_t *arms, Py_ssize_t n, double *out) except -1:
        self.screen.reach(arms, n)
        return probabilities_best(self.posterior, arms, n, 1, out)

    cdef void merits(self, const Py_ssize_t *arms, Py_ssize_t n, double *out) noexcept nogil:
        self.screen.reach(arms, n)
        FiniteAgent.merits(self, arms, n, out)

    cdef void arm_changed(self, Py_ssize_t arm) noexcept nogil:
        self.screen.arm_changed(arm)

    cdef void all_changed(self) noexcept nogil:
        self.screen.all_changed()
