cimport cython

from fastbandit_core.agent cimport Offer
from fastbandit_core.base.features cimport Rows
from fastbandit_core.linear.action_distribution cimport ActionDistribution, Exploration
from fastbandit_core.linear.posterior cimport LinearPosterior, SparseRow
from fastbandit_core.linear.scorer cimport Scorer
from fastbandit_core.models.normal cimport NormalPosterior
from fastbandit_core.rng cimport Rng


# This scores a fixed set of arms in a context, and chooses among them. It holds only scratch space.
@cython.final
cdef class ArmScores:
    cdef LinearPosterior arms
    cdef Scorer scorer
    cdef Exploration exploration
    cdef Py_ssize_t dim
    cdef bint is_normal           # True if every arm's score is a normal draw.
    cdef double[::1] scores, means, deviations
    cdef NormalPosterior normals  # This is made when first needed, for the quadrature.
    # The context is in `sparse` if the posterior keeps it so, and otherwise is padded in `context`.
    cdef bint is_sparse
    cdef SparseRow sparse
    cdef double[::1] context, values
    cdef Py_ssize_t[::1] columns

    # One of these two must come before the next group, with no Python code between.
    cdef void set_context(self, const double *context) noexcept nogil
    cdef void set_sparse_context(self, SparseRow context) noexcept nogil

    # This returns the current arm's mean score, and writes its `score_sd`.
    cdef double mean_and_sd(self, double *sd) noexcept nogil
    cdef void score(self, const Offer *offer, Rng *rng, double *out) noexcept nogil
    cdef void score_lazily(self, const Offer *offer, Rng *rng) noexcept nogil
    cdef Py_ssize_t choose(self, const Offer *offer, Rng *rng) except -1 nogil

    # This takes what `read_batch` gave, and returns an array of positions.
    cdef choose_many(self, batch, Rows contexts, Rng *rng)
    cdef linear_predictors(self, Rows contexts)  # This returns contexts times mean weights.


# The choice among the arms in one context.
cdef class ArmDistribution(ActionDistribution):
    cdef ArmScores source
    cdef Offer context_offer
    cdef object owner  # This keeps the offer's context alive or, if that is sparse, is its one row.

    cdef void set_context(self) noexcept
