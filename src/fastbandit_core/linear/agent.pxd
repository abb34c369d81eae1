from fastbandit_core.base.features cimport Rows
from fastbandit_core.linear.action_distribution cimport ActionDistribution
from fastbandit_core.linear.base cimport FeatureAgent
from fastbandit_core.rng cimport Rng


# An agent that chooses among rows of features. It holds one posterior and one scorer, which a
# Python subclass makes in `_make_parts`.
cdef class LinearAgent(FeatureAgent):
    cdef double min_share
    cdef Rng sampler          # `sample` uses this stream, so that looking changes no decision.
    cdef double[::1] weights  # This is padded scratch space.
    cdef double *scores       # This is scratch space, which grows to fit the largest offer.
    cdef Py_ssize_t capacity

    # This returns a position, or -1, with no state changed, if a score is not finite.
    cdef Py_ssize_t try_choice(self, Rows rows) except -2 nogil
    # With random scores, this makes LANES independent choices. See `draw_best_rows` for `work`.
    cdef int choose_lanes(
        self, const double *rows, Py_ssize_t n, double *work, Py_ssize_t *out
    ) except -1
    cdef void choose_direction(self, double *out) noexcept nogil
    cdef require_direction(self)
    cdef offer_rows(self, ActionDistribution distribution, Py_ssize_t n_rows, available, k)
