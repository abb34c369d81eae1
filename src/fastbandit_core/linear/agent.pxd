from fastbandit_core.agent cimport Agent, Offer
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
    cdef bint draws           # whether scores are random
    cdef bint aims            # whether scores are linear in the features, with `aim` as weights
    cdef bint keeps_sparse    # whether sparse input goes to the last two methods, or is made dense

    cdef build_on(self, LinearPosterior posterior)  # from `build`
    cdef double *room_for(self, Py_ssize_t n) except NULL nogil
    cdef int check_reward(self, double reward, Py_ssize_t row) except -1 nogil
    cdef check_rewards(self, rewards)  # returns them as an array
    # The position of the choice, or -1, with no state changed, if a score is not finite.
    cdef Py_ssize_t try_choice(self, const double *rows, Py_ssize_t n) except -2 nogil

    # Set `weights` for one choice among the rows.
    cdef void aim(self, const double *rows, Py_ssize_t n, Rng *rng) noexcept nogil
    # The scores of n options for one choice.
    cdef void score(self, const double *rows, Py_ssize_t n, Rng *rng, double *out) noexcept nogil
    # This agent's scores as one arm of several, in n contexts.
    cdef void score_each(
        self, const double *rows, Py_ssize_t n, Rng *rng, double *out
    ) noexcept nogil
    # Choose by the scores, or return -1 if one is not finite. Both may overwrite them.
    cdef Py_ssize_t pick(self, double *scores, Py_ssize_t n, Rng *rng) noexcept nogil
    # Add to `out` the chance that `pick` returns each position; return -1 likewise.
    cdef int add_chances(self, double *scores, Py_ssize_t n, double *out) noexcept nogil
    cdef Py_ssize_t select_sparse(self, features) except -1
    cdef update_sparse(self, str name, X, const double[::1] rewards)


# Start `side` as stream number `stream` of those that branch from `rng`, which does not move.
cdef void branch(const Rng *rng, Py_ssize_t stream, Rng *side) noexcept nogil
