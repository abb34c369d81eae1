from fastbandit_core.base.arms cimport Arms
from fastbandit_core.linear.agent cimport LinearAgent
from fastbandit_core.linear.arm_scores cimport ArmScores
from fastbandit_core.linear.base cimport FeatureAgent


# An agent with a posterior for each arm, over a context that the arms share. The lock rule of
# Component holds here, because `set_arms` replaces the names, `posterior` and `scores`.
cdef class PerArm(FeatureAgent):
    cdef LinearAgent template  # Every arm starts with this agent's posterior.
    cdef ArmScores scores

    # Each arm keeps the posterior at its old position in `sources`, or for -1 gets a new one.
    cdef set_arms(self, Arms names, const Py_ssize_t[::1] sources)
