from libc.stdint cimport int64_t

from fastbandit_core.numerics.subset cimport Subset
from fastbandit_core.models.posterior cimport Posterior
from fastbandit_core.base.state cimport Stateful


# What a search asks of the noise when sigma is given.
cdef double NOISE_LEEWAY  # the variance tolerated, over sigma squared
cdef double SUSPECT       # nats that put off a verdict until more rewards clear them
cdef double FEWEST        # degrees of freedom from which to judge


# Watches for rewards that a stopping rule's proof does not cover.
cdef class AssumptionCheck(Stateful):
    cdef Posterior posterior
    cdef bint by_totals  # it need not `see` the rewards
    cdef Subset arms     # those whose rewards do not fit; there is no verdict while there are any
    cdef bint clear      # scratch: an arm has misfitted too plainly for chance
    cdef str reason

    # First the rewards, and then each of their arms once the posterior has them.
    cdef void see(self, const Py_ssize_t *arms, const double *rewards, Py_ssize_t n) noexcept nogil
    cdef void judge(self, Py_ssize_t arm, int64_t pulls) noexcept nogil
    # Whether there can be no verdict now: a quick test, and a last one once the rule holds.
    cdef bint bars(self, Py_ssize_t leader) noexcept nogil
    cdef bint doubts(self) noexcept nogil
    cdef bint objects(self) noexcept  # whether to tell the user `reason`
