"""Changes to a finite-arm agent other than single rewards: other arms, and totals."""

import numpy as np

from libc.stdint cimport int64_t

from fastbandit_core.actor cimport require_built
from fastbandit_core.finite.agent cimport FiniteAgent


def rearrange(FiniteAgent agent not None, plan):
    """Give the agent other arms. `plan()` returns the new settings and, for each new arm, its
    old position or -1."""
    require_built(agent)
    cdef const Py_ssize_t[::1] sources
    cdef FiniteAgent twin
    with agent.alone():
        agent.permit(True)
        settings, positions = plan()
        sources, twin = np.array(positions, np.intp), agent.twin(settings)
        targets = np.full(agent.n_arms + 1, -1, np.intp)  # the last entry takes the new arms
        targets[sources] = np.arange(twin.n_arms)
        take_over(agent, twin, targets, agent.state_as(twin))


cdef take_over(FiniteAgent agent, FiniteAgent twin, const Py_ssize_t[::1] targets, dict state):
    # No Python code runs here, so another thread's update lands before all of it or after.
    agent.permit(True)
    twin.inherit(agent, &targets[0])
    twin.reassess()
    agent.become(twin, state)


def absorb(
    FiniteAgent agent not None, const Py_ssize_t[::1] arms not None, counts, totals, spreads
):
    """Add checked statistics. The caller holds the agent's lock."""
    require_built(agent)
    cdef const int64_t[::1] pulls = counts
    cdef const double[::1] sums = totals, squares = spreads
    cdef Py_ssize_t i
    if agent.drift is not None:
        raise ValueError("an agent that forgets needs its rewards in order: use update_many")
    agent.permit(False)
    for i in range(arms.shape[0]):
        if pulls[i] > 0:
            agent.posterior.absorb(arms[i], pulls[i], sums[i], squares[i])
            agent.pulls[arms[i]] += pulls[i]
            agent.rounds += pulls[i]
    agent.reassess()


def statistics(FiniteAgent agent not None):
    """Each arm's count, total and sum of squared deviations. Pass a private copy."""
    require_built(agent)
    if agent.drift is not None:
        raise ValueError("the statistics of an agent that forgets do not add up")
    agent.permit(False)
    totals = np.add(agent.posterior.totals, agent.posterior.carries)
    return np.array(agent.pulls), totals, np.array(agent.posterior.spreads)


def reward_range(FiniteAgent agent not None):
    require_built(agent)
    return agent.posterior.low, agent.posterior.high
