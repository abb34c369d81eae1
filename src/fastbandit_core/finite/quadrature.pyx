"""The chance that each arm is the best, by adaptive quadrature.

That is the integral of f_i(x) times the product over j != i of F_j(x). Panels sweep down from
above every posterior, and each F_j is integrated from its density on the way. So a model need
give no distribution function, and the sweep ends as soon as the product has vanished. Arms with
the same posterior are worked out once.
"""

import numpy as np

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from cpython.mem cimport PyMem_Calloc, PyMem_Free, PyMem_Malloc
from libc.math cimport INFINITY, exp, fabs, pow
from libc.stdint cimport uint64_t
from libc.string cimport memcmp, memcpy

from fastbandit_core.numerics.kernels.table cimport kernels
from fastbandit_core.models.posterior cimport NODES, QuadraturePanel, DensityPeak


cdef enum:  # the columns of `rule`, after those that integrate up to each node
    WHOLE = NODES
    TOP_TERMS = NODES + 1  # the two highest Legendre terms
    COLUMNS = NODES + 8

cdef double NEGLIGIBLE = 1e-13  # mass that may be left out, per arm
cdef double ROUGHNESS = 1e-6    # allowed in a panel's top terms; the error is far less
cdef double FLOOR = 1e6         # widths below a centre; even a Student's t hardly goes lower
cdef double nodes[NODES]        # on a panel from 0 to 1
cdef double rule[NODES][COLUMNS]  # each node's weight in each column


cdef make_rule():
    global nodes, rule
    legendre = np.polynomial.legendre
    points, masses = legendre.leggauss(NODES)
    terms = np.linalg.inv(legendre.legvander(points, NODES - 1))
    partial = legendre.legval(points, legendre.legint(terms, lbnd=-1)) / 2
    rule = np.c_[partial, masses / 2, terms[NODES - 2:].T, np.zeros((NODES, 5))]
    nodes = (points + 1) / 2


cdef inline double integrate(const double *values, double *sums) noexcept:
    """Fill in every column, and return the roughness."""
    cdef int k
    for k in range(COLUMNS):
        sums[k] = 0
    kernels.add_rows(&rule[0][0], NODES, COLUMNS, values, sums)
    return fabs(sums[<int> TOP_TERMS]) + fabs(sums[<int> TOP_TERMS + 1])


cdef inline void multiply(double *product, double *factor, Py_ssize_t times) noexcept:
    """By repeated squaring, which overwrites the factor."""
    cdef int k
    while True:
        for k in range(NODES * (times & 1)):
            product[k] *= factor[k]
        times >>= 1
        if times == 0:
            return
        for k in range(NODES):
            factor[k] *= factor[k]


cdef inline uint64_t digest(const DensityPeak *peak) noexcept:
    cdef uint64_t words[3]
    memcpy(words, peak, sizeof(words))
    return (words[0] + 3 * words[1] + 5 * words[2]) * 0x9E3779B97F4A7C15ULL >> 32


# One posterior, and the arms that have it.
cdef struct Law:
    Py_ssize_t arm, copies
    DensityPeak peak
    double depth    # of the centre: its distance below the origin
    double start    # no mass to speak of lies at a lesser depth
    double below    # the mass still to come
    double inside   # the mass in this panel
    double chance   # of one of the arms, so far
    double hazards[NODES]  # density over distribution function, times the panel's width


