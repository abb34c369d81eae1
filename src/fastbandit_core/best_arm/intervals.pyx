"""Intervals that hold at all times: the values that the mixture's bets have not ruled out."""

import numpy as np

from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY, fabs, isfinite, log, sqrt

from fastbandit_core.actor cimport require_built
from fastbandit_core.best_arm.agent cimport BestArmAgent
from fastbandit_core.best_arm.evidence cimport Sample
from fastbandit_core.best_arm.mixture cimport Mixture


cdef bint ruled_out(
    Mixture mixture, Py_ssize_t arm, Py_ssize_t base, double x, double side, double level
) noexcept:
    """Whether x and all beyond it are, for the arm's mean less that of `base` if there is one."""
    if base < 0:
        return mixture.single(arm, x, -side) >= level
    if side < 0:
        return mixture.against(arm, base, -x, level) >= level
    return mixture.against(base, arm, x, level) >= level


cdef double edge(Mixture mixture, Py_ssize_t arm, Py_ssize_t base, double side, double level):
    cdef Sample own = mixture.evidence.sample(arm), other = Sample(INFINITY, 0, 0)
    cdef double end = mixture.evidence.greatest if side > 0 else mixture.evidence.least
    cdef double near = 0, far, middle, centre, room
    if base >= 0:
        other = mixture.evidence.sample(base)
        end = side * (mixture.evidence.greatest - mixture.evidence.least)
    if own.weight == 0 or other.weight == 0:
        return end
    centre = own.mean - other.mean
    room = fabs(end - centre)
    far = sqrt(2 * level * (own.variance / own.weight + other.variance / other.weight))
    far = max(far, 1e-15 * fabs(centre)) if far > 0 else 1 / min(own.weight, other.weight)
    far = min(far, room)
    for _ in range(16):  # the wealth of a few rewards is bounded, and may never get there
        if far < room and not ruled_out(mixture, arm, base, centre + side * far, side, level):
            near, far = far, min(4 * far, room)
        else:
            break
    else:
        return end
    while far - near > 2e-3 * far and isfinite(far) and far > 1e-150:
        middle = (near + far) / 2
        if ruled_out(mixture, arm, base, centre + side * middle, side, level):
            far = middle
        else:
            near = middle
    return centre + side * far


def intervals(BestArmAgent agent not None, double delta, Py_ssize_t base=-1):
    """Lower and upper bounds on each mean, or on its excess over that of the arm `base`.

    All of them hold at all times together, but for a chance of delta.
    """
    require_built(agent)
    cdef Py_ssize_t arm, n = agent.n_arms
    if base >= n:
        raise ValueError(f"there is no arm {base}")
    cdef Mixture mixture = agent.mixture
    cdef double origin = 0 if base >= 0 else agent.evidence.origin, unit = agent.evidence.unit
    cdef double level = (
        log(2 * n / delta) if base < 0 else mixture.level_for(delta / (2 * max(n - 1, 1)))
    )
    cdef double[:, ::1] out = np.zeros((2, n))
    for arm in range(n):
        PyErr_CheckSignals()
        if arm != base:
            out[0, arm] = origin + unit * edge(mixture, arm, base, -1, level)
            out[1, arm] = origin + unit * edge(mixture, arm, base, 1, level)
    return out.base
