"""A posterior for clicks: rewards in [0, 1] whose log-odds are linear in the features."""

import numpy as np

from libc.math cimport exp, sqrt

from fastbandit_core.linear.hierarchy cimport Prior, extra_dof
from fastbandit_core.linear.ridge cimport Due, RidgePosterior
from fastbandit_core.rng cimport Rng

cdef double LOGIT_VARIANCE = 16  # The learned prior gives a typical row's log-odds this variance.
# A click says little, so draws from the whole posterior of many weights would explore for too long.
cdef double FEW_ROWS = 24      # With under this many rows to a feature, choices use narrower draws.
cdef double PSEUDO_ROWS = 500  # Adding these to the count spares models of few features.

# This is five-point Gauss-Hermite quadrature, with the normal density divided out.
cdef double NODES[5]
cdef double WEIGHTS[5]
NODES[:] = [0] + [sign * sqrt(5 + step * sqrt(10)) for step in (-1, 1) for sign in (-1, 1)]
WEIGHTS[:] = [exp(x * x / 2) / (x**4 - 6 * x**2 + 3) ** 2 for x in NODES]


cdef inline double sigmoid(double logit) noexcept nogil:
    return 1 / (1 + exp(-logit))


cdef inline double hinge(double logit, double y) noexcept nogil:
    """Return the log-likelihood, less the log of the likelier outcome's probability."""
    return y * logit - max(logit, 0.0)


cdef double mode_of(double mean, double variance, double y) noexcept nogil:
    """Return the likeliest log-odds, by Newton's method inside a bracket that shrinks."""
    cdef double low = mean + variance * (y - 1), high = mean + variance * y, logit = mean, p, step
    cdef double last = 2 * variance
    cdef int _
    for _ in range(200):
        p = sigmoid(logit)
        step = (mean - logit + variance * (y - p)) / (1 + variance * p * (1 - p))
        if abs(step) < 1e-6:
            return logit + step
        low, high = (logit, high) if step > 0 else (low, logit)
        if not (low <= logit + step <= high and abs(step) < 0.75 * last):
            step = (low + high) / 2 - logit
        logit, last = logit + step, abs(step)
    return logit


cdef class LogisticPosterior(RidgePosterior):
    """Each reward is replaced, as it arrives, by a normal observation of the log-odds.

    That gives them the mean that the reward itself would, and the curvature that it would have on
    average. Both are found by quadrature about the Laplace approximation.
    """

    def __cinit__(self, settings):
        self.low, self.high = 0, 1
        self.cost += 1000
        self.depends_on_order = self.discount == 1
        self.not_additive = "LogisticTS weighs each reward by what it knew before; use update_many"

    cdef void add(self, const double *x, double y, Rng *rng) noexcept nogil:
        cdef double mean, variance, logit, p, log_prior_drop, mass
        cdef double total = 0, shift = 0, curvature = 0
        cdef int i
        cdef Due due = self.count_row(x, y)
        self.refit_due(due, rng)
        self.predict(x, 1, &mean)
        self.variances(x, 1, &variance)
        variance = min(max(variance / self.fit.schedule.decay, 1e-12), 1e12)
        cdef double mode = mode_of(mean, variance, y), likelier = sigmoid(abs(mode))
        cdef double width = sqrt(variance / (1 + variance * likelier * (1 - likelier)))
        for i in range(5):
            logit = mode + width * NODES[i]
            p = sigmoid(abs(logit))
            log_prior_drop = (logit - mode) * (logit + mode - 2 * mean) / (2 * variance)
            mass = p * exp(hinge(logit, y) - hinge(mode, y) - log_prior_drop)
            mass = WEIGHTS[i] * min(mass, likelier)
            total += mass
            shift += mass * (logit - mean)
            curvature += mass * p * (1 - p)
        curvature = max(curvature / total, 1e-12)
        y = mean + shift / total * (1 + 1 / (curvature * variance))
        self.add_weighted(x, y, curvature, rng)

    cdef double exploration_scale(self) noexcept nogil:
        if not self.learns_prior:
            return self.draw_scale()
        cdef double rows = self.own.tally.rewards.weight
        cdef double extra = extra_dof(rows, FEW_ROWS * (self.dim - self.own.n_unseen))
        return self.draw_scale() * sqrt((rows + PSEUDO_ROWS) / (rows + PSEUDO_ROWS + extra))

    cdef prepare_batch(self, Py_ssize_t n_rows):
        return None  # Each row's pseudo-observation depends on the rows before it.

    cdef inverse_link(self, predictors):
        return 1 / (1 + np.exp(np.minimum(-predictors, 700)))

    cdef Prior choose_prior(self) noexcept nogil:
        cdef double n_slopes = max(self.scales.totals.n_slopes, 1.0) if self.learns_prior else 1
        return Prior(1, LOGIT_VARIANCE / n_slopes, 0, 0, LOGIT_VARIANCE)
