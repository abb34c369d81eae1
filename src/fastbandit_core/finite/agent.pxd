from fastbandit_core.base.arm_indices cimport ArmIndices
from fastbandit_core.finite.rule cimport FiniteRule


# A rule with the calls that users make, which check their input. Sampling rules subclass this.
cdef class FiniteAgent(FiniteRule):
    # Raise, with the reason, unless it can now take other arms, or else totals.
    cdef permit(self, bint other_arms)
    # A new agent takes over an old one's data, each arm's to its target unless that is -1.
    cdef void inherit(self, FiniteAgent old, const Py_ssize_t *targets) noexcept
    cdef int reassess(self) except -1  # after that, or totals

    cdef label(self, Py_ssize_t arm)
    cdef int chances_on_offer(self, ArmIndices arms, double *out) except -1
    cdef Py_ssize_t choose_from(self, ArmIndices arms) except -1
    cdef Py_ssize_t choose_with_chance(self, ArmIndices arms, double *chance) except -1
    cdef ranked(self, ArmIndices arms, Py_ssize_t k)
    cdef take_batch(self, ArmIndices arms, rewards, probabilities)
    cdef take_by_totals(self, ArmIndices arms, const double *rewards, bint coins)
