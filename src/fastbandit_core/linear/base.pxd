from fastbandit_core.agent cimport Agent, Outcome
from fastbandit_core.base.arms cimport Arms
from fastbandit_core.base.features cimport FeatureReader, Rows
from fastbandit_core.base.interrupts cimport InterruptGuard
from fastbandit_core.linear.action_distribution cimport ActionDistribution
from fastbandit_core.linear.posterior cimport LinearPosterior
from fastbandit_core.linear.scorer cimport Scorer
from fastbandit_core.rng cimport Rng


# What LinearAgent and PerArm share. They read features, check rewards, and update one posterior or
# one for each arm. A subclass fills in the last method.
cdef class FeatureAgent(Agent):
    cdef Py_ssize_t dim
    cdef FeatureReader reader
    cdef Scorer scorer
    cdef LinearPosterior posterior  # A PerArm's is a stack, with a member for each arm.
    cdef Arms names                 # A LinearAgent's are the positions of its last offer.
    cdef InterruptGuard run_guard   # This lets slow refits hear Ctrl-C in the simulator's copy.

    cdef set_parts(self, LinearPosterior posterior, Scorer scorer)  # Call this from `build`.
    cdef int check_reward(self, double reward, Py_ssize_t row) except -1 nogil
    cdef Outcome read_reward(self, reward, probability) except *
    cdef read_rewards(self, rewards, probabilities)  # This returns the rewards as an array.
    # This is true if the posterior may take the outcome with no lock and nothing to undo.
    cdef bint is_quick(self, const Outcome *outcome) noexcept
    # This returns sparse input as SparseRows. Otherwise it sets `rows`, and returns their owner.
    cdef read_batch(self, str name, X, Py_ssize_t n, Rows *rows)
    # This learns from all the rows that `read_batch` gave, or from none. Hold the lock. With one
    # posterior, `arms` is NULL.
    cdef learn_batch(self, const Py_ssize_t *arms, batch, Rows rows, const double *rewards)
    # These do the work of `decide`, `select_top` and `probabilities`.
    cdef tuple decision(self, features, available, draws)
    cdef slate(self, features, available, k)
    cdef choice_probabilities(self, features, available, draws)

    cdef ActionDistribution distribution(self, features, available, k)  # Use it under the lock.


# This starts `side` as stream number `stream` of those that branch from `rng`, which does not move.
cdef void branch(const Rng *rng, Py_ssize_t stream, Rng *side) noexcept nogil
