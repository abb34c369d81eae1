from fastbandit_core.models.posterior cimport Posterior
from fastbandit_core.rng cimport Rng
from fastbandit_core.base.state cimport Stateful


# Draws the best arm of one posterior draw, given that it is not the leader, however rare that is.
cdef class ChallengerSampler(Stateful):
    cdef Posterior posterior
    cdef double sign

    # The winner's place among the n listed, where the leader's is `leader`. Or -1, before any
    # random number is used, if upsets are common enough to wait for.
    cdef Py_ssize_t draw(
        self, const Py_ssize_t *arms, Py_ssize_t n, Py_ssize_t leader, Rng *rng
    ) noexcept nogil
    # Call after the arm's posterior changes.
    cdef void arm_changed(self, Py_ssize_t arm) noexcept nogil