@cython.final
cdef class Sweep:
    cdef Posterior posterior
    cdef double sign, origin
    cdef Law *laws
    cdef Py_ssize_t n
    cdef Py_ssize_t *table      # hashed: each law's place, plus 1
    cdef double product[NODES]  # of all the distribution functions
    cdef double after           # the same at the bottom of the panel

    def __dealloc__(self):
        PyMem_Free(self.laws)
        PyMem_Free(self.table)

    cdef int gather(self, const Py_ssize_t *arms, Py_ssize_t n, double *places) except -1:
        """Find the distinct laws, and the place of each arm's."""
        cdef Py_ssize_t i, slot, size = 4
        cdef DensityPeak peak
        cdef Law *law
        while size < 2 * n:
            size *= 2
        self.laws = <Law *> PyMem_Malloc(n * sizeof(Law))
        self.table = <Py_ssize_t *> PyMem_Calloc(size, sizeof(Py_ssize_t))
        if self.laws == NULL or self.table == NULL:
            raise MemoryError
        for i in range(n):
            peak = self.posterior.peak(arms[i])
            slot = digest(&peak) & (size - 1)
            while self.table[slot] and memcmp(
                &self.laws[self.table[slot] - 1].peak, &peak, sizeof(DensityPeak)
            ):
                slot = (slot + 1) & (size - 1)
            if self.table[slot] == 0:
                law = &self.laws[self.n]
                law.arm, law.copies, law.peak, law.below, law.chance = arms[i], 0, peak, 1, 0
                self.n += 1
                self.table[slot] = self.n
            self.laws[self.table[slot] - 1].copies += 1
            places[i] = self.table[slot] - 1
        return 0

    cdef double locate(self) noexcept:
        """Place every law, and return the depth at which to start."""
        cdef Py_ssize_t i
        cdef double start = INFINITY, reach, fall
        cdef DensityPeak origin = self.laws[0].peak, peak
        cdef Law *law
        # Depths are finest near their origin, so that goes to the arm with the highest floor.
        # Any arm that is too narrow to be resolved from there lies below the floor, and has lost.
        for i in range(self.n):
            peak = self.laws[i].peak
            if self.sign * (peak.centre - origin.centre) > FLOOR * (peak.width - origin.width):
                origin = peak
        self.origin = origin.centre
        for i in range(self.n):
            law = &self.laws[i]
            law.depth = self.sign * (origin.centre - law.peak.centre)
            reach = 7.8 * law.peak.width  # enough for a normal
            while 0 < reach < 1e300:
                fall = self.posterior.log_density_ratio(law.arm, self.sign * reach)
                # A tiny shape gives a low density that falls very slowly, so both are tested.
                if not (fall > -5 or reach * exp(law.peak.log_height + fall) > 10 * NEGLIGIBLE):
                    break
                reach *= 1.3
            law.start = law.depth - reach
            start = min(start, law.start)
        return start

    cdef double widest(self, double depth) noexcept:
        """The widest panel from `depth` that can step over no peak."""
        cdef Py_ssize_t i
        cdef double width = INFINITY, distance
        for i in range(self.n):
            distance = self.laws[i].depth - depth
            width = min(width, max(
                5 * self.laws[i].peak.width,
                (1 - 1e-9) * (self.laws[i].start - depth),  # rounding must not carry it past
                0.7 * distance if distance > 0 else -2 * distance,
            ))
        return width

    cdef double measure(self, double depth, double width, double left) noexcept:
        """Evaluate one panel, and return how rough it is. `left` is the product at its top."""
        cdef Py_ssize_t i
        cdef int k
        cdef double values[NODES]
        cdef double winning[NODES]
        cdef double sums[COLUMNS]
        cdef double rough = 0, rest
        cdef QuadraturePanel panel
        cdef Law *law
        for k in range(NODES):
            self.product[k], winning[k], panel.steps[k] = 1, 0, -self.sign * width * nodes[k]
        self.posterior.prepare_panel(self.origin - self.sign * depth, &panel)
        self.after = 1
        for i in range(self.n):
            law = &self.laws[i]
            law.inside = 0
            if law.start >= depth + width:
                continue
            self.posterior.log_density_ratios(law.arm, self.sign * (law.depth - depth), &panel, values)
            for k in range(NODES):
                values[k] += law.peak.log_height
            kernels.exps(values, NODES)
            rough += integrate(values, sums) * law.copies * (width * left / law.below)
            law.inside = width * sums[<int> WHOLE]
            for k in range(NODES):
                sums[k] = max(law.below - width * sums[k], 1e-18)
                law.hazards[k] = width * values[k] / sums[k]
                winning[k] += law.copies * law.hazards[k]
            multiply(self.product, sums, law.copies)
            rest = max(law.below - law.inside, 0.0)
            self.after *= rest if law.copies == 1 else pow(rest, law.copies)
        for k in range(NODES):
            winning[k] *= self.product[k]
        rough += integrate(winning, sums)
        return rough + fabs(self.after - left + sums[<int> WHOLE])

    cdef void take(self) noexcept:
        cdef Py_ssize_t i
        cdef int k
        cdef double chance
        cdef Law *law
        for k in range(NODES):
            self.product[k] *= rule[k][<int> WHOLE]
        for i in range(self.n):
            law = &self.laws[i]
            if law.inside > 0:
                kernels.row_dots(law.hazards, 1, NODES, self.product, &chance)
                law.below, law.chance = law.below - law.inside, law.chance + chance


cdef int probabilities_best(
    Posterior posterior, const Py_ssize_t *arms, Py_ssize_t n, double sign, double *out
) except -1:
    if nodes[0] == 0:
        make_rule()
    cdef Sweep sweep = Sweep.__new__(Sweep)
    sweep.posterior, sweep.sign = posterior, sign
    sweep.gather(arms, n, out)

    cdef Py_ssize_t i
    cdef double depth = sweep.locate(), width = INFINITY, left = sweep.n > 1, total = 0, rough
    while left > 1e-9 and depth < 1e300:
        PyErr_CheckSignals()
        width = max(min(width, sweep.widest(depth)), 1e-15 * fabs(depth))
        rough = sweep.measure(depth, width, left)
        if rough > ROUGHNESS and width > 2e-15 * fabs(depth):
            width /= 2
            continue
        sweep.take()
        left, depth = sweep.after, depth + width
        width *= 3 if rough < ROUGHNESS * 1e-6 else 1.4 if rough < ROUGHNESS * 1e-2 else 1
    for i in range(n):
        out[i] = sweep.laws[<Py_ssize_t> out[i]].chance if sweep.n > 1 else 1
        total += out[i]
    for i in range(n):
        out[i] /= total
    return 0
