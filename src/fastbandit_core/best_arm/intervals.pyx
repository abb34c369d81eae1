"""Intervals that hold at all times: the values that the mixture's bets have not ruled out."""

import numpy as np

from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY, fabs, log, sqrt

from fastbandit_core.actor cimport require_built
from fastbandit_core.best_arm.agent cimport BestArmAgent
from fastbandit_core.best_arm.evidence cimport Evidence, Sample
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


cdef double reach(Mixture mixture, Py_ssize_t arm, Py_ssize_t base, double side, double level):
    """How far the bound lies from the estimate; inf if nothing on that side is ruled out."""
    cdef Sample own = mixture.evidence.sample(arm), other = Sample(INFINITY, 0, 0)
    if base >= 0:
        other = mixture.evidence.sample(base)
    if own.weight == 0 or other.weight == 0:
        return INFINITY
    cdef double near = 0, centre = own.mean - other.mean
    cdef double room = fabs(end(mixture.evidence, base, side) - centre)
    cdef double far = sqrt(2 * level * (own.variance / own.weight + other.variance / other.weight))
    far = max(far, 1e-15 * fabs(centre)) if far > 0 else 1 / min(own.weight, other.weight)
    # A bound is dearer to prove the closer it lies to the level, most of all without convexity.
    cdef double margin = 0.02 if base < 0 or mixture.evidence.exact else 0.08
    cdef double aim = sqrt(level + 1.5 * margin + LAG), x = min(1.3 * far, room), value, root
    cdef double last = 0, last_root = 0, slope = 0, bar
    far = room
    for step in range(100):  # the secant method, on a root of the log wealth that is near straight
        # The first steps seldom land, so they ask for a level that needs no proof to fall short.
        bar = INFINITY if base >= 0 and step < 2 else level
        value = wealth(mixture, arm, base, centre + side * x, side, bar) if x < room else INFINITY
        near, far = near if value >= level else x, x if value >= bar else far
        if bar <= value < level + 2 * margin or not far - near > 2e-3 * near or far < 1e-150:
            break
        root = sqrt(max(value + LAG, 0.0))
        if bar == INFINITY or fabs(x - last) > 0.05 * x:  # a search's value is too rough for less
            slope = (root - last_root) / (x - last)
        last, last_root = x, root
        x += (aim - root) / slope
        if not near < x < min(far, 4 * last) or step >= 8:
            x = min((near + far) / 2, 4 * last)
        if step >= 20 and far == room:  # the wealth of a few rewards may never get there
            break
    return far if far < room else INFINITY


cdef inline double end(Evidence evidence, Py_ssize_t base, double side) noexcept:
    if base >= 0:
        return side * (evidence.greatest - evidence.least)
    return evidence.greatest if side > 0 else evidence.least


cdef Py_ssize_t twin(Evidence evidence, Py_ssize_t arm, dict seen) except -1:
    """The first arm whose bounds lie as far from its estimate as this one's do."""
    cdef Sample sample = evidence.sample(arm)
    if not evidence.exact:
        return arm
    if evidence.least == -INFINITY and sample.mean * sample.mean < 1e12 * sample.variance:
        sample.mean = 0  # only gaps matter, until rounding does
    return seen.setdefault(complex(sample.weight, sample.mean), arm)


def intervals(BestArmAgent agent not None, double delta, Py_ssize_t base=-1):
    """Lower and upper bounds on each mean, or on its excess over that of the arm `base`.

    All of them hold at all times together, but for a chance of delta.
    """
    require_built(agent)
    cdef Py_ssize_t arm, first, n = agent.n_arms
    if base >= n:
        raise ValueError(f"there is no arm {base}")
    cdef Mixture mixture = agent.mixture
    cdef double origin = 0 if base >= 0 else agent.evidence.origin, unit = agent.evidence.unit
    cdef double level = (
        log(2 * n / delta) if base < 0 else mixture.level_for(delta / (2 * max(n - 1, 1)))
    )
    cdef Evidence evidence = agent.evidence
    cdef double[:, ::1] out = np.zeros((2, n)), reaches = np.empty((2, n))
    cdef bint even = evidence.least == -INFINITY and (base < 0 or evidence.coupling == 0)
    cdef double centre, low, high, offset = evidence.sample(base).mean if base >= 0 else 0
    cdef dict seen = {}
    for arm in range(n):
        if arm == base:
            continue
        first = twin(evidence, arm, seen)
        if first == arm:
            PyErr_CheckSignals()
            reaches[0, arm] = reach(mixture, arm, base, -1, level)
            reaches[1, arm] = reaches[0, arm] if even else reach(mixture, arm, base, 1, level)
        centre = evidence.sample(arm).mean - offset
        low = max(centre - reaches[0, first], end(evidence, base, -1))
        high = min(centre + reaches[1, first], end(evidence, base, 1))
        out[0, arm], out[1, arm] = origin + unit * low, origin + unit * high
    return out.base
