cimport cython

from fastbandit_core.agent cimport Offer
from fastbandit_core.base.features cimport Rows
from fastbandit_core.linear.action_distribution cimport ActionDistribution, Exploration
from fastbandit_core.linear.arm_posteriors cimport ArmPosteriors
from fastbandit_core.linear.scorer cimport Scorer
from fastbandit_core.models.normal cimport NormalPosterior
from fastbandit_core.rng cimport Rng


# This scores a fixed set of arms in a context, and chooses among them. It holds only scratch space.
@cython.final
cdef class ArmScores:
    cdef ArmPosteriors arms
    cdef Scorer scorer
    cdef Exploration exploration
    cdef Py_ssize_t dim
    cdef bint is_normal          # True if every arm's score is a normal draw.
    cdef double[::1] context     # This is a padded copy of the context.
    cdef double[::1] scores
    cdef NormalPosterior normals  # This is made when first needed, for the quadrature.

    cdef const double *pad(self, const double *context) noexcept nogil
    cdef void score(self, const Offer *offer, Rng *rng, double *out) noexcept nogil
    cdef void score_lazily(self, const Offer *offer, Rng *rng) noexcept nogil
    cdef Py_ssize_t choose(self, const Offer *offer, Rng *rng) except -1 nogil
    cdef choose_many(self, Rows contexts, Rng *rng)  # This returns an array of positions.
    cdef linear_predictors(self, Rows contexts)      # This returns contexts times mean weights.


# The choice among the arms in one context.
cdef class ArmDistribution(ActionDistribution):
    cdef ArmScores source
    cdef Offer context_offer
    cdef object owner  # This keeps the offer's context alive.
