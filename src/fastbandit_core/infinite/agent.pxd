from libc.stdint cimport int64_t, uint64_t

from fastbandit_core.agent cimport Agent
from fastbandit_core.numerics.argmax cimport tie_key
from fastbandit_core.infinite.pool cimport Pool


# The best arm of those compared so far. Merits are at least 0, so it starts as Lead(0, -1).
cdef struct Lead:
    Py_ssize_t arm
    double merit


cdef inline void compare(Lead *lead, Py_ssize_t arm, double merit, uint64_t salt) noexcept nogil:
    if merit > lead.merit or (merit == lead.merit and tie_key(salt, arm) > tie_key(salt, lead.arm)):
        lead[0] = Lead(arm, merit)


# An agent whose arms are numbered as it takes them from a reservoir. Rewards lie in [0, 1].
# form.n_options is the most arms that it will take, or 0 if there is no such number.
cdef class ReservoirAgent(Agent):
    cdef Pool pool
    cdef int64_t opened   # arms taken so far: those from 0 up to this
    cdef int64_t rounds   # rewards so far
    cdef int64_t budget   # pulls after which it is done; 0 for none
    cdef int64_t verdict  # its answer, once it is done
    cdef bint tosses      # it counts a reward r as a success with chance r
    cdef uint64_t salt    # breaks ties without moving the random stream

    cdef build_pool(self, n_arms, budget)
    cdef Pool new_pool(self, Py_ssize_t room)
    cdef move_to(self, Pool pool)
    cdef make_room(self, Py_ssize_t n_arms)

    cdef Py_ssize_t pick(self) except -1 nogil
    # Count in n rewards whose `tally` has been taken, and which gave so many successes.
    cdef void settle(self, Py_ssize_t arm, int64_t n, double wins) noexcept nogil
    # Follows the pool's own record of them.
    cdef void note(self, Py_ssize_t arm, int64_t n, double wins) noexcept nogil
    # The played arm to name now; this changes nothing. As it stands, the most pulled one.
    cdef Py_ssize_t favourite(self) except -1 nogil
    # The best mean among the arms with `enough` pulls, or if none has, among the most pulled.
    cdef Py_ssize_t most_pulled(self, int64_t enough) noexcept nogil
    cdef int finish(self) except -1 nogil
