from libc.stdint cimport int64_t, uint64_t

from fastbandit_core.agent cimport Agent
from fastbandit_core.infinite.storage cimport ArmStorage
from fastbandit_core.numerics.argmax cimport tie_key


# A running argmax. Scores are at least 0, so it starts as BestSoFar(0, -1).
cdef struct BestSoFar:
    Py_ssize_t arm
    double score


cdef inline void keep_best(
    BestSoFar *best, Py_ssize_t arm, double score, uint64_t salt
) noexcept nogil:
    if score > best.score or (score == best.score and tie_key(salt, arm) > tie_key(salt, best.arm)):
        best[0] = BestSoFar(arm, score)


# An agent whose arms are numbered as it takes them from a reservoir. Rewards lie in [0, 1].
# `form.n_options` is the most arms that it will take, or 0 if there is no limit.
cdef class ReservoirAgent(Agent):
    cdef ArmStorage storage
    cdef int64_t n_opened   # It has taken the arms numbered below this.
    cdef int64_t n_rewards
    cdef int64_t budget     # It is done after this many rewards. 0 means that there is no budget.
    cdef int64_t verdict    # This is its answer once it is done.
    cdef bint binarizes     # If true, a reward r counts as a success with probability r.
    cdef uint64_t salt      # This breaks ties without moving the random stream.

    cdef build_arms(self, n_arms, budget)
    cdef reserve(self, Py_ssize_t n_arms)  # This grows the storage to hold that many arms.
    cdef resize(self, Py_ssize_t capacity)
    cdef int finish(self) except -1 nogil

    # A subclass defines these.
    cdef ArmStorage new_storage(self, Py_ssize_t capacity)
    cdef Py_ssize_t next_arm(self) except -1 nogil
    # This is called once the storage has counted n more rewards for the arm.
    cdef void on_rewards(self, Py_ssize_t arm, int64_t n, double successes) noexcept nogil
    cdef Py_ssize_t best_arm(self) except -1 nogil  # It changes nothing.
