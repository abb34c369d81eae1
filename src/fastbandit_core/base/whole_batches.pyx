"""Long batches for agents whose steps take no lock.

A signal handler may let other threads update the agent, and undoing a batch would undo their
rewards too. So a copy learns the batch, and the agent then takes the copy's state in one step.
"""

from cpython.exc cimport PyErr_CheckSignals

from fastbandit_core.base.interrupts cimport InterruptGuard, guard_reading
from fastbandit_core.base.state cimport copy_state


cdef change_whole(Component agent, Py_ssize_t n, const int64_t *n_rewards, change):
    cdef InterruptGuard guard = guard_reading(<double> n * ROW_COST)
    cdef int64_t before
    PyErr_CheckSignals()  # Ctrl-C may have come while the batch was being checked.
    if guard.is_long:
        learner = agent.duplicate()
        before = n_rewards[0]
        change(learner, guard)
        PyErr_CheckSignals()
        if n_rewards[0] == before:
            copy_state(agent, learner)
            return
        guard.is_long = False  # Other rewards came in, so the agent must learn the batch itself.
    change(agent, guard)
