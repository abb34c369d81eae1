from fastbandit_core.agent cimport Offer
from fastbandit_core.base.component cimport Component
from fastbandit_core.rng cimport Rng


# A source of offers and rewards. It alone knows the true means.
cdef class Environment(Component):
    cdef Offer offer        # This is the present round's offer. `build` fixes its sizes.
    cdef double[::1] truth  # This holds each option's mean reward this round, or NaN if unknown.
    cdef double highest     # `rank` sets these two to the extremes of `truth`.
    cdef double lowest
    cdef bint changes       # This is true if `advance` does anything.
    # Rewards draw on `noise`, while `begin` and `advance` draw on `rng`. So the problems that a run
    # poses do not depend on what the agent does, and agents can be compared on the same ones.
    cdef Rng noise

    cdef lay_out(self, Py_ssize_t n_options)  # Call this from `build`, to allocate `truth`.
    # A study calls this first, so that an environment with endless options can offer enough.
    cdef reserve(self, Py_ssize_t n_options)
    cdef void rank(self) noexcept nogil       # Call this after any change to `truth`.
    cdef double reward(self, Py_ssize_t arm) except? -1 nogil  # It trusts the arm.
    cdef int advance(self) except -1 nogil    # This moves on to the next round's offer.
