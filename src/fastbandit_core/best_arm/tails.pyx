"""The chance that an outsider is the best, by quadrature in logs.

Each rival's integrand, f_j times the product of the other distribution functions, is taken on a
grid that all share. The grid is refined around every integrand's peak, then Gauss's rule is
applied to the panels that matter.
"""

import numpy as np

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from cpython.mem cimport PyMem_Free, PyMem_Malloc
from libc.math cimport INFINITY, M_PI, cosh, exp, fabs, log, log1p, sinh
from libc.string cimport memmove

from fastbandit_core.models.posterior cimport DensityPeak


cdef enum:
    STEPS = 34
    NODES = 8
    MAX_POINTS = 4000

cdef double NEGLIGIBLE = 21  # nats below the greatest mass
cdef double STEEP = 6        # the most that a log integrand may change over a panel

# The double exponential rule on (0, inf), which suits exponential and power-law tails alike.
cdef double steps[STEPS]
cdef double step_weights[STEPS]
# Gauss's rule on (0, 1), and [k][j]: the weight of node j in the integral up to node k.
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


cdef struct Point:
    double x        # measured from the leader's centre, in the direction sought
    double *values  # each arm's log integrand, and then the log of its distribution function
    double peak     # of the panel above: a bound on the log of its greatest mass
    bint rough


@cython.final
cdef class Grid:
    cdef Posterior posterior
    cdef const Py_ssize_t *arms
    cdef Py_ssize_t n, leader, n_points
    cdef double sign
    cdef DensityPeak *peaks
    cdef Point *points

    def __dealloc__(self):
        for i in range(self.n_points):
            PyMem_Free(self.points[i].values)
        PyMem_Free(self.points)

    cdef inline double fall(self, Py_ssize_t i, double offset) noexcept:
        return max(-1e290, self.posterior.log_density_ratio(self.arms[i], self.sign * offset))

    cdef double log_tail(self, Py_ssize_t i, double offset, double fall) noexcept:
        """The log of the mass beyond `offset` from the centre, over the density there."""
        cdef double side = 1 if offset > 0 else -1, scale = self.peaks[i].width, total = 0, drop
        cdef int k
        if fall < -1e9:  # rounding would swamp the differences, and the slope gives all that counts
            return log(fabs(offset) / (-2 * fall))
        if fall < -1:
            scale = fabs(offset) / (-2 * fall)
        for _ in range(200):  # find the distance over which the density falls by about a nat
            drop = fall - self.fall(i, offset + side * scale)
            if 0.5 < drop < 2:
                break
            scale *= min(max(drop ** -0.7, 1e-3), 1e3) if drop > 0 else 1e3
        for k in range(STEPS):
            if steps[k] < 1e-3:  # the density has hardly moved
                total += step_weights[k] * (1 - drop * steps[k])
                continue
            drop = fall - self.fall(i, offset + side * scale * steps[k])
            if not drop < 30:
                break
            total += step_weights[k] * exp(-drop)
        return log(scale * total)

    cdef double log_below(self, Py_ssize_t i, double offset, double fall) noexcept:
        cdef double density = self.peaks[i].log_height + fall
        if offset <= 0:
            return density + self.log_tail(i, offset, fall)
        if fall < -22:
            return 0
        return log1p(-min(exp(density + self.log_tail(i, offset, fall)), 1 - 1e-16))

    cdef double insert(self, double x) except? -1:
        """Add a point, and return its greatest log integrand."""
        cdef Py_ssize_t i, n = self.n, place = self.n_points
        cdef double fall, product = 0, top = -INFINITY
        PyErr_CheckSignals()
        while place > 0 and self.points[place - 1].x > x:
            place -= 1
        if self.n_points == MAX_POINTS or (place > 0 and self.points[place - 1].x == x):
            return INFINITY
        cdef double *values = <double *> PyMem_Malloc(2 * n * sizeof(double))
        if values == NULL:
            raise MemoryError
        cdef Point *point = self.points + place
        memmove(point + 1, point, (self.n_points - place) * sizeof(Point))
        point[0] = Point(x, values, 0, False)
        self.n_points += 1
        for i in range(n):
            fall = self.fall(i, x - self.peaks[i].centre)
            values[n + i] = self.log_below(i, x - self.peaks[i].centre, fall)
            values[i] = self.peaks[i].log_height + fall - values[n + i]
            product += values[n + i]
        for i in range(n):
            values[i] = -INFINITY if i == self.leader else values[i] + product
            top = max(top, values[i])
        return top

    cdef int step_out(self) except -1:
        """The integrands have their features at the scale of the leader or of the best rival, which
        may be far narrower than the gap: go out from those two in growing strides."""
        cdef Py_ssize_t i
        cdef double rival = -INFINITY, finest = INFINITY, span = 0, best = -INFINITY
        cdef double origin, side, stride, mass, last
        for i in range(self.n):
            rival = rival if i == self.leader else max(rival, self.peaks[i].centre)
            finest = min(finest, self.peaks[i].width)
            span = max(span, fabs(self.peaks[i].centre) + self.peaks[i].width)
        for origin in (0.0, rival):
            self.insert(origin)
            for side in (1.0, -1.0) if origin == rival else (-1.0, 1.0):
                stride, last = max(2 * finest, 1e-300), -INFINITY
                while stride < 1e9 * span:
                    if (origin + side * stride - rival / 2) * (origin - rival / 2) < 0:
                        break  # into the other's half
                    mass = self.insert(origin + side * stride) + log(stride)
                    if stride > span and mass < min(last, best - NEGLIGIBLE - 9):
                        break
                    best, last = max(best, mass) if mass < INFINITY else best, mass
                    stride *= 3
        return 0

    cdef double prepare_panel(self) noexcept:
        """Mark the panels that must be halved. Return the log of a mass that one surely holds."""
        cdef Py_ssize_t i, k, last = self.n_points - 1
        cdef double best = -INFINITY, least, width, log_width, ends, bound, mass, left, right
        cdef const double *low
        cdef const double *high
        cdef Point *points = self.points
        for k in range(last):
            least = -INFINITY
            for i in range(self.n):
                least = max(least, min(points[k].values[i], points[k + 1].values[i]))
            best = max(best, least + log(points[k + 1].x - points[k].x))
        for k in range(last):
            low, high, width = points[k].values, points[k + 1].values, points[k + 1].x - points[k].x
            points[k].peak, points[k].rough, log_width = -INFINITY, False, log(width)
            left = width / (points[k].x - points[k - 1].x) if k > 0 else 0
            right = width / (points[k + 2].x - points[k + 1].x) if k + 1 < last else 0
            for i in range(self.n):
                if i == self.leader:
                    continue
                # Where an integrand is concave in logs, its neighbours' slopes bound a peak inside.
                ends = max(low[i], high[i])
                bound = max(ends, min(
                    low[i] + left * max(low[i] - points[max(k - 1, 0)].values[i], 0.0),
                    high[i] + right * max(high[i] - points[min(k + 2, last)].values[i], 0.0),
                ))
                mass = bound + log_width
                points[k].peak = max(points[k].peak, mass)
                # The less a panel holds, the rougher it may be. Huge logs are rounded coarsely.
                points[k].rough |= mass >= best - NEGLIGIBLE and (
                    fabs(high[i] - low[i]) + 4 * (bound - ends)
                    > STEEP + max(best - mass, 0.0) + 1e-12 * fabs(best)
                )
        return best

    cdef void integrate(self, const Point *point, double *logs, double *out) noexcept:
        """Add the panel above a point to `out`. `logs` has room for NODES values an arm."""
        cdef Py_ssize_t i
        cdef int j, k
        cdef double width = point[1].x - point.x, start, base, rise, below, top, total
        cdef bint smooth
        cdef double falls[NODES]
        cdef double shares[NODES]
        cdef double products[NODES]
        for k in range(NODES):
            products[k] = 0
        for i in range(self.n):
            start, base, total = point.x - self.peaks[i].centre, point.values[self.n + i], 0
            rise = point[1].values[self.n + i] - base
            for k in range(NODES):
                falls[k] = self.fall(i, start + width * nodes[k])
            for k in range(NODES if base < 0 and rise < STEEP else 0):
                shares[k] = width * exp(self.peaks[i].log_height + falls[k] - base)
                total += weights[k] * shares[k]
            # If the nodes catch the arm's mass in this panel, they give its distribution function.
            smooth = rise < STEEP and fabs(total + 1 - exp(rise)) < 1e-5
            for k in range(NODES):
                below = 0
                if base < 0 and smooth:
                    for j in range(NODES):
                        below += partial[k][j] * shares[j]
                    below = base + log(1 + max(below, 0.0))
                elif base < 0:
                    below = self.log_below(i, start + width * nodes[k], falls[k])
                logs[i * NODES + k] = self.peaks[i].log_height + falls[k] - below
                products[k] += below
        for i in range(self.n):
            top, total = -INFINITY, 0
            for k in range(NODES):
                shares[k] = logs[i * NODES + k] + products[k]
                top = max(top, shares[k])
            if i != self.leader and top + log(width) > out[i] - NEGLIGIBLE:
                for k in range(NODES):
                    total += weights[k] * exp(shares[k] - top)
                top += log(width * total)
                out[i] = max(top, out[i]) + log1p(exp(-fabs(top - out[i])))


