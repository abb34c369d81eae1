cimport cython
from libc.stdint cimport int64_t

from fastbandit_core.best_arm.challenger_sampler cimport ChallengerSampler
from fastbandit_core.finite.lazy_argmax cimport LazyArgmaxSampler
from fastbandit_core.numerics.subset cimport Subset
from fastbandit_core.models.posterior cimport Posterior
from fastbandit_core.base.state cimport Stateful


cdef enum:
    MAX_OPEN = 2097152  # arms; a power of two


# All that an agent keeps for each arm, with room for a power of two of them. To grow, the agent
# moves to a larger pool, and its decisions do not depend on when it does.
cdef class Pool(Stateful):
    cdef Py_ssize_t room
    cdef int64_t[::1] pulls
    cdef double[::1] totals, means, peaks  # of the raw rewards; a peak is the largest

    # Follows the copying of a smaller pool's arrays: redo what is not laid out arm by arm.
    cdef void mend(self, Pool old) noexcept


# For agents that pull a set of arms up to a quota.
@cython.final
cdef class QuotaPool(Pool):
    cdef Subset alive
    cdef int64_t[::1] asked        # pulls, pending ones included
    cdef double[::1] keys          # the agent's own score for each arm
    cdef double[:, ::1] ranks      # scratch


# For top-two agents. An arm's slot in the posterior is its number plus the agent's shift, and
# the posterior's n_arms is the number of slots in use.
@cython.final
cdef class BeliefPool(Pool):
    cdef Posterior posterior       # of the rewards as coin flips
    cdef LazyArgmaxSampler screen
    cdef ChallengerSampler upset               # None if the posterior is capped
    cdef const Py_ssize_t[::1] slots  # 0, 1, 2, ...
