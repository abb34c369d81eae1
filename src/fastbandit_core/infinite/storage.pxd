cimport cython
from libc.stdint cimport int64_t

from fastbandit_core.base.state cimport Stateful
from fastbandit_core.best_arm.challenger_sampler cimport ChallengerSampler
from fastbandit_core.finite.lazy_argmax cimport LazyArgmaxSampler
from fastbandit_core.models.posterior cimport Posterior
from fastbandit_core.numerics.subset cimport Subset


cdef enum:
    MAX_OPEN = 2097152  # An agent takes at most this many arms. It is a power of two.


# All that a reservoir agent keeps for each arm. The agent moves to a larger one as it takes more
# arms, and its decisions do not depend on when it moves. It saves the entries in use itself.
cdef class ArmStorage(Stateful):
    cdef Py_ssize_t capacity  # This is a power of two.
    cdef int64_t[::1] pulls
    cdef double[::1] totals, means, max_rewards

    # This copies as many arms as both have space for, and runs no Python code meanwhile.
    cdef copy_from(self, ArmStorage source)


@cython.final
cdef class QuotaStorage(ArmStorage):
    cdef Subset active            # These arms are being pulled up to the quota.
    cdef int64_t[::1] selections  # These count each arm's pulls, pending ones included.
    cdef double[::1] scores       # SiRI keeps each arm's upper confidence bound here.
    cdef double[:, ::1] ranks     # This is scratch space for `drop_worst`.


# A slot is an arm's place in the posterior: its number, plus 1 if slot 0 holds a pseudo-arm.
@cython.final
cdef class PosteriorStorage(ArmStorage):
    cdef Posterior posterior  # It counts successes, and its `n_arms` is the number of slots in use.
    cdef LazyArgmaxSampler leader_sampler
    cdef ChallengerSampler challenger_sampler  # This is None if the posterior is truncated.
    cdef const Py_ssize_t[::1] slots           # This holds 0, 1, 2 and so on.
