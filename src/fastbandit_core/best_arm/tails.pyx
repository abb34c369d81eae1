"""The small probability that a rival beats the leader and all others, by quadrature in log space.

Each rival's integrand is its density times the product of the other arms' cumulative distribution
functions (CDFs). All are evaluated on one grid, which is refined around every integrand's peak.
The Gauss-Legendre rule is then applied to the panels that matter.
"""

import numpy as np

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY, M_PI, cosh, exp, fabs, log, log1p, sinh

from fastbandit_core.models.posterior cimport DensityPeak


cdef enum:
    STEPS = 34
    NODES = 8
    MAX_POINTS = 4000

cdef double NEGLIGIBLE = 21  # A mass this many nats below the greatest is left out.
cdef double STEEP = 6  # A log integrand may change by at most this over a panel.

# This double exponential (exp-sinh) rule on (0, inf) suits exponential and power-law tails alike.
cdef double steps[STEPS]
cdef double step_weights[STEPS]
# This is the Gauss-Legendre rule on (0, 1). In the integral up to node k, node j has the weight
# partial[k][j].
cdef double nodes[NODES]
cdef double weights[NODES]
cdef double partial[NODES][NODES]


cdef make_rules():
    global nodes, weights, partial
    cdef int k
    for k in range(STEPS):
        steps[k] = exp(M_PI / 2 * sinh(0.18 * k - 3))
        step_weights[k] = steps[k] * M_PI / 2 * cosh(0.18 * k - 3) * 0.18
    points, masses = np.polynomial.legendre.leggauss(NODES)
    powers = np.vander((points + 1) / 2, NODES + 1, increasing=True)
    partial = powers[:, 1:] / np.arange(1, NODES + 1) @ np.linalg.inv(powers[:, :NODES])
    nodes, weights = powers[:, 1], masses / 2


