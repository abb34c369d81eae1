"""A check for rewards that a linear model with the given noise would not give."""

from libc.math cimport sqrt

from fastbandit_core.linear_best_arm.glr cimport LinearGLR
from fastbandit_core.stopping.assumptions cimport FEWEST, NOISE_LEEWAY, SUSPECT, AssumptionCheck

cdef double PLAIN = 14  # Rewards that fit almost never give this many nats of evidence.


cdef inline double most_squares(double freedom, double nats) noexcept nogil:
    """A chi-squared variable exceeds this with probability under exp(-nats) (Laurent, Massart)."""
    return freedom + 2 * sqrt(freedom * nats) + 2 * nats


cdef class Residuals(AssumptionCheck):
    """A chi-squared test of lack of fit. Every arm must have a reward, and there is no ridge."""

    cdef LinearGLR glr

    def __init__(self, LinearGLR glr not None):
        AssumptionCheck.__init__(self, glr.posterior, False)
        self.glr = glr
        self.reason = (
            "The model does not fit, so no verdict is safe: the rewards lie too far from their "
            "estimates. A feature is missing, such as a column of ones, or sigma is too small."
        )

    cdef bint fails(self) noexcept nogil:
        cdef Py_ssize_t arm, dim = self.glr.design.dim
        cdef double between = 0, within = 0, residual, sigma = self.glr.sigma
        for arm in range(self.glr.n_arms):
            residual = (self.posterior.means[arm] - self.glr.sign * self.glr.scores[arm]) / sigma
            between += self.posterior.weights[arm] * residual * residual
            within += self.posterior.m2[arm] / sigma / sigma
        cdef double squares = between + within, freedom = self.glr.stats.rounds - dim
        cdef bint wide = squares > NOISE_LEEWAY * freedom
        self.is_plain = between > most_squares(self.glr.n_arms - dim, PLAIN) or (
            wide and squares > most_squares(freedom, PLAIN)
        )
        return self.is_plain or freedom < FEWEST or (
            wide and squares > most_squares(freedom, SUSPECT)
        )

    cdef bint should_report(self) noexcept:
        return self.fails() and self.is_plain
