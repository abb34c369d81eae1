cimport cython
from cpython.object cimport PyObject

from fastbandit_core.base.state cimport Stateful
from fastbandit_core.linear.agent cimport LinearAgent
from fastbandit_core.linear.posterior cimport LinearPosterior
from fastbandit_core.linear.scales cimport PooledStats
from fastbandit_core.numerics.moments cimport Moments
from fastbandit_core.rng cimport Rng


@cython.final
cdef class Arm(Stateful):
    cdef LinearPosterior posterior
    cdef Rng rng  # Ensemble++ draws this arm's particles and perturbations from it.


# The posteriors of a PerArm's arms, and the statistics that they pool. Each of their arrays is
# saved once, with the arms as its first axis.
@cython.final
cdef class ArmPosteriors(Stateful):
    cdef LinearAgent template  # Every arm starts with this agent's posterior.
    cdef PooledStats pooled    # Its rewards are those of all the arms.
    cdef Moments rescaled_at   # These were the pooled rewards when all the arms last refitted.
    cdef Py_ssize_t n
    cdef tuple arms
    cdef PyObject **items      # These are the tuple's items, for use without the GIL.

    # A change of arms has two steps. The first returns the new arms and their dict of parts. Each
    # is the arm at its old position in `sources`, or for -1 a new one.
    cdef tuple plan_arms(self, const Py_ssize_t[::1] sources)
    # The second runs no Python code. It starts new arms from `rng`, unless that is NULL.
    cdef void set_arms(self, tuple plan, const Py_ssize_t[::1] sources, Rng *rng) noexcept

    cdef void begin(self, const Rng *rng) noexcept nogil
    cdef void add(self, Py_ssize_t arm, const double *x, double y, Rng *rng) noexcept nogil
    cdef bint all_will_refit(self, Py_ssize_t n, const double *rewards) noexcept
    # Call this after many rewards have come or gone.
    cdef void rescale_if_needed(self, Rng *rng) noexcept
    cdef void rescale(self, Rng *rng) noexcept nogil
    cdef void pool_noise(self) noexcept nogil  # Call this before scoring.


cdef inline PyObject *posterior_at(ArmPosteriors arms, Py_ssize_t arm) noexcept nogil:
    """The pointer is borrowed, so that using it needs no GIL."""
    return <PyObject *> (<Arm> arms.items[arm]).posterior
