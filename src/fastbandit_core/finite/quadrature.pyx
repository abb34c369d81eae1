"""The chance that each arm is the best, by adaptive quadrature.

That is the integral of f_i(x) times the product over j != i of F_j(x). Panels sweep down from
above every posterior, and each F_j is integrated from its density on the way. So a model need
give no distribution function, and the sweep ends as soon as the product has vanished.
"""

import numpy as np

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY, exp, fabs

from fastbandit_core.models.posterior cimport Peak


cdef enum:
    NODES = 12

cdef double NEGLIGIBLE = 1e-13  # mass that may be left out, per arm
cdef double ROUGHNESS = 1e-6    # allowed in a panel's top Legendre terms; the error is far less
cdef double FLOOR = 1e6         # widths below a centre; even a Student's t hardly goes lower
cdef double nodes[NODES]        # on a panel from 0 to 1, and their weights
cdef double weights[NODES]
cdef double partial[NODES][NODES]  # [j][k]: the weight of node j in the integral up to node k
cdef double top_terms[2][NODES]
cdef bint have_rule = False


cdef make_rule():
    global nodes, weights, partial, top_terms, have_rule
    legendre = np.polynomial.legendre
    points, masses = legendre.leggauss(NODES)
    terms = np.linalg.inv(legendre.legvander(points, NODES - 1))
    nodes, weights = (points + 1) / 2, masses / 2
    partial = legendre.legval(points, legendre.legint(terms, lbnd=-1)) / 2
    top_terms = terms[NODES - 2:]
    have_rule = True


cdef inline double roughness(const double *values) noexcept:
    cdef double first = 0, second = 0
    cdef int k
    for k in range(NODES):
        first += top_terms[0][k] * values[k]
        second += top_terms[1][k] * values[k]
    return fabs(first) + fabs(second)


cdef struct Arm:
    Peak peak       # its centre as a depth: the distance below the origin
    double start    # no mass to speak of lies at a lesser depth
    double below    # the mass still to come
    double inside   # the mass in this panel
    double hazards[NODES]  # density over distribution function, times the panel's width


@cython.final
cdef class Sweep:
    cdef Posterior posterior
    cdef const Py_ssize_t *listed
    cdef Py_ssize_t n
    cdef double sign
    cdef Arm *arms
    cdef double product[NODES]  # of all the distribution functions

    cdef double density(self, Py_ssize_t i, double offset) noexcept:
        cdef double fall = self.posterior.log_fall(self.listed[i], -self.sign * offset)
        return exp(self.arms[i].peak.log_height + fall)

    cdef double locate(self) noexcept:
        """Place every arm, and return the depth at which to start."""
        cdef Py_ssize_t i
        cdef double start = INFINITY, reach
        cdef Arm *arm
        cdef Peak origin, peak
        # Depths are finest near their origin, so that goes to the arm with the highest floor.
        # Any arm that is too narrow to be resolved from there lies below the floor, and has lost.
        for i in range(self.n):
            peak = self.arms[i].peak = self.posterior.peak(self.listed[i])
            if i == 0 or (
                self.sign * (peak.centre - origin.centre) > FLOOR * (peak.width - origin.width)
            ):
                origin = peak
        for i in range(self.n):
            arm = &self.arms[i]
            arm.peak.centre, arm.below = self.sign * (origin.centre - arm.peak.centre), 1
            reach = 7.8 * arm.peak.width  # enough for a normal
            # A tiny shape gives a low density that falls very slowly, so the fall is tested too.
            while reach < 1e300 and (
                reach * self.density(i, -reach) > 10 * NEGLIGIBLE
                or self.posterior.log_fall(self.listed[i], self.sign * reach) > -5
            ):
                reach *= 1.3
            arm.start = arm.peak.centre - reach
            start = min(start, arm.start)
        return start

    cdef double widest(self, double depth) noexcept:
        """The widest panel from `depth` that can step over no arm's peak."""
        cdef Py_ssize_t i
        cdef double width = INFINITY, distance
        for i in range(self.n):
            distance = self.arms[i].peak.centre - depth
            width = min(width, max(
                4 * self.arms[i].peak.width,
                (1 - 1e-9) * (self.arms[i].start - depth),  # rounding must not carry it past
                0.7 * distance if distance > 0 else -2 * distance,
            ))
        return width

    cdef double measure(self, double depth, double width, double left) noexcept:
        """Evaluate one panel, and return how rough it is. `left` is the product at its top."""
        cdef Py_ssize_t i
        cdef int j, k
        cdef double values[NODES]
        cdef double below[NODES]
        cdef double winning[NODES]
        cdef double rough = 0
        cdef Arm *arm
        for k in range(NODES):
            self.product[k], winning[k] = 1, 0
        for i in range(self.n):
            arm = &self.arms[i]
            arm.inside = 0
            if arm.start >= depth + width:
                continue
            for k in range(NODES):
                values[k] = width * self.density(i, depth - arm.peak.centre + width * nodes[k])
                below[k] = arm.below
            for j in range(NODES):
                arm.inside += weights[j] * values[j]
                for k in range(NODES):
                    below[k] -= partial[j][k] * values[j]
            for k in range(NODES):
                below[k] = max(below[k], 1e-18)
                arm.hazards[k] = values[k] / below[k]
                self.product[k] *= below[k]
                winning[k] += arm.hazards[k]
            rough += roughness(values) * left / arm.below
        for k in range(NODES):
            winning[k] *= self.product[k]
        return rough + roughness(winning) + fabs(self.after() - left + integral(winning))

    cdef double after(self) noexcept:
        """The product at the bottom of the panel just measured."""
        cdef Py_ssize_t i
        cdef double product = 1
        for i in range(self.n):
            product *= max(self.arms[i].below - self.arms[i].inside, 0.0)
        return product

    cdef void take(self, double *out) noexcept:
        cdef Py_ssize_t i
        cdef int k
        for i in range(self.n):
            if self.arms[i].inside > 0:
                self.arms[i].below -= self.arms[i].inside
                for k in range(NODES):
                    out[i] += weights[k] * self.arms[i].hazards[k] * self.product[k]


cdef inline double integral(const double *values) noexcept:
    cdef double total = 0
    cdef int k
    for k in range(NODES):
        total += weights[k] * values[k]
    return total


cdef int chances_best(
    Posterior posterior, const Py_ssize_t *arms, Py_ssize_t n, double sign, double *out
) except -1:
    if not have_rule:
        make_rule()
    cdef unsigned char[::1] memory = bytearray(n * sizeof(Arm))
    cdef Sweep sweep = Sweep()
    sweep.posterior, sweep.listed, sweep.n, sweep.sign = posterior, arms, n, sign
    sweep.arms = <Arm *> &memory[0]

    cdef Py_ssize_t i
    cdef double depth = sweep.locate(), width = INFINITY, left = 1, total = 0, rough
    for i in range(n):
        out[i] = 0
    while left > 1e-9:
        PyErr_CheckSignals()
        width = max(min(width, sweep.widest(depth)), 1e-15 * fabs(depth))
        rough = sweep.measure(depth, width, left)
        if rough > ROUGHNESS and width > 2e-15 * fabs(depth):
            width /= 2
            continue
        left = sweep.after()
        sweep.take(out)
        depth += width
        width *= 4 if rough < ROUGHNESS * 1e-5 else 1.5 if rough < ROUGHNESS * 1e-2 else 1
        if not depth < 1e300:
            break
    for i in range(n):
        total += out[i]
    for i in range(n):
        out[i] /= total
    return 0
