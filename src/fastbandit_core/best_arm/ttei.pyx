"""Top-two expected improvement."""

from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY, M_PI, erfc, exp, log, sqrt

from fastbandit_core.best_arm.top_two cimport TopTwo
from fastbandit_core.base.arm_indices cimport ArmIndices
from fastbandit_core.models.normal cimport NormalPosterior
from fastbandit_core.models.student cimport StudentPosterior

from fastbandit_core.base import checks


# The best so far of some normal variables X, by E[max(X, 0)] = deviation * h(z).
cdef struct Record:
    double score  # minus its log: the thing itself would underflow long before a search ends
    double deviation
    double z
    double slope  # of ln h


cdef inline double score(Record *best, double gain, double deviation) noexcept nogil:
    """One more variable's score, or inf if it cannot match the record.

    Both ln h and the logarithm lie under their tangents, which spares most arms the functions.
    """
    cdef double z = max(gain / deviation, -1e150), square = z * z, result, tail, h
    if z == best.z and deviation == best.deviation:
        return best.score
    if deviation < best.deviation * (1 - 1e-9 - best.slope * (z - best.z)):
        return INFINITY
    if z < -30:
        result = log(square) + (square + log(2 * M_PI)) / 2 - log(deviation * (1 - 3 / square))
        tail, h = -z - 2 / z + 6 / (z * square), 1
    else:
        tail = erfc(-z / sqrt(2)) / 2
        h = exp(-square / 2) / sqrt(2 * M_PI) + z * tail
        result = -log(deviation * h)
    if result < best.score:
        best[0] = Record(result, deviation, z, tail / h)
    return result


cdef class TTEI(TopTwo):
    cdef const double[::1] centres, deviations

    cdef build(self):
        self.build_top_two(False)
        if isinstance(self.posterior, NormalPosterior):
            self.centres = (<NormalPosterior> self.posterior).centres
            self.deviations = (<NormalPosterior> self.posterior).deviations
        elif isinstance(self.posterior, StudentPosterior):
            self.centres = (<StudentPosterior> self.posterior).centres
            self.deviations = (<StudentPosterior> self.posterior).widths
            self.fixated = True  # a normal tail writes off an arm with a few unlucky rewards
        else:
            name = checks.show(type(self.settings["model"]).__name__)
            raise ValueError(f"TTEI is defined only for Gaussian rewards, not {name}: use T3C")

    cdef void rank_leaders(self, const Py_ssize_t *arms, Py_ssize_t n, double *out) noexcept nogil:
        cdef Py_ssize_t i
        cdef double top = -INFINITY
        for i in range(n):
            top = max(top, self.sign * self.centres[arms[i]])
        TTEI.improve(self, arms, n, -1, top, 0, 0, out)

    cdef void rank_challengers(
        self, const Py_ssize_t *arms, Py_ssize_t n, Py_ssize_t leader, double *out
    ) noexcept nogil:
        cdef double merit = self.sign * self.centres[arms[leader]]
        cdef double variance = self.deviations[arms[leader]] ** 2
        TTEI.improve(self, arms, n, leader, merit, self.tolerance, variance, out)

    cdef inline void improve(
        self, const Py_ssize_t *arms, Py_ssize_t n, Py_ssize_t leader, double merit, double epsilon,
        double variance, double *out,
    ) noexcept nogil:
        """Score the improvements on a normal merit. Twins often stand side by side."""
        cdef Py_ssize_t i
        cdef const double *centres = &self.centres[0]
        cdef const double *deviations = &self.deviations[0]
        cdef double centre = 0, deviation = -1, last = 0, sign = self.sign
        cdef Record best = Record(INFINITY, 0, 0, 0)
        for i in range(n):
            if i != leader and (centres[arms[i]] != centre or deviations[arms[i]] != deviation):
                centre, deviation = centres[arms[i]], deviations[arms[i]]
                last = score(
                    &best,
                    sign * centre - merit - epsilon,
                    sqrt(deviation * deviation + variance) if leader >= 0 else deviation,
                )
            out[i] = INFINITY if i == leader else last

    cdef inline bint alike(self, Py_ssize_t first, Py_ssize_t second) noexcept:
        return (
            self.centres[first] == self.centres[second]
            and self.deviations[first] == self.deviations[second]
            and self.posterior.means[first] == self.posterior.means[second]
            and self.posterior.weights[first] == self.posterior.weights[second]
        )

    cdef int add_leaders(
        self, const Py_ssize_t *arms, Py_ssize_t n, double *leads, double *out
    ) except -1:
        """Arms tie for the lead because they are alike, so one stands in for all its twins."""
        cdef Py_ssize_t i, j, count
        cdef ArmIndices twins = ArmIndices.__new__(ArmIndices, n)
        cdef double pulls
        for i in range(n):
            if leads[i] > 0:
                PyErr_CheckSignals()
                count, pulls = 0, 0
                for j in range(i, n):
                    twins.at[count] = j
                    count += TTEI.alike(self, arms[i], arms[j])
                leads[i] *= count
                self.add_leader(arms, n, i, leads, out)
                for j in range(count):
                    pulls += out[twins.at[j]]
                for j in range(count):
                    out[twins.at[j]], leads[twins.at[j]] = pulls / count, 0
        return 0
