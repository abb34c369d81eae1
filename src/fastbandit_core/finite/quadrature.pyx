"""The probability that each arm is the best, by adaptive Gauss-Legendre quadrature.

That is the integral of f_i(x) times the product over j != i of F_j(x), where f is a density and F
its cumulative distribution function (CDF). Panels sweep down from above every posterior, and each
F_j is integrated from its density on the way. So a model need not supply a CDF, and the sweep ends
as soon as the product has vanished. Arms with the same posterior are worked out once.
"""

import numpy as np

cimport cython
from cpython.bytearray cimport PyByteArray_FromStringAndSize
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY, exp, fabs, pow
from libc.stdint cimport uint64_t
from libc.string cimport memcmp, memcpy, memset

from fastbandit_core.numerics.kernels.table cimport kernels
from fastbandit_core.models.posterior cimport DensityPeak, QuadraturePanel

cdef double NEGLIGIBLE = 1e-13  # This much of each arm's mass may be left out.
cdef double ROUGHNESS = 1e-6    # A panel's top coefficients may be this large; its error is less.
cdef double FLOOR = 1e6         # Even Student's t seldom falls this many widths below its centre.
cdef double nodes[NODES]        # These lie between 0 and 1.
cdef double rule[NODES][COLUMNS]  # These are the weights of each node in each column.


cdef make_rule():
    global nodes, rule
    legendre = np.polynomial.legendre
    points, masses = legendre.leggauss(NODES)
    terms = np.linalg.inv(legendre.legvander(points, NODES - 1))
    partial = legendre.legval(points, legendre.legint(terms, lbnd=-1)) / 2
    rule = np.c_[partial, masses / 2, terms[NODES - 2:].T, np.zeros((NODES, 5))]
    nodes = (points + 1) / 2


cdef void integrate_panels(const double *values, Py_ssize_t n, double *sums) noexcept nogil:
    kernels.panel_sums(values, n, &rule[0][0], sums)


cdef inline double integrate(const double *values, double *sums) noexcept nogil:
    """Fill in every column, and return the size of the top coefficients as the roughness."""
    integrate_panels(values, 1, sums)
    return fabs(sums[<int> TOP_TERMS]) + fabs(sums[<int> TOP_TERMS + 1])


cdef inline void multiply(double *product, double *factor, Py_ssize_t times) noexcept:
    """Multiply by factor ** times. The repeated squaring overwrites the factor."""
    cdef int k
    while True:
        for k in range(NODES * (times & 1)):
            product[k] *= factor[k]
        times >>= 1
        if times == 0:
            return
        for k in range(NODES):
            factor[k] *= factor[k]


cdef inline uint64_t hash_peak(const DensityPeak *peak) noexcept:
    cdef uint64_t words[3]
    memcpy(words, peak, sizeof(words))
    return (words[0] + 3 * words[1] + 5 * words[2]) * 0x9E3779B97F4A7C15ULL >> 32


# The arms that share one posterior. A depth is a distance below the sweep's origin.
cdef struct Group:
    Py_ssize_t arm, size
    DensityPeak peak
    double depth        # This is the depth of the centre.
    double start        # The mass at lesser depths is negligible.
    double cdf          # This is the mass below the top of the current panel.
    double panel_mass
    double probability  # This is the integral so far, for one of the arms.
    double hazards[NODES]  # These are density / CDF at the nodes, times the panel's width.


