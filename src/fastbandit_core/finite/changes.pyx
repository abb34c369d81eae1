"""Adding and removing arms."""

import numpy as np

from fastbandit_core.base.component cimport require_built
from fastbandit_core.finite.agent cimport FiniteAgent


def rearrange(FiniteAgent agent not None, plan):
    """Give the agent other arms. `plan()` returns the new settings and, for each new arm, its
    old position or -1."""
    require_built(agent)
    cdef const Py_ssize_t[::1] sources
    cdef Py_ssize_t[::1] targets
    cdef Py_ssize_t arm
    cdef FiniteAgent twin
    with agent.lock_for_change():
        agent.permit(True)
        settings, positions = plan()
        sources, twin = positions, agent.clone(settings)
        targets = np.empty(agent.n_arms, np.intp)
        targets[:] = -1
        for arm in range(twin.n_arms):
            if 0 <= sources[arm] < agent.n_arms:
                targets[sources[arm]] = arm
        take_over(agent, twin, targets)


cdef take_over(FiniteAgent agent, FiniteAgent twin, const Py_ssize_t[::1] targets):
    # No Python code runs here, so another thread's update lands before all of it or after.
    agent.permit(True)
    twin.inherit(agent, &targets[0])
    twin.reassess()
    agent.swap_state(twin)
