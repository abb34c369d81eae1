"""Watches for rewards that a linear model with the given noise would not give."""

from libc.math cimport sqrt

from fastbandit_core.stopping.assumptions cimport FEWEST, NOISE_LEEWAY, SUSPECT

cdef double PLAIN = 14  # nats of evidence, which rewards that fit all but never give
REASON = (
    "The model does not fit, so no verdict is safe: the rewards lie too far from their estimates. "
    "A feature is missing, such as a column of ones, or sigma is too small."
)


cdef inline double most_squares(double freedom, double nats) noexcept nogil:
    """A chi-squared variable exceeds this with a chance under exp(-nats): Laurent and Massart."""
    return freedom + 2 * sqrt(freedom * nats) + 2 * nats


cdef Doubt doubt(LinearGLR fit) noexcept nogil:
    cdef Py_ssize_t arm
    cdef double between = 0, within = 0, miss
    for arm in range(fit.n_arms):
        miss = (fit.posterior.means[arm] - fit.sign * fit.merits[arm]) / fit.sigma
        between += fit.posterior.weights[arm] * miss * miss
        within += fit.posterior.m2[arm] / fit.sigma / fit.sigma
    cdef double squares = between + within, freedom = fit.rounds - fit.design.dim
    cdef bint wide = squares > NOISE_LEEWAY * freedom
    if between > most_squares(fit.n_arms - fit.design.dim, PLAIN) or (
        wide and squares > most_squares(freedom, PLAIN)
    ):
        return MISFIT
    if freedom < FEWEST or (wide and squares > most_squares(freedom, SUSPECT)):
        return SOME_DOUBT
    return NO_DOUBT
