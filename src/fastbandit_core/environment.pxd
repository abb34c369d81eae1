from fastbandit_core.actor cimport Actor
from fastbandit_core.agent cimport Offer
from fastbandit_core.rng cimport Rng


# A source of offers and rewards. It alone knows the true means.
cdef class Environment(Actor):
    cdef Offer offer         # this round's; `build` fixes its sizes
    cdef double[::1] truth   # each option's mean reward this round; NaN if not known
    cdef double highest      # the extremes of `truth`; see `rank`
    cdef double lowest
    cdef bint changes        # whether `advance` does anything
    # Rewards draw on `noise`; `begin` and `advance` on `rng`. So the problems that a run poses
    # do not depend on what the agent does, and agents can be compared on the same ones.
    cdef Rng noise

    cdef lay_out(self, Py_ssize_t n_options)  # from `build`: allocates `truth`
    # Before a study that could use so many options: an environment with no end of them offers that.
    cdef reserve(self, Py_ssize_t n_options)
    cdef void rank(self) noexcept nogil       # after any change to `truth`
    cdef double reward(self, Py_ssize_t arm) except? -1 nogil  # trusts the arm
    cdef int advance(self) except -1 nogil    # on to the next round's offer
