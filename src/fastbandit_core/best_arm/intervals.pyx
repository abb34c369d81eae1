"""Intervals that hold at all times: the values that the mixture's bets have not ruled out."""

import numpy as np

from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY, fabs, log, sqrt

from fastbandit_core.actor cimport require_built
from fastbandit_core.best_arm.agent cimport BestArmAgent
from fastbandit_core.best_arm.evidence cimport Sample
from fastbandit_core.best_arm.mixture cimport LAG, Mixture


cdef double wealth(
    Mixture mixture, Py_ssize_t arm, Py_ssize_t base, double x, double side, double level
) noexcept:
    """Against x and all beyond it, for the arm's mean less that of `base` if there is one."""
    if base < 0:
        return mixture.single(arm, x, -side)
    if side < 0:
        return mixture.against(arm, base, -x, level)
    return mixture.against(base, arm, x, level)


cdef double edge(Mixture mixture, Py_ssize_t arm, Py_ssize_t base, double side, double level):
    cdef Sample own = mixture.evidence.sample(arm), other = Sample(INFINITY, 0, 0)
    cdef double end = mixture.evidence.greatest if side > 0 else mixture.evidence.least
    cdef double near = 0, far, centre, room
    if base >= 0:
        other = mixture.evidence.sample(base)
        end = side * (mixture.evidence.greatest - mixture.evidence.least)
    if own.weight == 0 or other.weight == 0:
        return end
    centre = own.mean - other.mean
    room = fabs(end - centre)
    far = sqrt(2 * level * (own.variance / own.weight + other.variance / other.weight))
    far = max(far, 1e-15 * fabs(centre)) if far > 0 else 1 / min(own.weight, other.weight)
    # A bound is dearer to prove the closer it lies to the level, most of all without convexity.
    cdef double margin = 0.02 if base < 0 or mixture.evidence.exact else 0.08
    cdef double aim = sqrt(level + margin + LAG), x = min(1.3 * far, room), value, root
    cdef double last = 0, last_root = 0, slope, bar
    far = room
    for step in range(100):  # the secant method, on a root of the log wealth that is near straight
        # The first steps seldom land, so they ask for a level that needs no proof to fall short.
        bar = INFINITY if base >= 0 and step < 2 else level
        value = wealth(mixture, arm, base, centre + side * x, side, bar) if x < room else INFINITY
        near, far = near if value >= level else x, x if value >= bar else far
        if bar <= value < level + 2 * margin or not far - near > 2e-3 * near or far < 1e-150:
            break
        root = sqrt(max(value + LAG, 0.0))
        slope, last, last_root = (root - last_root) / (x - last), x, root
        x += (aim - root) / slope
        if not near < x < min(far, 4 * last) or step >= 8:
            x = min((near + far) / 2, 4 * last)
        if step >= 20 and far == room:  # the wealth of a few rewards may never get there
            break
    return centre + side * far if far < room else end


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