cdef log_chances_of_rivals(
    Posterior posterior, const Py_ssize_t *arms, Py_ssize_t n, Py_ssize_t leader, double sign
):
    if weights[0] == 0:
        make_rules()
    cdef double[::1] out = np.full(n, -INFINITY), scratch = np.empty(n * (NODES + 3))
    cdef Grid grid = Grid()
    cdef Py_ssize_t i, k, before = 0
    cdef double best = 0, origin = posterior.peak(arms[leader]).centre
    grid.posterior, grid.arms, grid.n, grid.leader, grid.sign = posterior, arms, n, leader, sign
    grid.peaks = <DensityPeak *> &scratch[n * NODES]
    grid.points = <Point *> PyMem_Malloc(MAX_POINTS * sizeof(Point))
    if grid.points == NULL:
        raise MemoryError
    for i in range(n):
        grid.peaks[i] = posterior.peak(arms[i])
        grid.peaks[i].centre = sign * (grid.peaks[i].centre - origin)
    grid.step_out()
    while grid.n_points > before:
        before, best = grid.n_points, grid.prepare_panel()
        for k in range(before - 2, -1, -1):
            if grid.points[k].rough:
                grid.insert((grid.points[k].x + grid.points[k + 1].x) / 2)
    for k in range(grid.n_points - 1):
        if grid.points[k].peak >= best - NEGLIGIBLE:
            PyErr_CheckSignals()
            grid.integrate(&grid.points[k], &scratch[0], &out[0])
    return out.base
