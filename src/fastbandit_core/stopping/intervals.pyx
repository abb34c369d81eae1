"""Confidence sequences: the values that the mixture's bets have not yet ruled out."""

import numpy as np

from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY, fabs, log, sqrt

from fastbandit_core.stopping.likelihood cimport Likelihood, SampleMoments
from fastbandit_core.stopping.mixture cimport LAG, MixtureMartingale


cdef double log_wealth(
    MixtureMartingale mixture, Py_ssize_t arm, Py_ssize_t base, double x, double side, double level
) noexcept:
    """The bets are against x and all beyond it, for the arm's mean less that of any `base`."""
    if base < 0:
        return mixture.arm_log_wealth(arm, x, -side)
    if side < 0:
        return mixture.min_log_wealth(arm, base, -x, level)
    return mixture.min_log_wealth(base, arm, x, level)


cdef double radius(
    MixtureMartingale mixture, Py_ssize_t arm, Py_ssize_t base, double side, double level
):
    """How far the bound lies from the estimate; inf if nothing on that side is ruled out."""
    cdef SampleMoments own = mixture.likelihood.moments(arm), other = SampleMoments(INFINITY, 0, 0)
    if base >= 0:
        other = mixture.likelihood.moments(base)
    if own.weight == 0 or other.weight == 0:
        return INFINITY
    cdef double near = 0, centre = own.mean - other.mean
    cdef double room = fabs(end(mixture.likelihood, base, side) - centre)
    cdef double far = sqrt(2 * level * (own.variance / own.weight + other.variance / other.weight))
    far = max(far, 1e-15 * fabs(centre)) if far > 0 else 1 / min(own.weight, other.weight)
    # A bound is dearer to prove the closer it lies to the level, most of all without convexity.
    cdef double margin = 0.02 if base < 0 or mixture.likelihood.exact else 0.08
    cdef double aim = sqrt(level + 1.5 * margin + LAG), x = min(1.3 * far, room), value, root
    cdef double last = 0, last_root = 0, slope = 0, required
    far = room
    for step in range(100):  # This is the secant method, on a nearly straight root of the wealth.
        # The first steps seldom land, so they ask for a level that needs no proof to fall short.
        required = INFINITY if base >= 0 and step < 2 else level
        value = INFINITY
        if x < room:
            value = log_wealth(mixture, arm, base, centre + side * x, side, required)
        near, far = near if value >= level else x, x if value >= required else far
        if required <= value < level + 2 * margin or not far - near > 2e-3 * near or far < 1e-150:
            break
        root = sqrt(max(value + LAG, 0.0))
        if required == INFINITY or fabs(x - last) > 0.05 * x:  # Values are too rough for less.
            slope = (root - last_root) / (x - last)
        last, last_root = x, root
        x += (aim - root) / slope
        if not near < x < min(far, 4 * last) or step >= 8:
            x = min((near + far) / 2, 4 * last)
        if step >= 20 and far == room:  # The wealth of a few rewards may never get there.
            break
    return far if far < room else INFINITY


cdef inline double end(Likelihood likelihood, Py_ssize_t base, double side) noexcept:
    if base >= 0:
        return side * (likelihood.greatest - likelihood.least)
    return likelihood.greatest if side > 0 else likelihood.least


cdef Py_ssize_t first_alike(Likelihood likelihood, Py_ssize_t arm, dict seen) except -1:
    """The first arm whose bounds lie as far from its estimate as this one's do."""
    cdef SampleMoments sample = likelihood.moments(arm)
    if not likelihood.exact:
        return arm
    if likelihood.least == -INFINITY and sample.mean * sample.mean < 1e12 * sample.variance:
        sample.mean = 0  # Only gaps matter, until rounding does.
    return seen.setdefault(complex(sample.weight, sample.mean), arm)


def confidence_sequence(MixtureMartingale mixture not None, double delta, Py_ssize_t base=-1):
    """Lower and upper bounds on each mean, or on its excess over that of the arm `base`.

    All of them hold at all times together, with probability at least 1 - delta.
    """
    cdef Likelihood likelihood = mixture.likelihood
    cdef Py_ssize_t arm, first, n = likelihood.posterior.n_arms
    if base >= n:
        raise ValueError(f"there is no arm {base}")
    cdef double origin = 0 if base >= 0 else likelihood.origin, unit = likelihood.unit
    cdef double level = (
        log(2 * n / delta) if base < 0 else mixture.level_for(delta / (2 * max(n - 1, 1)))
    )
    cdef double[:, ::1] out = np.zeros((2, n)), radii = np.empty((2, n))
    cdef bint symmetric = likelihood.least == -INFINITY and (base < 0 or likelihood.coupling == 0)
    cdef double centre, low, high, offset = likelihood.moments(base).mean if base >= 0 else 0
    cdef dict seen = {}
    for arm in range(n):
        if arm == base:
            continue
        first = first_alike(likelihood, arm, seen)
        if first == arm:
            PyErr_CheckSignals()
            radii[0, arm] = radius(mixture, arm, base, -1, level)
            radii[1, arm] = radii[0, arm] if symmetric else radius(mixture, arm, base, 1, level)
        centre = likelihood.moments(arm).mean - offset
        low = max(centre - radii[0, first], end(likelihood, base, -1))
        high = min(centre + radii[1, first], end(likelihood, base, 1))
        out[0, arm], out[1, arm] = origin + unit * low, origin + unit * high
    return out.base
