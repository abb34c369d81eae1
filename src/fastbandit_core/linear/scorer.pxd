from libc.stdint cimport int64_t

from fastbandit_core.linear.base cimport FeatureAgent
from fastbandit_core.base.features cimport Rows
from fastbandit_core.linear.posterior cimport LinearPosterior
from fastbandit_core.rng cimport Rng


# An agent that scores options by their features, then picks by the scores. This class samples
# from its posterior; another rule overrides the second group of methods.
cdef class Scorer(FeatureAgent):
    cdef double[::1] weights  # scratch, padded
    cdef double *scores       # scratch, grown to the largest offer
    cdef Py_ssize_t room
    cdef Rng sampler          # for `sample`, so that looking changes no decision
    cdef double min_share     # which `rule` leaves out, since offers differ in size
    cdef int64_t unseeded     # then so is a PerArm made from it
    cdef bint random          # whether scores are random
    cdef bint is_linear       # whether they are linear in the features, with `aim` as weights
    cdef bint aims            # and the highest is always chosen

    cdef build_on(self, LinearPosterior posterior)  # from `build`
    cdef double *room_for(self, Py_ssize_t n) except NULL nogil
    # The position of the choice, or -1, with no state changed, if a score is not finite.
    cdef Py_ssize_t try_choice(self, const double *rows, Py_ssize_t n) except -2 nogil
    cdef Py_ssize_t try_rows(self, Rows rows) except -2 nogil
    cdef bint takes_any_layout(self) noexcept  # as `aim` needs no rows, and scores are linear
    # For random scores: the highest row in each of LANES draws. False if a score is not finite.
    # `work` holds `work_for_draws` numbers.
    cdef bint draw_winners(
        self, const double *rows, Py_ssize_t n, Rng *rng, double *work, Py_ssize_t *out
    ) noexcept
    cdef Py_ssize_t work_for_draws(self, Py_ssize_t n) noexcept
    # And so LANES independent choices.
    cdef int choose_many(
        self, const double *rows, Py_ssize_t n, double *work, Py_ssize_t *out
    ) except -1
    cdef require_aim(self)
    cdef void point(self, double *out) noexcept nogil

    # Set `weights` for one choice among the rows.
    cdef void aim(self, const double *rows, Py_ssize_t n, Rng *rng) noexcept nogil
    # The scores of n options for one choice.
    cdef void score(self, const double *rows, Py_ssize_t n, Rng *rng, double *out) noexcept nogil
    # This agent's scores as one arm of several, in n contexts.
    cdef void score_each(
        self, const double *rows, Py_ssize_t n, Rng *rng, double *out
    ) noexcept nogil
