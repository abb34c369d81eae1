from fastbandit_core.base.arm_indices cimport ArmIndices
from fastbandit_core.base.arms cimport Arms
from fastbandit_core.base.features cimport SparseRows


# These return the positions of a batch's rows, in an order that depends only on their values and
# that spreads similar rows evenly. The order does not depend on units, nor on whether the features
# are sparse. `arms` may be NULL.
cdef Py_ssize_t[::1] mixed_order(
    const Py_ssize_t *arms, const double *X, Py_ssize_t n, Py_ssize_t dim, const double *rewards
)
cdef Py_ssize_t[::1] mixed_sparse_order(
    const Py_ssize_t *arms, SparseRows rows, const double *rewards
)

cdef enum:
    LONG_RUN = 8  # Neither a warm-up nor luck is likely to explain this many pulls in a row.

# This is true if the batch is longer than `memory`, and has each arm's rows in one long run. It
# returns as soon as an arm comes back, which in most batches is within a few rows.
cdef bint is_grouped(ArmIndices arms, Py_ssize_t n_arms, double memory) except -1
# This raises for such a batch, unless a live agent could well have played it. `weights` are those
# of the arms' remembered rewards, and `probability` is that of choosing the first row's arm now.
# `probability_at(row)` is that of choosing the row's arm, again and again, after learning the rows
# before it. It is called with rising rows.
cdef refuse_grouped(
    Arms names, ArmIndices arms, rewards, double memory, weights, double probability,
    probability_at=*,
)
