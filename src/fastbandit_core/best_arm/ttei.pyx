"""Top-two expected improvement."""

from libc.math cimport INFINITY, M_PI, erfc, exp, hypot, log, sqrt

from fastbandit_core.best_arm.top_two cimport TopTwo
from fastbandit_core.models.normal cimport NormalPosterior
from fastbandit_core.models.student cimport StudentPosterior

from fastbandit_core import checks


cdef inline double log_improvement(double gain, double deviation) noexcept nogil:
    """The log of E[max(X, 0)] for a normal X, which would underflow long before a search ends."""
    cdef double z = max(gain / deviation, -1e150), square = z * z
    if z < -30:
        return log(deviation * (1 - 3 / square)) - log(square) - (square + log(2 * M_PI)) / 2
    return log(deviation * (exp(-square / 2) / sqrt(2 * M_PI) + z * erfc(-z / sqrt(2)) / 2))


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
        for i in range(n):
            out[i] = -log_improvement(
                self.sign * self.centres[arms[i]] - top, self.deviations[arms[i]]
            )

    cdef void rank_challengers(
        self, const Py_ssize_t *arms, Py_ssize_t n, Py_ssize_t leader, double *out
    ) noexcept nogil:
        cdef Py_ssize_t i, top = arms[leader]
        for i in range(n):
            out[i] = INFINITY if i == leader else -log_improvement(
                self.sign * (self.centres[arms[i]] - self.centres[top]) - self.tolerance,
                hypot(self.deviations[arms[i]], self.deviations[top]),
            )
