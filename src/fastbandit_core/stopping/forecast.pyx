"""How much longer a search will take, if its rewards go on as they have begun."""

from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport fabs
from libc.stdint cimport int64_t

from fastbandit_core.base.component cimport require_built
from fastbandit_core.best_arm.agent cimport BestArmAgent
from fastbandit_core.models.posterior cimport scale_weight


def growth(BestArmAgent agent not None, double guess):
    """The factor on every arm's count at which the stopping rule is met. It spoils the agent."""
    require_built(agent)
    if agent.stopping is None:
        raise ValueError("there is no stopping rule at work")
    cdef Py_ssize_t arm
    cdef double factor = 1, last = 0, last_excess = 0, statistic, excess, slope
    for _ in range(12):  # the secant method
        PyErr_CheckSignals()
        for arm in range(agent.n_arms):
            scale_weight(agent.posterior, arm, guess / factor)
        factor, agent.standings.rounds = guess, <int64_t> min(agent.rounds * guess, 1e18)
        agent.standings.update(-1)
        statistic = agent.stopping.statistic()
        excess = statistic - agent.stopping.threshold()
        slope = (excess - last_excess) / (factor - last)
        if not (last > 0 and slope > 0):
            slope = agent.standings.values[agent.standings.nearest] / factor
        last, last_excess = factor if statistic > 0 else 0, excess
        guess = min(max(factor - excess / slope, (1 + factor) / 2), 4 * factor)
        if not fabs(guess - factor) > 0.02 * (guess - 1):
            break
    return guess
