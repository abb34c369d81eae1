"""Greedy, epsilon-greedy and uniform choice."""

from fastbandit_core.finite.agent cimport FiniteAgent
from fastbandit_core.regret.index cimport IndexPolicy

from fastbandit_core.base import checks


cdef class Uniform(FiniteAgent):
    cdef build(self):
        self.build_arms(0, means_only=True)
        self.keep_only_statistics()
        self.posterior.statistics_only, self.quick_chance, self.explore = True, True, 1


cdef class Greedy(IndexPolicy):
    cdef build(self):
        self.build_arms(1, means_only=True)
        self.posterior.statistics_only = self.homogeneous = True
        self.build_tournament()

    cdef double level_after(self, double rounds) noexcept nogil:
        return 0


cdef class EpsilonGreedy(Greedy):
    cdef double epsilon, decay

    cdef build(self):
        settings = self.settings
        self.epsilon = settings["epsilon"] = checks.real("epsilon", settings["epsilon"], 0, 1)
        self.decay = settings["decay"] = checks.real("decay", settings["decay"], 0)
        self.explore = self.epsilon
        self.keep_real("explore", &self.explore)
        Greedy.build(self)

    cdef int validate_state(self) except -1:
        Greedy.validate_state(self)
        return self.require_range("explore", 0, 1)

    cdef int conclude(self) except -1 nogil:
        if self.decay > 0:
            self.explore = self.epsilon / (1 + self.decay * self.rounds)
        return Greedy.conclude(self)
