from fastbandit_core.best_arm.rule cimport SearchRule
from fastbandit_core.linear_best_arm.design cimport Design
from fastbandit_core.linear_best_arm.glr cimport LinearGLR
from fastbandit_core.rng cimport Rng


# A sampling rule for linear arms. Until every arm on offer has a reward, the least pulled is
# forced. An adaptive rule then yields to the test, and plans with its pending pulls counted in.
cdef class LinearRule(SearchRule):
    cdef LinearGLR glr
    cdef bint adaptive
    cdef Design plan  # This is the design of the planned pulls if adaptive, else the fit's own.
    cdef double[::1] work, spare_distances  # These are scratch space, padded.

    # This returns the plan's distances from an arm, which last until the next call.
    cdef const double *distances(self, Py_ssize_t arm) noexcept nogil
    # This leaves in `work` how much each arm's pull would shrink the variance of this difference.
    cdef void variance_reductions(self, Py_ssize_t first, Py_ssize_t second) noexcept nogil
    # This returns the listed arms' entries of `work`, side by side. It may overwrite `scratch`.
    cdef const double *listed(self, const Py_ssize_t *arms, Py_ssize_t n) noexcept nogil
    # This returns the position of the listed arm that is greatest in `work`.
    cdef Py_ssize_t winner(self, const Py_ssize_t *arms, Py_ssize_t n, Rng *rng) noexcept nogil