@cython.final
cdef class Sweep:
    cdef Posterior posterior
    cdef double sign, origin
    cdef bytearray memory  # This holds the groups, and then a hash table of their positions + 1.
    cdef Group *groups
    cdef Py_ssize_t n
    cdef double product[NODES]  # This is the product of all arms' CDFs at each node.
    cdef double bottom_product  # This is the same product at the bottom of the panel.

    cdef int gather(self, const Py_ssize_t *arms, Py_ssize_t n, double *positions) except -1:
        """Find the distinct posteriors, and write the position of each arm's group."""
        cdef Py_ssize_t i, slot, size = 4
        cdef DensityPeak peak
        cdef Group *group
        while size < 2 * n:
            size *= 2
        self.memory = PyByteArray_FromStringAndSize(NULL, n * sizeof(Group) + size * sizeof(size))
        self.groups = <Group *> <char *> self.memory
        cdef Py_ssize_t *table = <Py_ssize_t *> (self.groups + n)
        memset(table, 0, size * sizeof(size))
        for i in range(n):
            peak = self.posterior.peak(arms[i])
            slot = hash_peak(&peak) & (size - 1)
            while table[slot] and memcmp(&self.groups[table[slot] - 1].peak, &peak, sizeof(peak)):
                slot = (slot + 1) & (size - 1)
            if table[slot] == 0:
                group = &self.groups[self.n]
                group.arm, group.peak = arms[i], peak
                group.size, group.cdf, group.probability = 0, 1, 0
                self.n += 1
                table[slot] = self.n
            self.groups[table[slot] - 1].size += 1
            positions[i] = table[slot] - 1
        return 0

    cdef double locate(self) noexcept:
        """Choose the origin, set each group's depths, and return the depth at which to start."""
        cdef Py_ssize_t i
        cdef double start = INFINITY, radius, log_ratio, mass
        cdef DensityPeak origin = self.groups[0].peak, peak
        cdef Group *group
        # Depths are finest near their origin, so that goes to the arm with the highest floor.
        # Any arm that is too narrow to be resolved from there lies below the floor, and has lost.
        for i in range(self.n):
            peak = self.groups[i].peak
            if self.sign * (peak.centre - origin.centre) > FLOOR * (peak.width - origin.width):
                origin = peak
        self.origin = origin.centre
        for i in range(self.n):
            group = &self.groups[i]
            group.depth = self.sign * (origin.centre - group.peak.centre)
            radius = 7.8 * group.peak.width  # This is enough for a normal distribution.
            while 0 < radius < 1e300:
                log_ratio = self.posterior.log_density_ratio(group.arm, self.sign * radius)
                # A tiny shape gives a low density that falls very slowly, so both are tested.
                mass = radius * exp(group.peak.log_height + log_ratio)
                if not (log_ratio > -5 or mass > 10 * NEGLIGIBLE):
                    break
                radius *= 1.3
            group.start = group.depth - radius
            start = min(start, group.start)
        return start

    cdef double widest(self, double depth) noexcept:
        """Return the width of the widest panel from `depth` that cannot step over a peak."""
        cdef Py_ssize_t i
        cdef double width = INFINITY, distance
        for i in range(self.n):
            distance = self.groups[i].depth - depth
            width = min(width, max(
                5 * self.groups[i].peak.width,
                (1 - 1e-9) * (self.groups[i].start - depth),  # Rounding must not overshoot it.
                0.7 * distance if distance > 0 else -2 * distance,
            ))
        return width

    cdef double evaluate(self, double depth, double width, double top_product) noexcept:
        """Evaluate one panel, and return its roughness."""
        cdef Py_ssize_t i
        cdef int k
        cdef double values[NODES]
        cdef double integrand[NODES]
        cdef double sums[COLUMNS]
        cdef double roughness = 0, rest
        cdef QuadraturePanel panel
        cdef Group *group
        for k in range(NODES):
            self.product[k], integrand[k], panel.steps[k] = 1, 0, -self.sign * width * nodes[k]
        self.posterior.prepare_panel(self.origin - self.sign * depth, &panel)
        self.bottom_product = 1
        for i in range(self.n):
            group = &self.groups[i]
            group.panel_mass = 0
            if group.start >= depth + width:
                continue
            self.posterior.log_density_ratios(
                group.arm, self.sign * (group.depth - depth), &panel, values
            )
            for k in range(NODES):
                values[k] += group.peak.log_height
            kernels.exps(values, NODES)
            roughness += integrate(values, sums) * group.size * (width * top_product / group.cdf)
            group.panel_mass = width * sums[<int> WHOLE]
            for k in range(NODES):
                sums[k] = max(group.cdf - width * sums[k], 1e-18)
                group.hazards[k] = width * values[k] / sums[k]
                integrand[k] += group.size * group.hazards[k]
            multiply(self.product, sums, group.size)
            rest = max(group.cdf - group.panel_mass, 0.0)
            self.bottom_product *= rest if group.size == 1 else pow(rest, group.size)
        for k in range(NODES):
            integrand[k] *= self.product[k]
        roughness += integrate(integrand, sums)
        return roughness + fabs(self.bottom_product - top_product + sums[<int> WHOLE])

    cdef void accept(self) noexcept:
        """Add the panel last evaluated to each group's probability."""
        cdef Py_ssize_t i
        cdef int k
        cdef double probability
        cdef Group *group
        for k in range(NODES):
            self.product[k] *= rule[k][<int> WHOLE]
        for i in range(self.n):
            group = &self.groups[i]
            if group.panel_mass > 0:
                kernels.row_dots(group.hazards, 1, NODES, self.product, &probability)
                group.cdf -= group.panel_mass
                group.probability += probability

    cdef list run(self, double tolerance, double least_product):
        """Sweep down until the product is that small, and return the panels' edges."""
        cdef double depth = self.locate(), width = INFINITY, top_product = 1, roughness
        cdef list edges = [depth]
        if nodes[0] == 0:
            make_rule()
        while top_product > least_product and depth < 1e300:
            PyErr_CheckSignals()
            width = max(min(width, self.widest(depth)), 1e-15 * fabs(depth))
            roughness = self.evaluate(depth, width, top_product)
            if roughness > tolerance and width > 2e-15 * fabs(depth):
                width /= 2
                continue
            self.accept()
            top_product, depth = self.bottom_product, depth + width
            edges.append(depth)
            roughness /= tolerance
            width *= 3 if roughness < 1e-6 else 1.4 if roughness < 1e-2 else 1
        return edges


cdef int probabilities_best(
    Posterior posterior, const Py_ssize_t *arms, Py_ssize_t n, double sign, double *out
) except -1:
    cdef Sweep sweep = Sweep.__new__(Sweep)
    cdef Py_ssize_t i
    cdef double total = 0
    sweep.posterior, sweep.sign = posterior, sign
    sweep.gather(arms, n, out)
    if sweep.n > 1:
        sweep.run(ROUGHNESS, 1e-9)
    for i in range(n):
        out[i] = sweep.groups[<Py_ssize_t> out[i]].probability if sweep.n > 1 else 1
        total += out[i]
    for i in range(n):
        out[i] /= total
    return 0


cdef tuple panel_edges(Posterior posterior, const Py_ssize_t *arms, Py_ssize_t n, double sign):
    cdef Sweep sweep = Sweep.__new__(Sweep)
    cdef double[::1] positions = np.empty(n)
    sweep.posterior, sweep.sign = posterior, sign
    sweep.gather(arms, n, &positions[0])
    edges = sweep.run(ROUGHNESS / 4, 1e-11)
    return sweep.origin, edges


cdef tuple panel_rule():
    if nodes[0] == 0:
        make_rule()
    return np.array(nodes), np.array(rule)[:, WHOLE:TOP_TERMS + 2].T
