from fastbandit_core.models.posterior cimport Posterior
from fastbandit_core.rng cimport Rng
from fastbandit_core.base.state cimport Stateful


# Draws the argmax of one posterior draw, conditioned on its not being the leader, however rare
# that event is. This is the challenger of top-two Thompson sampling (TTTS).
cdef class ChallengerSampler(Stateful):
    cdef Posterior posterior
    cdef double sign

    # Return the challenger's position among the n listed, where `leader` is a position too. If the
    # leader loses often enough for plain redrawing to work, return -1 and use no random numbers.
    cdef Py_ssize_t draw(
        self, const Py_ssize_t *arms, Py_ssize_t n, Py_ssize_t leader, Rng *rng
    ) noexcept nogil
    # Call this after the arm's posterior changes.
    cdef void arm_changed(self, Py_ssize_t arm) noexcept nogil
