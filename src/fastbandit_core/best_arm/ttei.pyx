"""Top-two expected improvement."""

from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY, M_PI, erfc, exp, log, sqrt

from fastbandit_core.best_arm.top_two cimport TopTwo
from fastbandit_core.base.arm_indices cimport ArmIndices
from fastbandit_core.models.normal cimport NormalPosterior
from fastbandit_core.models.student cimport StudentPosterior

from fastbandit_core.base import checks


# The best so far of some normal variables X, by E[max(X, 0)] = deviation * h(z).
cdef struct BestSoFar:
    double rank  # This is minus its log. The thing itself would underflow before a search ends.
    double deviation
    double z
    double slope  # This is the slope of ln h.


cdef inline double rank_of(BestSoFar *best, double gain, double deviation) noexcept nogil:
    """Return one more variable's rank, or inf if it cannot match the record.

    Both ln h and the logarithm lie under their tangents, which spares most arms the functions.
    """
    cdef double z = max(gain / deviation, -1e150), square = z * z, result, tail, h
    if z == best.z and deviation == best.deviation:
        return best.rank
    if deviation < best.deviation * (1 - 1e-9 - best.slope * (z - best.z)):
        return INFINITY
    if z < -30:
        result = log(square) + (square + log(2 * M_PI)) / 2 - log(deviation * (1 - 3 / square))
        tail, h = -z - 2 / z + 6 / (z * square), 1
    else:
        tail = erfc(-z / sqrt(2)) / 2
        h = exp(-square / 2) / sqrt(2 * M_PI) + z * tail
        result = -log(deviation * h)
    if result < best.rank:
        best[0] = BestSoFar(result, deviation, z, tail / h)
    return result


cdef class TTEI(TopTwo):
    cdef const double[::1] centres, deviations

    def __init__(self, stats, settings, test):
        TopTwo.__init__(self, stats, settings, test)
        if isinstance(self.posterior, NormalPosterior):
            self.centres = (<NormalPosterior> self.posterior).centres
            self.deviations = (<NormalPosterior> self.posterior).deviations
        elif isinstance(self.posterior, StudentPosterior):
            self.centres = (<StudentPosterior> self.posterior).centres
            self.deviations = (<StudentPosterior> self.posterior).widths
            self.test.guards_nearest = True  # A normal tail writes off an arm that began unluckily.
        else:
            name = checks.show(type(settings["model"]).__name__)
            raise ValueError(f"TTEI is defined only for Gaussian rewards, not {name}: use T3C")

    cdef void rank_leaders(self, const Py_ssize_t *arms, Py_ssize_t n, double *out) noexcept nogil:
        cdef Py_ssize_t i
        cdef double top = -INFINITY
        for i in range(n):
            top = max(top, self.glr.sign * self.centres[arms[i]])
        TTEI.improve(self, arms, n, -1, top, 0, 0, out)

    cdef void rank_challengers(
        self, const Py_ssize_t *arms, Py_ssize_t n, Py_ssize_t leader, double *out
    ) noexcept nogil:
        cdef double score = self.glr.sign * self.centres[arms[leader]]
        cdef double variance = self.deviations[arms[leader]] ** 2
        TTEI.improve(self, arms, n, leader, score, self.glr.epsilon, variance, out)

    cdef inline void improve(
        self, const Py_ssize_t *arms, Py_ssize_t n, Py_ssize_t leader, double score, double epsilon,
        double variance, double *out,
    ) noexcept nogil:
        """Rank the improvements on a normal score. Equal arms often stand side by side."""
        cdef Py_ssize_t i
        cdef const double *centres = &self.centres[0]
        cdef const double *deviations = &self.deviations[0]
        cdef double centre = 0, deviation = -1, last = 0, sign = self.glr.sign
        cdef BestSoFar best = BestSoFar(INFINITY, 0, 0, 0)
        for i in range(n):
            if i != leader and (centres[arms[i]] != centre or deviations[arms[i]] != deviation):
                centre, deviation = centres[arms[i]], deviations[arms[i]]
                last = rank_of(
                    &best,
                    sign * centre - score - epsilon,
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

    cdef int add_leaders(self, const Py_ssize_t *arms, Py_ssize_t n, double *out) except -1:
        """Arms tie for the lead because they are alike, so one stands in for all of them."""
        cdef Py_ssize_t i, j, count
        cdef ArmIndices alike = ArmIndices.__new__(ArmIndices, n)
        cdef double pulls
        for i in range(n):
            if self.leads[i] > 0:
                PyErr_CheckSignals()
                count, pulls = 0, 0
                for j in range(i, n):
                    alike.at[count] = j
                    count += TTEI.alike(self, arms[i], arms[j])
                self.leads[i] *= count
                self.add_leader(arms, n, i, out)
                for j in range(count):
                    pulls += out[alike.at[j]]
                for j in range(count):
                    out[alike.at[j]], self.leads[alike.at[j]] = pulls / count, 0
        return 0