@cython.final
cdef class Grid:
    cdef Posterior posterior
    cdef const Py_ssize_t *arms
    cdef Py_ssize_t n, leader, n_points
    cdef double sign
    # Centres and points are measured from the leader's centre, in the direction sought.
    cdef double[::1] centres, widths, log_heights
    cdef double[::1] points     # These are sorted. Panel k lies between points k and k + 1.
    cdef Py_ssize_t[::1] rows   # Each point has this row of `values`.
    cdef double[:, ::1] values  # A row holds each arm's log integrand, and then each arm's log CDF.
    cdef double[::1] log_bounds    # No rival has a greater log mass in the panel.
    cdef unsigned char[::1] rough  # True if the panel must be halved.

    cdef inline double log_ratio(self, Py_ssize_t i, double offset) noexcept:
        return max(-1e290, self.posterior.log_density_ratio(self.arms[i], self.sign * offset))

    cdef inline double log_integrand(self, Py_ssize_t point, Py_ssize_t i) noexcept:
        return self.values[self.rows[point], i]

    cdef double log_tail(self, Py_ssize_t i, double offset, double log_ratio) noexcept:
        """Return the log of the mass beyond `offset` from the centre, over the density there."""
        cdef double side = 1 if offset > 0 else -1, scale = self.widths[i], total = 0, drop
        cdef int k
        if log_ratio < -1e9:  # Rounding would swamp the differences, and the slope is enough.
            return log(fabs(offset) / (-2 * log_ratio))
        if log_ratio < -1:
            scale = fabs(offset) / (-2 * log_ratio)
        for _ in range(200):  # Find the distance over which the density falls by about a nat.
            drop = log_ratio - self.log_ratio(i, offset + side * scale)
            if 0.5 < drop < 2:
                break
            scale *= min(max(drop ** -0.7, 1e-3), 1e3) if drop > 0 else 1e3
        for k in range(STEPS):
            if steps[k] < 1e-3:  # The density has hardly changed.
                total += step_weights[k] * (1 - drop * steps[k])
                continue
            drop = log_ratio - self.log_ratio(i, offset + side * scale * steps[k])
            if not drop < 30:
                break
            total += step_weights[k] * exp(-drop)
        return log(scale * total)

    cdef double log_cdf(self, Py_ssize_t i, double offset, double log_ratio) noexcept:
        cdef double density = self.log_heights[i] + log_ratio
        if offset <= 0:
            return density + self.log_tail(i, offset, log_ratio)
        if log_ratio < -22:
            return 0
        return log1p(-min(exp(density + self.log_tail(i, offset, log_ratio)), 1 - 1e-16))

    cdef double insert(self, double x) except? -1:
        """Add a point, and return its greatest log integrand."""
        cdef Py_ssize_t i, n = self.n, row = self.n_points, position = self.n_points
        cdef double log_ratio, log_cdf, product = 0, top = -INFINITY
        PyErr_CheckSignals()
        while position > 0 and self.points[position - 1] > x:
            position -= 1
        if row == MAX_POINTS or (position > 0 and self.points[position - 1] == x):
            return INFINITY
        if row == self.values.shape[0]:
            larger = np.empty((2 * row, 2 * n))
            larger[:row] = self.values.base
            self.values = larger
        for i in range(row, position, -1):
            self.points[i], self.rows[i] = self.points[i - 1], self.rows[i - 1]
        self.points[position], self.rows[position] = x, row
        self.n_points += 1
        for i in range(n):
            log_ratio = self.log_ratio(i, x - self.centres[i])
            self.values[row, n + i] = log_cdf = self.log_cdf(i, x - self.centres[i], log_ratio)
            self.values[row, i] = self.log_heights[i] + log_ratio - log_cdf
            product += log_cdf
        for i in range(n):
            self.values[row, i] = -INFINITY if i == self.leader else self.values[row, i] + product
            top = max(top, self.values[row, i])
        return top

    cdef int step_out(self) except -1:
        """Add points at growing distances from the leader and from the best rival.

        The integrands vary on the scales of those two, which may be far narrower than their gap.
        """
        cdef Py_ssize_t i
        cdef double rival = -INFINITY, finest = INFINITY, span = 0, best = -INFINITY
        cdef double origin, side, stride, mass, last
        for i in range(self.n):
            rival = rival if i == self.leader else max(rival, self.centres[i])
            finest = min(finest, self.widths[i])
            span = max(span, fabs(self.centres[i]) + self.widths[i])
        for origin in (0.0, rival):
            self.insert(origin)
            for side in (1.0, -1.0) if origin == rival else (-1.0, 1.0):
                stride, last = max(2 * finest, 1e-300), -INFINITY
                while stride < 1e9 * span:
                    if (origin + side * stride - rival / 2) * (origin - rival / 2) < 0:
                        break  # The other origin covers this half.
                    mass = self.insert(origin + side * stride) + log(stride)
                    if stride > span and mass < min(last, best - NEGLIGIBLE - 9):
                        break
                    best, last = max(best, mass) if mass < INFINITY else best, mass
                    stride *= 3
        return 0

    cdef double mark_rough_panels(self) noexcept:
        """Bound each panel's mass, and return the log of a mass that some panel surely holds."""
        cdef Py_ssize_t i, k, last = self.n_points - 1
        cdef double best = -INFINITY, least, width, log_width, ends, bound, mass, left, right
        cdef double low, high
        for k in range(last):
            least = -INFINITY
            for i in range(self.n):
                least = max(least, min(self.log_integrand(k, i), self.log_integrand(k + 1, i)))
            best = max(best, least + log(self.points[k + 1] - self.points[k]))
        for k in range(last):
            width = self.points[k + 1] - self.points[k]
            self.log_bounds[k], self.rough[k], log_width = -INFINITY, False, log(width)
            left = width / (self.points[k] - self.points[k - 1]) if k > 0 else 0
            right = width / (self.points[k + 2] - self.points[k + 1]) if k + 1 < last else 0
            for i in range(self.n):
                if i == self.leader:
                    continue
                # Where an integrand is log-concave, the neighbouring slopes bound a peak inside.
                low, high = self.log_integrand(k, i), self.log_integrand(k + 1, i)
                ends = max(low, high)
                bound = max(ends, min(
                    low + left * max(low - self.log_integrand(max(k - 1, 0), i), 0.0),
                    high + right * max(high - self.log_integrand(min(k + 2, last), i), 0.0),
                ))
                mass = bound + log_width
                self.log_bounds[k] = max(self.log_bounds[k], mass)
                # The less a panel holds, the rougher it may be. Huge logs are rounded coarsely.
                self.rough[k] |= mass >= best - NEGLIGIBLE and (
                    fabs(high - low) + 4 * (bound - ends)
                    > STEEP + max(best - mass, 0.0) + 1e-12 * fabs(best)
                )
        return best

    cdef void integrate(self, Py_ssize_t panel, double[:, ::1] logs, double[::1] out) noexcept:
        """Add a panel's masses to `out`. `logs` is scratch space for each arm and node."""
        cdef Py_ssize_t i
        cdef int j, k
        cdef double width = self.points[panel + 1] - self.points[panel]
        cdef double start, base, rise, log_cdf, top, total
        cdef bint smooth
        cdef double log_ratios[NODES]
        cdef double shares[NODES]
        cdef double products[NODES]
        for k in range(NODES):
            products[k] = 0
        for i in range(self.n):
            start, total = self.points[panel] - self.centres[i], 0
            base = self.values[self.rows[panel], self.n + i]
            rise = self.values[self.rows[panel + 1], self.n + i] - base
            for k in range(NODES):
                log_ratios[k] = self.log_ratio(i, start + width * nodes[k])
            for k in range(NODES if base < 0 and rise < STEEP else 0):
                shares[k] = width * exp(self.log_heights[i] + log_ratios[k] - base)
                total += weights[k] * shares[k]
            # If the nodes capture the arm's mass in this panel, they also give its CDF.
            smooth = rise < STEEP and fabs(total + 1 - exp(rise)) < 1e-5
            for k in range(NODES):
                log_cdf = 0
                if base < 0 and smooth:
                    for j in range(NODES):
                        log_cdf += partial[k][j] * shares[j]
                    log_cdf = base + log(1 + max(log_cdf, 0.0))
                elif base < 0:
                    log_cdf = self.log_cdf(i, start + width * nodes[k], log_ratios[k])
                logs[i, k] = self.log_heights[i] + log_ratios[k] - log_cdf
                products[k] += log_cdf
        for i in range(self.n):
            top, total = -INFINITY, 0
            for k in range(NODES):
                shares[k] = logs[i, k] + products[k]
                top = max(top, shares[k])
            if i != self.leader and top + log(width) > out[i] - NEGLIGIBLE:
                for k in range(NODES):
                    total += weights[k] * exp(shares[k] - top)
                top += log(width * total)
                out[i] = max(top, out[i]) + log1p(exp(-fabs(top - out[i])))


