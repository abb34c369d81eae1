from cpython.object cimport PyObject

from fastbandit_core.agent cimport Offer
from fastbandit_core.linear.agent cimport LinearAgent
from fastbandit_core.linear.ballot cimport Ballot
from fastbandit_core.models.normal cimport NormalPosterior
from fastbandit_core.rng cimport Rng


# It borrows the first two fields from a PerArm, and is good while that one's lock is held.
cdef class ArmBallot(Ballot):
    cdef PyObject **members
    cdef NormalPosterior laws
    cdef Offer offer
    cdef object context  # owns the offer's features


cdef inline void score_arms(
    PyObject **members, const Offer *offer, Rng *rng, double *out
) noexcept nogil:
    cdef Py_ssize_t i, arm
    for i in range(offer.n_options):
        arm = i if offer.available == NULL else offer.available[i]
        (<LinearAgent> members[arm]).score_each(offer.features, 1, rng, out + i)
