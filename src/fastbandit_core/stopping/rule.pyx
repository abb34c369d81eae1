"""The stopping rules' interface, and the rules that read only the GLRs."""

import numpy as np

from libc.math cimport M_PI, erfc, exp, log, sqrt

from fastbandit_core.base.state cimport CACHE


cdef class StoppingRule(Stateful):
    def __init__(self, GLRStatistics glr not None, double delta):
        self.glr, self.delta, self.blocker = glr, delta, -1
        self.keep_count("blocker", &self.blocker)

    cdef int validate_state(self) except -1:
        return self.require_range("blocker", -1, self.glr.n_arms - 1)

    cdef set_delta(self, double delta):
        raise NotImplementedError

    cdef bint holds(self) noexcept nogil:
        return self.statistic() > self.threshold()

    cdef double statistic(self) noexcept nogil:
        return self.glr.values[self.glr.nearest]

    cdef double threshold(self) noexcept nogil:
        """This is the heuristic of the papers' plots, which has no proof."""
        return log((1 + log(max(self.glr.stats.rounds, 1))) / self.delta)

    cdef Py_ssize_t bottleneck(self, const double *planned, bint pending) noexcept nogil:
        return self.blocker


cdef class Chernoff(StoppingRule):
    def __init__(self, glr, delta):
        StoppingRule.__init__(self, glr, delta)
        self.keep_real("last_threshold", &self.last_threshold, CACHE)

    cdef bint holds(self) noexcept nogil:
        if self.statistic() > self.last_threshold:
            self.last_threshold = self.threshold()
            return self.statistic() > self.last_threshold
        return False


cdef class BernoulliTheorem(Chernoff):
    """Garivier and Kaufmann (2016), for rewards that are 0 or 1."""

    cdef double threshold(self) noexcept nogil:
        return log(2.0 * max(self.glr.stats.rounds, 1) * (self.glr.n_arms - 1) / self.delta)


def calibration(double x):
    """Kaufmann and Koolen's function for Gaussian arms. Any point of the grid is valid."""
    power = np.linspace(0.5, 1, 4001)[1:4000]
    s, cut = 2 * power, 20
    # This is Euler and Maclaurin's sum for the zeta function, cut where it errs upwards.
    zeta = (np.arange(1, cut)[:, None] ** -s).sum(0)
    zeta += cut ** (1 - s) / (s - 1) + cut ** -s / 2 + s * cut ** (-s - 1) / 12
    return float(np.min((s - s * np.log(2 * s) + np.log(zeta) - np.log(1 - power) / 2 + x) / power))


cdef class GaussianTheorem(Chernoff):
    """Shang, de Heide, Kaufmann, Menard and Valko (2020), for known noise."""

    cdef double constant

    def __init__(self, GLRStatistics glr not None, double delta):
        Chernoff.__init__(self, glr, delta)
        self.constant = 2 * calibration(log((glr.n_arms - 1) / delta) / 2)

    cdef double threshold(self) noexcept nogil:
        return 4 * log(4 + log(max(self.glr.stats.rounds, 1))) + self.constant


cdef class Bayes(GaussianTheorem):
    """The same paper's rule on the posterior probability that the leader is not the best.

    That probability is bounded by its sum over the rivals, which this far out nearly equals it.
    """

    cdef bint holds(self) noexcept nogil:
        return StoppingRule.statistic(self) > self.constant and Chernoff.holds(self)

    cdef double statistic(self) noexcept nogil:
        cdef Py_ssize_t arm
        cdef double value, total = 0, bottom = StoppingRule.statistic(self)
        for arm in range(self.glr.n_arms):
            value = self.glr.values[arm]
            if value < 600:
                total += erfc(sqrt(value)) / 2 * exp(bottom)
            elif value < bottom + 40:  # Here erfc would underflow. This bound is within 0.1%.
                total += exp(bottom - value) / sqrt(4 * M_PI * value)
        return max(bottom - log(total), 0.0) if total > 0 else bottom

    cdef double threshold(self) noexcept nogil:
        return (sqrt(GaussianTheorem.threshold(self)) + sqrt(0.5)) ** 2 + log(2 * M_PI) / 2
