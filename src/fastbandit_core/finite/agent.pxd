from fastbandit_core.agent cimport Agent, Offer
from fastbandit_core.base.arm_indices cimport ArmIndices
from fastbandit_core.base.arms cimport Arms
from fastbandit_core.finite.rule cimport SamplingRule
from fastbandit_core.finite.statistics cimport ArmStatistics
from fastbandit_core.models.posterior cimport Posterior


# An agent with finitely many arms. It holds their labels, their statistics and a sampling rule,
# which its Python class names as `_rule`.
#
# A choice is uniform with the probability `rule.explore`. Otherwise it may be an arm that is still
# warming up; see ArmStatistics. Otherwise it is the rule's, among the other arms.
cdef class FiniteAgent(Agent):
    cdef Py_ssize_t n_arms
    cdef Arms names
    cdef ArmStatistics stats
    cdef Posterior posterior  # This is `stats.posterior`.
    cdef SamplingRule rule

    cdef build_statistics(self)  # This reads the settings "arms", "model", "discount" and "window".

    cdef label(self, Py_ssize_t arm)
    cdef Py_ssize_t choose_slowly(self, const Offer *offer) except -1 nogil
    cdef Py_ssize_t choose_from(self, ArmIndices arms) except -1
    cdef offer_probabilities(self, ArmIndices arms)
    # This returns the reward as the model takes it, or raises. The error names any row but -1.
    cdef double accepted(self, double reward, Py_ssize_t row) except? -1 nogil
    cdef void catch_up(self) noexcept nogil  # This is the part of `conclude` before the rule's.
    # This adds a checked batch to `stats` at once, and is followed by `reassess`.
    cdef void add_batch(self, ArmIndices arms, const double[::1] rewards) noexcept
    # This does the same for the checked totals of one arm. The next writes those three for it.
    cdef void add_totals(self, Py_ssize_t arm, double count, double total, double m2) noexcept
    cdef void read_totals(self, Py_ssize_t arm, double *out) noexcept
    cdef int reassess(self) except -1  # Call this after writing to `stats` directly.

    # Each of these raises, with the reason, unless the agent can take that change now.
    cdef permit_totals(self)
    cdef permit_other_arms(self)
    # To change its arms, an agent makes a clone with the new ones. The clone inherits its data,
    # and then the two swap their parts.
    cdef void inherit(self, FiniteAgent old, const Py_ssize_t[::1] targets) noexcept
    cdef void swap_parts(self, FiniteAgent other) noexcept


# This returns the rewards as the model takes them. The caller's array is never changed.
cdef read_rewards(FiniteAgent agent, rewards, Py_ssize_t n)
