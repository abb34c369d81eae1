"""The optimal allocation (Garivier and Kaufmann, 2016; Russo, 2016).

For Gaussian arms the inverse of a rival's GLR is own + other / r, where r is its weight over the
best arm's. Making the GLRs equal then leaves one equation in one unknown. Other models are fitted
with that form at the present weights, and fitted again until the weights settle.
"""

import numpy as np

from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY, fabs, sqrt

from fastbandit_core.base.arrays cimport aligned
from fastbandit_core.numerics.kernels.table cimport kernels
from fastbandit_core.stopping.likelihood cimport moments_of

cdef double MAX_STEP = 8  # An inexact fit may multiply or divide a ratio by at most this.
cdef double ROUNDING = 1e-7  # A smaller change that has stopped shrinking is only rounding error.


cdef class Allocation(Stateful):
    def __cinit__(
        self, Likelihood likelihood not None, Py_ssize_t n_arms, double sign, double shift
    ):
        self.likelihood, self.sign, self.shift = likelihood, sign, shift
        self.weights = self.keep_cache("weights", n_arms, float, 1.0 / n_arms)
        self.samples = aligned((n_arms, sizeof(SampleMoments) // sizeof(double)))
        self.ratios, self.owns, self.others = aligned((3, n_arms))
        self.inverses, self.terms = aligned((2, n_arms))
        self.gaussian = likelihood.normal and likelihood.greatest == INFINITY

    cdef int rebuild_caches(self) except -1:
        return self.solve_plug_in()

    cdef int solve_plug_in(self) except -1 nogil:
        cdef SampleMoments *samples = <SampleMoments *> &self.samples[0, 0]
        cdef Py_ssize_t arm
        for arm in range(self.weights.shape[0]):
            samples[arm] = moments_of(self.likelihood, arm)
            if samples[arm].weight == 0:
                return 0
        self.solve(0, 1e-3)
        return 0

    cdef PairwiseGLR compare(self, Py_ssize_t best, Py_ssize_t rival) noexcept nogil:
        cdef SampleMoments *own = <SampleMoments *> &self.samples[best, 0]
        cdef SampleMoments *other = <SampleMoments *> &self.samples[rival, 0]
        own.weight, other.weight = 1, self.ratios[rival]
        if self.sign > 0:
            return self.likelihood.glr_of_moments(own, other, self.shift)
        cdef PairwiseGLR glr = self.likelihood.glr_of_moments(other, own, self.shift)
        glr.share = 1 - glr.share
        return glr

    cdef void fit(self, Py_ssize_t best) noexcept nogil:
        cdef Py_ssize_t arm, n = self.weights.shape[0]
        cdef const SampleMoments *samples = <SampleMoments *> &self.samples[0, 0]
        cdef double gap, inverse, sign = self.sign, shift = self.shift
        cdef SampleMoments own = samples[best]
        cdef PairwiseGLR glr
        if self.gaussian:
            for arm in range(n):
                gap = sign * (own.mean - samples[arm].mean) + shift
                inverse = 2 / max(gap * gap, 1e-300 * (1 + own.variance + samples[arm].variance))
                self.owns[arm] = max(own.variance * inverse, 1e-300)
                self.others[arm] = max(samples[arm].variance * inverse, 1e-300)
        else:
            for arm in range(n):
                if arm != best:
                    glr = Allocation.compare(self, best, arm)
                    inverse = 1 / max(glr.value, 1e-300)
                    self.owns[arm] = max(glr.share, 1e-16) * inverse
                    self.others[arm] = max(1 - glr.share, 1e-16) * inverse * self.ratios[arm]
        self.owns[best] = self.others[best] = 0

    cdef double refit(self, Py_ssize_t best, double beta, double precision) noexcept nogil:
        """Move the ratios to the optimum of their fit, and return the largest relative change."""
        cdef Py_ssize_t arm, ties, n = self.weights.shape[0]
        cdef double excess = 0, change = 0, odds = beta / (1 - beta), total, slope, step
        cdef double max_step = 1e100 if self.likelihood.normal else MAX_STEP, least = 1 / max_step
        self.fit(best)
        cdef double top = self.owns[max(kernels.find_top(&self.owns[0], n, &ties), 0)], own, other
        # Every inverse GLR is to be top + excess. No rival's term in the sum below may pass 1.
        for arm in range(n):
            own, other = self.owns[arm], self.others[arm]
            if beta > 0:
                excess = max(excess, odds * other - (top - own))
            elif max(own, other) > excess + (top - own):
                excess = max(excess, sqrt(own) * sqrt(other) - (top - own))
        for _ in range(100):  # Newton's method is applied to a nearly linear power of the sum.
            total = 0
            for arm in range(n):
                own, other = self.owns[arm], self.others[arm]
                self.inverses[arm] = step = 1 / (excess + (top - own))
                self.terms[arm] = step = other * step * (odds if beta > 0 else own * step)
                total += step
            kernels.row_dots(&self.terms[0], 1, n, &self.inverses[0], &slope)
            step = ((total if beta > 0 else sqrt(total)) - 1) * total / slope
            excess += step
            if not step > precision * excess:
                break
        for arm in range(n):
            step = self.others[arm] / ((excess + (top - self.owns[arm])) * self.ratios[arm])
            self.terms[arm] = step
            self.ratios[arm] *= min(step, max_step) if step > least else least
        self.ratios[best] = self.terms[best] = 1
        for arm in range(0 if self.gaussian else n):
            # With a positive epsilon, some ratios tend to 0 and never settle.
            if self.terms[arm] > 1 or self.ratios[arm] > 1e-4 * precision:
                change = max(change, fabs(self.terms[arm] - 1))
        return change

    cdef double solve(self, double beta, double precision) except -1 nogil:
        cdef SampleMoments *samples = <SampleMoments *> &self.samples[0, 0]
        cdef Py_ssize_t arm, best = 0, second = -1, n = self.weights.shape[0]
        cdef double total = 0, rate = 0, change, last = INFINITY
        cdef double sign = self.sign, top = sign * samples[0].mean, runner_up = -INFINITY
        for arm in range(1, n):
            if sign * samples[arm].mean > top:
                best, second, top, runner_up = arm, best, sign * samples[arm].mean, top
            elif second < 0 or sign * samples[arm].mean > runner_up:
                second, runner_up = arm, sign * samples[arm].mean
        cdef double scale = 1 / max(self.weights[best], 1e-9)
        for arm in range(n):
            self.ratios[arm] = max(self.weights[arm], 1e-9) * scale
        self.ratios[best] = 1
        if second < 0:
            return INFINITY
        if top - runner_up + self.shift > 0:
            # An exact fit needs repeating only to mend the rounding of very uneven shares.
            for _ in range(1 if self.likelihood.normal and precision > 1e-6 else 200):
                change = self.refit(best, beta, precision)
                if not change > precision or last < change < ROUNDING:
                    break
                last = change
                if precision < 1e-6:  # Only a user's call asks for this, never an agent's step.
                    with gil:
                        PyErr_CheckSignals()
            rate = self.compare(best, second).value
        else:
            for arm in range(n):
                self.ratios[arm] = samples[arm].mean == samples[best].mean
        for arm in range(n):
            total += self.ratios[arm]
        scale = 1 / total
        for arm in range(n):
            self.weights[arm] = self.ratios[arm] * scale
        return rate * scale

    def for_means(
        self, const double[::1] means not None, const double[::1] variances not None, double beta
    ):
        """Return the weights and the rate, given means and variances in the rewards' units."""
        cdef Py_ssize_t arm
        cdef double origin = self.likelihood.origin, unit = self.likelihood.unit
        if not means.shape[0] == variances.shape[0] == self.weights.shape[0]:
            raise ValueError("there must be a mean and a variance for each arm")
        for arm in range(means.shape[0]):
            (<SampleMoments *> &self.samples[arm, 0])[0] = SampleMoments(
                1, (means[arm] - origin) / unit, variances[arm] / (unit * unit)
            )
        rate = self.solve(beta, 1e-10)
        return np.array(self.weights), rate
