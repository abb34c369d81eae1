from cpython.object cimport PyObject

from fastbandit_core.agent cimport Agent
from fastbandit_core.finite.arms cimport Arms
from fastbandit_core.linear.agent cimport LinearAgent
from fastbandit_core.linear.ballot cimport Ballot, Rule
from fastbandit_core.linear.features cimport Reader, Rows
from fastbandit_core.linear.scales cimport Moments, Pool
from fastbandit_core.models.normal cimport NormalPosterior


# The lock rule of Actor holds here: `seat` replaces the second group of fields.
cdef class PerArm(Agent):
    cdef LinearAgent model    # what every arm starts as; it also lends its checks
    cdef Reader reader
    cdef Py_ssize_t dim
    cdef Pool pool            # lent to every arm; its rewards are the sum of theirs
    cdef Moments scaled_to    # the rewards when all arms last took their scale from them

    cdef Arms names
    cdef Py_ssize_t n_arms
    cdef tuple agents
    cdef PyObject **members   # the same, for use without the GIL
    cdef Rule rule
    cdef double[::1] scores
    cdef double[:, ::1] tile  # arms x contexts
    cdef NormalPosterior laws  # scratch: of the arms' scores in one context

    # Take these arms, each with the agent at its old position in `sources`, or for -1 a new one.
    cdef seat(self, Arms names, sources)
    cdef void follow_scale(self) noexcept      # after many rewards have come or gone
    cdef void rescale(self) noexcept nogil
    cdef void pool_noise(self) noexcept nogil    # before scoring
    cdef Py_ssize_t pick_arm(self, Py_ssize_t n) except -1 nogil
    cdef Ballot ballot(self, context, available, k=*)
    cdef double shared_stall(self, Py_ssize_t n, const double *rewards) noexcept
    cdef take(self, const Py_ssize_t *arms, Rows rows, const double *rewards)
    cdef label(self, Py_ssize_t arm)
