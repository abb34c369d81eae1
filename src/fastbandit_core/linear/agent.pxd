from libc.stdint cimport int64_t

from fastbandit_core.agent cimport Agent
from fastbandit_core.linear.ballot cimport Ballot, Rule
from fastbandit_core.linear.features cimport Reader
from fastbandit_core.linear.posterior cimport LinearPosterior
from fastbandit_core.rng cimport Rng


# An agent that scores options by their features, then picks by the scores. This class checks
# input and samples from its posterior; another rule overrides the second group of methods.
cdef class LinearAgent(Agent):
    cdef Py_ssize_t dim
    cdef LinearPosterior posterior
    cdef Reader reader
    cdef double[::1] weights  # scratch, padded
    cdef double *scores       # scratch, grown to the largest offer
    cdef Py_ssize_t room
    cdef Rng sampler          # for `sample`, so that looking changes no decision
    cdef Rule rule            # before `min_share`
    cdef double min_share
    cdef int64_t unseeded     # then so is a PerArm made from it
    cdef bint draws           # whether scores are random
    cdef bint aims            # whether scores are linear in the features, with `aim` as weights
    cdef bint keeps_sparse    # whether sparse input goes to the last two methods, or is made dense

    cdef build_on(self, LinearPosterior posterior)  # from `build`
    cdef double *room_for(self, Py_ssize_t n) except NULL nogil
    cdef int check_reward(self, double reward, Py_ssize_t row) except -1 nogil
    cdef check_rewards(self, rewards)  # returns them as an array
    # The position of the choice, or -1, with no state changed, if a score is not finite.
    cdef Py_ssize_t try_choice(self, const double *rows, Py_ssize_t n) except -2 nogil
    cdef Ballot ballot(self, features, available, k=*)
    cdef open(self, Ballot ballot, Py_ssize_t total, available, k)

    # Set `weights` for one choice among the rows.
    cdef void aim(self, const double *rows, Py_ssize_t n, Rng *rng) noexcept nogil
    # The scores of n options for one choice.
    cdef void score(self, const double *rows, Py_ssize_t n, Rng *rng, double *out) noexcept nogil
    # This agent's scores as one arm of several, in n contexts.
    cdef void score_each(
        self, const double *rows, Py_ssize_t n, Rng *rng, double *out
    ) noexcept nogil
    cdef Ballot sparse_ballot(self, features, available, k)
    cdef update_sparse(self, str name, X, const double[::1] rewards)


# Start `side` as stream number `stream` of those that branch from `rng`, which does not move.
cdef void branch(const Rng *rng, Py_ssize_t stream, Rng *side) noexcept nogil
# Make the rule give each of n options at least this share of the choices.
cdef int with_share(Rule *rule, double share, Py_ssize_t n) except -1 nogil
