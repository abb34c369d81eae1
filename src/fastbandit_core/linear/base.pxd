from cpython.object cimport PyObject

from fastbandit_core.agent cimport Agent, Outcome
from fastbandit_core.base.arms cimport Arms
from fastbandit_core.linear.action_distribution cimport ActionDistribution, Rule
from fastbandit_core.base.interrupts cimport InterruptGuard
from fastbandit_core.base.features cimport Reader, Rows
from fastbandit_core.linear.posterior cimport LinearPosterior
from fastbandit_core.linear.scales cimport Pool
from fastbandit_core.rng cimport Rng


cdef enum:
    SLOW = 1000000000  # a cost from which refits are foreseen, so that Ctrl-C can undo them


# What a linear agent and a PerArm share: they read features, put offers to a ballot, and teach
# rewards to one posterior or to one for each arm. A subclass fills in the last group of methods.
cdef class FeatureAgent(Agent):
    cdef Py_ssize_t dim
    cdef Reader reader
    cdef Rule rule
    cdef Arms names                 # a linear agent's are the positions in its last ballot
    cdef LinearPosterior posterior  # in a PerArm, what each arm's starts as
    cdef Py_ssize_t n_posteriors
    cdef Pool *pool                 # theirs
    cdef InterruptGuard watch                # lets slow refits hear Ctrl-C, in the simulator's copy

    cdef build_reader(self, LinearPosterior posterior, Pool *pool)  # from `build`
    cdef int check_reward(self, double reward, Py_ssize_t row) except -1 nogil
    cdef Outcome read_reward(self, reward, probability) except *
    cdef read_rewards(self, rewards, probabilities)  # returns them as an array
    # Whether `absorb` may take the outcome as it is, with no lock and nothing to undo.
    cdef bint is_quick(self, const Outcome *outcome) noexcept
    # Teach checked rows, all or none, under the lock. `arms` is NULL if there is one posterior.
    cdef teach(self, const Py_ssize_t *arms, Rows rows, const double *rewards)
    cdef tuple decision(self, features, available, draws)
    cdef slate(self, features, available, k)
    cdef chances(self, features, available, draws)

    cdef ActionDistribution ballot(self, features, available, k)  # good while the lock is held
    cdef PyObject *posterior_of(self, Py_ssize_t arm) noexcept nogil
    cdef void absorb(self, const Outcome *outcome) noexcept nogil  # `learn`, unchecked
    # The cost of the refits that n rewards would bring on all arms, if that may be high.
    cdef double shared_stall(self, Py_ssize_t n, const double *rewards) noexcept


# Start `side` as stream number `stream` of those that branch from `rng`, which does not move.
cdef void branch(const Rng *rng, Py_ssize_t stream, Rng *side) noexcept nogil
