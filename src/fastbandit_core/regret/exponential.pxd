from fastbandit_core.finite.rule cimport SamplingRule
from fastbandit_core.numerics.sum_tree cimport SumTree


# A rule that chooses an arm in proportion to exp(gain * its score), in O(log K). A subclass calls
# `use_scores` at the end of its __init__. A score may change only just before `arm_changed` is
# called for its arm, or `all_changed`.
cdef class ExponentialWeights(SamplingRule):
    cdef double gain
    cdef double[::1] scores
    cdef double origin  # An arm with this score has the weight 1.
    cdef SumTree weights

    cdef use_scores(self, double gain, double[::1] scores)
    cdef double top_score(self, const Py_ssize_t *arms, Py_ssize_t n) noexcept nogil
    cdef double total_weight(self) noexcept nogil
