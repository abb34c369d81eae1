"""How much longer a search will take, if its rewards go on as they have begun."""

from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport fabs
from libc.stdint cimport int64_t

from fastbandit_core.models.posterior cimport scale_weight
from fastbandit_core.stopping.sequential_test cimport SequentialTest


def growth(SequentialTest test not None, double guess):
    """Find, by the secant method, the factor on every arm's count at which the rule would hold.

    It spoils the test and its statistics, so they must be a private copy.
    """
    if test.stopping is None:
        raise ValueError("there is no stopping rule at work")
    cdef Py_ssize_t arm
    cdef double factor = 1, last = 0, last_excess = 0, statistic, excess, slope
    cdef double rounds = test.glr.stats.rounds
    for _ in range(12):
        PyErr_CheckSignals()
        for arm in range(test.glr.n_arms):
            scale_weight(test.glr.stats.posterior, arm, guess / factor)
        factor, test.glr.stats.rounds = guess, <int64_t> min(rounds * guess, 1e18)
        test.glr.all_changed()
        test.glr.update()
        statistic = test.stopping.statistic()
        excess = statistic - test.stopping.threshold()
        slope = (excess - last_excess) / (factor - last)
        if not (last > 0 and slope > 0):
            slope = test.glr.values[test.glr.nearest] / factor
        last, last_excess = factor if statistic > 0 else 0, excess
        guess = min(max(factor - excess / slope, (1 + factor) / 2), 4 * factor)
        if not fabs(guess - factor) > 0.02 * (guess - 1):
            break
    return guess
