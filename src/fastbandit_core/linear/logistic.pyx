"""Thompson sampling for clicks: rewards in [0, 1] whose log-odds are linear in the features."""

import numpy as np

from libc.math cimport exp, sqrt

from fastbandit_core.linear.agent cimport LinearAgent
from fastbandit_core.linear.ridge cimport Ridge
from fastbandit_core.linear.scales cimport holdback, row_square
from fastbandit_core.rng cimport Rng

cdef double ODDS_VARIANCE = 16  # of a typical row's log-odds, under the learned prior
# A click says little, so draws from the whole posterior of many weights would explore for too long.
cdef double SCARCE = 32   # rows to a feature, under which choices go by narrower draws
cdef double GRACE = 500   # rows counted as had, so that a model of few features is hardly held back

# Five-point Gauss-Hermite quadrature for the normal law, with its density divided out.
cdef double NODES[5]
cdef double WEIGHTS[5]
NODES[:] = [0] + [sign * sqrt(5 + step * sqrt(10)) for step in (-1, 1) for sign in (-1, 1)]
WEIGHTS[:] = [exp(x * x / 2) / (x**4 - 6 * x**2 + 3) ** 2 for x in NODES]


cdef inline double chance(double odds) noexcept nogil:
    return 1 / (1 + exp(-odds))


cdef inline double hinge(double odds, double y) noexcept nogil:
    """The log-likelihood, less the log of the likelier outcome's chance."""
    return y * odds - max(odds, 0.0)


cdef double mode_of(double mean, double variance, double y) noexcept nogil:
    """The likeliest log-odds, by Newton's method inside a bracket that shrinks."""
    cdef double low = mean + variance * (y - 1), high = mean + variance * y, odds = mean, p, step
    cdef double last = 2 * variance
    cdef int _
    for _ in range(200):
        p = chance(odds)
        step = (mean - odds + variance * (y - p)) / (1 + variance * p * (1 - p))
        if abs(step) < 1e-6:
            return odds + step
        low, high = (odds, high) if step > 0 else (low, odds)
        if not (low <= odds + step <= high and abs(step) < 0.75 * last):
            step = (low + high) / 2 - odds
        odds, last = odds + step, abs(step)
    return odds


cdef class Logistic(Ridge):
    """Each reward is replaced, as it arrives, by a normal observation of the log-odds.

    That gives them the mean that the reward itself would, and the curvature that it would have on
    average. Both are found by quadrature about the mode.
    """

    def __cinit__(self, settings):
        self.low, self.high = 0, 1
        self.cost += 1000
        self.not_additive = "LogisticTS weighs each reward by what it knew before; use update_many"

    cdef void add(self, const double *x, double y, Rng *rng) noexcept nogil:
        cdef double mean, variance, odds, p, fall, mass, total = 0, shift = 0, curvature = 0
        cdef int i
        if self.note(x, y):
            self.refit(rng)
        self.predict(x, 1, &mean)
        self.variances(x, 1, &variance)
        variance = min(max(variance / self.fit.fade, 1e-12), 1e12)
        cdef double mode = mode_of(mean, variance, y), likelier = chance(abs(mode))
        cdef double width = sqrt(variance / (1 + variance * likelier * (1 - likelier)))
        for i in range(5):
            odds = mode + width * NODES[i]
            p = chance(abs(odds))
            fall = (odds - mode) * (odds + mode - 2 * mean) / (2 * variance)
            mass = WEIGHTS[i] * min(p * exp(hinge(odds, y) - hinge(mode, y) - fall), likelier)
            total += mass
            shift += mass * (odds - mean)
            curvature += mass * p * (1 - p)
        curvature = max(curvature / total, 1e-12)
        self.absorb(x, mean + shift / total * (1 + 1 / (curvature * variance)), curvature, rng)

    cdef double reach(self) noexcept nogil:
        if not self.scales.learned:
            return self.spread()
        cdef double rows = self.own.rewards.weight
        cdef double held = holdback(rows, SCARCE * (self.dim - self.scales.unseen))
        return self.spread() * sqrt((rows + GRACE) / (rows + GRACE + held))

    cdef prepare(self, Py_ssize_t n_rows):
        return None  # each row's stand-in depends on those before it

    cdef void rescale(self, Rng *rng) noexcept nogil:
        pass

    cdef double prior_guess(self) noexcept nogil:
        return ODDS_VARIANCE / row_square(self.scales)


cdef class LogisticTS(LinearAgent):
    cdef build(self):
        self.settings["sigma"] = 1  # the stand-ins' weights carry their noise
        self.build_on(Logistic(self.settings))
        del self.settings["sigma"]

    cdef link(self, odds):
        return 1 / (1 + np.exp(np.minimum(-odds, 700)))