cdef log_rival_probabilities(
    Posterior posterior, const Py_ssize_t *arms, Py_ssize_t n, Py_ssize_t leader, double sign
):
    if weights[0] == 0:
        make_rules()
    cdef double[::1] out = np.full(n, -INFINITY)
    cdef double[:, ::1] scratch = np.empty((n, NODES))
    cdef Grid grid = Grid()
    cdef DensityPeak peak
    cdef Py_ssize_t i, k, before = 0
    cdef double best = 0, origin = posterior.peak(arms[leader]).centre
    grid.posterior, grid.arms, grid.n, grid.leader, grid.sign = posterior, arms, n, leader, sign
    grid.centres, grid.widths, grid.log_heights = np.empty(n), np.empty(n), np.empty(n)
    grid.points, grid.log_bounds = np.empty(MAX_POINTS), np.empty(MAX_POINTS)
    grid.rows, grid.rough = np.empty(MAX_POINTS, np.intp), np.empty(MAX_POINTS, np.uint8)
    grid.values = np.empty((64, 2 * n))
    for i in range(n):
        peak = posterior.peak(arms[i])
        grid.centres[i] = sign * (peak.centre - origin)
        grid.widths[i], grid.log_heights[i] = peak.width, peak.log_height
    grid.step_out()
    while grid.n_points > before:
        before, best = grid.n_points, grid.mark_rough_panels()
        for k in range(before - 2, -1, -1):  # An insertion moves only the points above it.
            if grid.rough[k]:
                grid.insert((grid.points[k] + grid.points[k + 1]) / 2)
    for k in range(grid.n_points - 1):
        if grid.log_bounds[k] >= best - NEGLIGIBLE:
            PyErr_CheckSignals()
            grid.integrate(k, scratch, out)
    return out.base
