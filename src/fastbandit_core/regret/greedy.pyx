"""Uniform, greedy and epsilon-greedy choice."""

from fastbandit_core.base.state cimport DERIVED
from fastbandit_core.finite.rule cimport SamplingRule
from fastbandit_core.finite.statistics cimport ArmStatistics
from fastbandit_core.regret.index cimport Index, IndexRule
from fastbandit_core.rng cimport Rng

from fastbandit_core.base import checks


cdef class Uniform(SamplingRule):
    def __init__(self, stats, settings):
        SamplingRule.__init__(self, stats, settings, means_only=True)
        self.explore = 1

    cdef double probability(
        self, const Py_ssize_t *arms, Py_ssize_t n, Py_ssize_t position, const Rng *rng
    ) except -1 nogil:
        return 1.0 / n

    cdef void draw_scores(
        self, const Py_ssize_t *arms, Py_ssize_t n, Rng *rng, double *out
    ) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(n):
            out[i] = 0


cdef class Greedy(IndexRule):
    """This serves EpsilonGreedy too, whose settings have an epsilon and a decay."""

    cdef double epsilon, decay

    def __init__(self, ArmStatistics stats not None, dict settings not None):
        if "epsilon" in settings:
            self.epsilon = settings["epsilon"] = checks.real("epsilon", settings["epsilon"], 0, 1)
            self.decay = settings["decay"] = checks.real("decay", settings["decay"], 0)
        IndexRule.__init__(self, stats, settings, Index(stats.posterior), 1, means_only=True)
        self.explore = self.epsilon
        self.keep_real("explore", &self.explore, DERIVED)

    cdef void conclude(self) noexcept nogil:
        if self.decay > 0:
            self.explore = self.epsilon / (1 + self.decay * self.stats.rounds)
