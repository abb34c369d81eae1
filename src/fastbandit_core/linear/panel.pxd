from cpython.object cimport PyObject

from fastbandit_core.agent cimport Offer
from fastbandit_core.base.arms cimport Arms
from fastbandit_core.linear.agent cimport LinearAgent
from fastbandit_core.linear.base cimport FeatureAgent
from fastbandit_core.linear.scales cimport Pool
from fastbandit_core.numerics.moments cimport Moments
from fastbandit_core.models.normal cimport NormalPosterior
from fastbandit_core.rng cimport Rng


# A PerArm, less its calls: the arms' agents and the scale that they share. The lock rule of Component
# holds here: `seat` replaces the names, the rule and the second group of fields.
cdef class Panel(FeatureAgent):
    cdef LinearAgent model     # what every arm starts as
    cdef Pool shared           # lent to every arm; its rewards are the sum of theirs
    cdef double[::1] context   # scratch, padded
    cdef Moments scaled_to     # the rewards when all arms last took their scale from them

    cdef Py_ssize_t n_arms
    cdef tuple agents
    cdef PyObject **members    # the same, for use without the GIL
    cdef double[::1] scores
    cdef NormalPosterior laws  # scratch, made when needed: of the arms' scores in one context

    # Take these arms, each with the agent at its old position in `sources`, or for -1 a new one.
    cdef seat(self, Arms names, sources)
    cdef LinearAgent newcomer(self)            # the model again, to be given a stream
    cdef void follow_scale(self) noexcept      # after many rewards have come or gone
    cdef void rescale(self) noexcept nogil
    cdef void pool_noise(self) noexcept nogil  # before scoring
    cdef const double *pad(self, const double *context) noexcept nogil
    cdef void score(self, const Offer *offer, Rng *rng, double *out) noexcept nogil
    # Normal scores, for finding the highest only. A draw below a mean that has already lost needs
    # no variance, which is most of the cost.
    cdef void score_hopefuls(self, const Offer *offer) noexcept nogil
