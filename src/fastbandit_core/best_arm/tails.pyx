"""The chance that an outsider is the best, by quadrature in logs.

Each rival's integrand, f_j times the product of the other distribution functions, is taken on a
grid that all share. The grid is refined around every integrand's peak, then Gauss's rule is
applied to the panels that matter.
"""

import numpy as np

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY, M_PI, exp, fabs, log, log1p

from fastbandit_core.models.posterior cimport Peak


cdef enum:
    NODES = 34

cdef double NEGLIGIBLE = 21  # nats below the greatest mass
cdef double STEEP = 4        # the most that a log integrand may change over a panel

# The double exponential rule on (0, inf), which suits exponential and power-law tails alike.
cdef double steps[NODES]
cdef double weights[NODES]
_grid = np.linspace(-3, 2.94, NODES)
steps = np.exp(M_PI / 2 * np.sinh(_grid))
weights = np.array(steps) * M_PI / 2 * np.cosh(_grid) * (_grid[1] - _grid[0])


@cython.final
cdef class Integrands:
    cdef Posterior posterior
    cdef const Py_ssize_t *arms
    cdef Py_ssize_t leader
    cdef double sign
    cdef double[::1] centres, widths, heights  # centres are measured from the leader's

    cdef double log_tail(self, Py_ssize_t i, double offset, double fall) noexcept:
        """The log of the mass beyond `offset` from the centre, over the density there."""
        cdef double side = 1 if offset > 0 else -1, scale = self.widths[i], total = 0, drop, beyond
        cdef Py_ssize_t arm = self.arms[i]
        cdef int k
        if fall < -1e9:  # rounding would swamp the differences, and the slope gives all that counts
            return log(fabs(offset) / (-2 * fall))
        for _ in range(200):  # find the distance over which the density falls by about a nat
            drop = fall - self.posterior.log_fall(arm, self.sign * (offset + side * scale))
            if 0.5 < drop < 2:
                break
            scale *= min(max(drop ** -0.7, 1e-3), 1e3) if drop > 0 else 1e3
        for k in range(NODES):
            beyond = offset + side * scale * steps[k]
            drop = fall - self.posterior.log_fall(arm, self.sign * beyond)
            if not drop < 45:
                break
            total += weights[k] * exp(-drop)
        return log(scale * total)

    cdef at(self, const double[::1] points):
        """The log integrands: a row for each point, a column for each arm."""
        cdef Py_ssize_t row, i, n = self.centres.shape[0]
        cdef double[:, ::1] out = np.empty((points.shape[0], n))
        cdef double offset, fall, density, below, product
        for row in range(points.shape[0]):
            PyErr_CheckSignals()
            product = 0
            for i in range(n):
                offset = points[row] - self.centres[i]
                fall = max(-1e290, self.posterior.log_fall(self.arms[i], self.sign * offset))
                density, below = self.heights[i] + fall, 0
                if offset <= 0:
                    below = density + self.log_tail(i, offset, fall)
                elif fall > -30:
                    below = log1p(-min(exp(density + self.log_tail(i, offset, fall)), 1 - 1e-16))
                out[row, i] = density - below
                product += below
            for i in range(n):
                out[row, i] = -INFINITY if i == self.leader else out[row, i] + product
        return out.base


cdef log_chances_of_rivals(
    Posterior posterior, const Py_ssize_t *arms, Py_ssize_t n, Py_ssize_t leader, double sign
):
    cdef Integrands integrands = Integrands()
    cdef Py_ssize_t i
    cdef Peak peak, top = posterior.peak(arms[leader])
    integrands.posterior, integrands.arms = posterior, arms
    integrands.leader, integrands.sign = leader, sign
    integrands.centres, integrands.widths, integrands.heights = np.empty((3, n))
    for i in range(n):
        peak = posterior.peak(arms[i])
        integrands.centres[i] = sign * (peak.centre - top.centre)
        integrands.widths[i], integrands.heights[i] = peak.width, peak.log_height

    # The integrands have their features at the scale of the leader or of the best rival, which may
    # be far narrower than the gap: step out from those two in doubling strides.
    centres, widths = np.asarray(integrands.centres), np.asarray(integrands.widths)
    rival = np.argmax(np.where(np.arange(n) == leader, -np.inf, centres))
    span = 1e9 * (np.ptp(centres) + widths.max())
    strides = np.exp(np.arange(np.log(widths.min()), np.log(span), 1.0))
    points = np.unique(np.add.outer([0, centres[rival]], np.r_[0, strides, -strides]))
    values = integrands.at(points)
    for _ in range(400):
        rough, wanted = panels(points, values, leader)
        middles = (points[:len(points) - 1] + points[1:]) / 2
        middles = np.setdiff1d(middles[rough], points)
        if middles.size == 0 or len(points) > 4000:
            break
        order = np.argsort(np.r_[points, middles])
        points = np.r_[points, middles][order]
        values = np.vstack([values, integrands.at(middles)])[order]

    nodes, masses = np.polynomial.legendre.leggauss(6)
    halves = np.diff(points)[wanted, None] / 2
    values = integrands.at((points[:len(points) - 1][wanted, None] + halves * (1 + nodes)).ravel())
    return np.logaddexp.reduce(values + np.log(halves * masses).reshape(-1, 1), axis=0)


cdef panels(points, values, Py_ssize_t leader):
    """Which panels must be halved, and which hold mass enough to count."""
    values = np.delete(values, leader, axis=1)
    cdef Py_ssize_t last = len(points) - 1
    widths = np.diff(points)[:, None]
    rises = np.diff(values, axis=0)
    # Where an integrand is concave in logs, its neighbours' slopes bound a peak inside a panel.
    with np.errstate(over="ignore"):
        slopes = np.pad(rises / widths, ((1, 1), (0, 0)))
        from_left = values[:last] + np.maximum(slopes[:last], 0) * widths
        from_right = values[1:] + np.maximum(-slopes[2:], 0) * widths
    ends = np.maximum(values[:last], values[1:])
    bounds = np.maximum(np.minimum(from_left, from_right), ends)
    masses = bounds + np.log(widths)
    best = (np.minimum(values[:last], values[1:]) + np.log(widths)).max()
    weighty = masses >= best - NEGLIGIBLE
    # The less a panel holds, the rougher it may be. Huge logs are known only to their rounding.
    allowed = STEEP + np.maximum(best - masses, 0) + 1e-12 * abs(best)
    rough = weighty & (np.abs(rises) + 4 * (bounds - ends) > allowed)
    return rough.any(axis=1), weighty.any(axis=1)
