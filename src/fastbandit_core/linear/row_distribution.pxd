from fastbandit_core.base.features cimport FeatureReader, Rows, SparseRows
from fastbandit_core.linear.action_distribution cimport ActionDistribution
from fastbandit_core.linear.particle_posterior cimport ParticlePosterior
from fastbandit_core.linear.posterior cimport LinearPosterior
from fastbandit_core.linear.scorer cimport Scorer
from fastbandit_core.rng cimport Rng


# The choice among dense rows of features. Its maker sets the fields, and calls `set_rows` last.
cdef class RowDistribution(ActionDistribution):
    cdef LinearPosterior posterior
    cdef Scorer scorer
    cdef FeatureReader reader
    cdef double *weights  # This is the agent's padded scratch space.
    cdef object given     # These are the features as the user gave them.
    cdef object owner     # This keeps `rows` alive.

    cdef const double *rows  # Their values may not have been checked.
    cdef bint scattered      # True while `rows` also holds the options that are not on offer.

    cdef set_rows(self, Rows rows, bint may_scatter)
    cdef gather(self)


# The choice among sparse rows, which cost only their nonzero entries.
cdef class SparseRowDistribution(ActionDistribution):
    cdef ParticlePosterior posterior
    cdef SparseRows rows


# This finds the highest of n rows in each of LANES draws of the weights. It returns False if a
# score is not finite. `work` is aligned, and holds `lanes_work_size` numbers.
cdef bint draw_best_rows(
    LinearPosterior posterior, const double *rows, Py_ssize_t n, Rng *rng, double *work,
    Py_ssize_t *out,
) noexcept
cdef Py_ssize_t lanes_work_size(Py_ssize_t dim, Py_ssize_t n) noexcept
