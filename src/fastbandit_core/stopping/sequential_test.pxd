from libc.stdint cimport int64_t

from fastbandit_core.base.state cimport Stateful
from fastbandit_core.numerics.subset cimport Subset
from fastbandit_core.stopping.assumptions cimport AssumptionCheck
from fastbandit_core.stopping.audit cimport Audit
from fastbandit_core.stopping.glr cimport GLRStatistics
from fastbandit_core.stopping.race cimport Race
from fastbandit_core.stopping.rule cimport StoppingRule


# The part of a search that decides when to stop and which arm to name, whatever rule chooses the
# arms. Searches over plain and linear arms share it, and differ in the three parts that it holds.
# The verdict is the leader, once the stopping rule holds and the assumptions pass their check
# and the audit. While the test is `racing`, the verdict is its race's, and the GLRs are left stale.
cdef class SequentialTest(Stateful):
    cdef GLRStatistics glr
    cdef StoppingRule stopping  # This may be None if the test cannot stop, or has only one arm.
    cdef AssumptionCheck check  # This is None if the rule's proof covers every reward.
    cdef bint can_stop
    cdef int64_t verdict        # This is -1 until the test has stopped, and then never changes.
    cdef Subset live            # A test that drops arms keeps the others here. Others have None.
    # A sampling rule sets this if it may go on pulling a beaten arm while a nearer rival waits.
    cdef bint guards_nearest
    cdef int64_t neglected      # This is that rival, or -1.
    cdef int64_t may_steer      # If false, `steer` need not be asked.
    cdef bint warned

    cdef Audit audit            # This is None unless the stopping rule is the default.
    cdef bint has_moved         # `conclude` sets this if the audit fails, and the search clears it.
    cdef int64_t n_alarms       # The audit has failed this often, and each time halved delta.
    cdef Race race              # This is None if the model has no race, or none can be needed.
    cdef int64_t racing
    # This arm had the first reward, or is -1. Where rewards come one arm's day at a time, each day
    # starts with it. So must the race, or it would compare one arm's Monday with another's Tuesday.
    cdef int64_t first_arm
    # The search keeps these three up to date.
    cdef int64_t pending        # This many choices await their rewards.
    cdef int64_t last_choice
    cdef double prediction      # This was made of the reward that `add` gets next, or is NaN.

    # Each of these two may follow __init__. The first takes the race, if any, to fall back on.
    cdef set_audit(self, Audit audit, Race race)
    cdef set_race(self, Race race)
    cdef int follow_alarms(self) except -1  # Call this after changing `n_alarms` or `racing`.

    # Call `add` once a reward is in the statistics, or `all_changed` after any other change to
    # them. `conclude` follows, before anything is read. It returns True if the audit has failed,
    # or if the user should be warned of the check.
    cdef void add(self, Py_ssize_t arm, double reward) noexcept nogil
    cdef void add_to_race(self, Py_ssize_t arm, double reward) noexcept nogil  # `add` calls this.
    cdef void all_changed(self) noexcept nogil
    cdef bint conclude(self) noexcept nogil
    cdef Py_ssize_t recommend(self) noexcept nogil

    # If the verdict waits for certain of the listed arms, this writes the probability with which to
    # pull each, and returns True. `planned` and `pending` are as for `StoppingRule.bottleneck`.
    cdef bint steer(
        self, const Py_ssize_t *arms, Py_ssize_t n, const double *planned, bint pending, double *out
    ) noexcept nogil
