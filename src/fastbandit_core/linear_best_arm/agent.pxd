from libc.stdint cimport int64_t

from fastbandit_core.best_arm.search cimport ArmSearch
from fastbandit_core.linear_best_arm.design cimport Design
from fastbandit_core.linear_best_arm.glr cimport LinearGLR
from fastbandit_core.linear_best_arm.stopping cimport LinearMixture
from fastbandit_core.rng cimport Rng


# Joins the fit, a stopping rule and the recommendation, and counts pending pulls. A sampling rule
# subclasses it and fills in the second group of methods.
#
# A choice is the least pulled arm on offer while one of them has no reward; else one of the pair
# that the stopping rule asks for, if it does; else the rule's.
cdef class LinearSearch(ArmSearch):
    cdef object geometry
    cdef LinearGLR fit
    cdef LinearMixture steering  # None unless the sampling rule yields to the stopping rule
    cdef double[::1] planned     # each arm's rewards, and choices not yet answered by one
    cdef int64_t n_pending
    cdef Design plan             # of the planned pulls if the rule is adaptive; else the fit's own
    cdef bint adaptive
    cdef bint guarded            # a verdict waits for the model to fit
    cdef double[::1] scores, work, spans  # scratch, padded

    # From `build`, first. An adaptive rule gets a plan, and is steered.
    cdef build_search(self, bint adaptive)
    # Whether something other than the rule decides; if so, set the chance of each arm listed.
    cdef bint forced(self, const Py_ssize_t *arms, Py_ssize_t n, double *out) noexcept nogil
    # The plan's distances from an arm. They last until the next call.
    cdef const double *distances(self, Py_ssize_t arm) noexcept nogil
    # Leave in `work` how much each arm's pull would shrink the variance of this difference.
    cdef void weigh_pulls(self, Py_ssize_t first, Py_ssize_t second) noexcept nogil
    # The listed arms' entries of `work`, side by side.
    cdef const double *listed(self, const Py_ssize_t *arms, Py_ssize_t n) noexcept nogil
    # The place of the listed arm that is greatest in `work`, with ties broken at random.
    cdef Py_ssize_t winner(self, const Py_ssize_t *arms, Py_ssize_t n, Rng *rng) noexcept nogil

    # Score the n listed arms, changing no state. The least is pulled; ties break at random.
    cdef void rank(self, const Py_ssize_t *arms, Py_ssize_t n, double *out) noexcept nogil
    # The place of the rule's choice in the list, and its law. As they stand they follow `rank`.
    cdef Py_ssize_t sample(self, const Py_ssize_t *arms, Py_ssize_t n, Rng *rng) noexcept nogil
    cdef int sample_chances(self, const Py_ssize_t *arms, Py_ssize_t n, double *out) except -1
