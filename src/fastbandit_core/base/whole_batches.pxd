from libc.stdint cimport int64_t

from fastbandit_core.base.component cimport Component

cdef enum:
    ROW_COST = 400  # This is what a row counts for in `InterruptGuard.poll`.


# This calls `change(agent, guard)`, which learns n rows and polls that InterruptGuard. Ctrl-C
# leaves the agent as it was. `n_rewards` points to the agent's count of its rewards.
cdef change_whole(Component agent, Py_ssize_t n, const int64_t *n_rewards, change)
