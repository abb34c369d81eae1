cimport cython

from fastbandit_core.contextual.model cimport RewardModel
from fastbandit_core.linear.action_distribution cimport ActionDistribution


# The choice among arms whose scores are independent and normal.
@cython.final
cdef class NormalScores(ActionDistribution):
    cdef double *means
    cdef double *deviations

    # Call this after `offer`. It predicts for the context that the model last read.
    cdef int predict(self, RewardModel model, double explore) except -1
