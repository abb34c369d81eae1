"""The optimal allocation (Garivier and Kaufmann, 2016; Russo, 2016).

For Gaussian arms the inverse of a rival's cost is own + other / r, where r is its weight over the
best arm's. Equal costs then leave one equation in one unknown. Other models are fitted with that
form at the present weights, and fitted again until the weights settle.
"""

import numpy as np

from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY, fabs, sqrt

from fastbandit_core.base.arrays cimport aligned
from fastbandit_core.numerics.kernels.table cimport kernels

cdef double STRIDE = 8  # the most by which an inexact fit may multiply or divide a ratio
cdef double ROUNDING = 1e-7  # a change below this that has stopped shrinking is noise


cdef class Allocation(Stateful):
    def __cinit__(self, Likelihood likelihood not None, Py_ssize_t n_arms, double sign, double shift):
        self.likelihood, self.sign, self.shift = likelihood, sign, shift
        self.weights = self.keep("weights", n_arms, float, 1.0 / n_arms)
        self.samples = aligned((n_arms, sizeof(SampleMoments) // sizeof(double)))
        self.ratios, self.owns, self.others = aligned((3, n_arms))
        self.inverses, self.terms = aligned((2, n_arms))
        self.plain = likelihood.normal and likelihood.greatest == INFINITY

    cdef PairwiseGLR compare(self, Py_ssize_t best, Py_ssize_t rival) noexcept nogil:
        cdef SampleMoments *own = <SampleMoments *> &self.samples[best, 0]
        cdef SampleMoments *other = <SampleMoments *> &self.samples[rival, 0]
        own.weight, other.weight = 1, self.ratios[rival]
        if self.sign > 0:
            return self.likelihood.glr_of_moments(own, other, self.shift)
        cdef PairwiseGLR contest = self.likelihood.glr_of_moments(other, own, self.shift)
        contest.share = 1 - contest.share
        return contest

    cdef void fit(self, Py_ssize_t best) noexcept nogil:
        """Take the inverse of each rival's cost to be owns + others / ratio."""
        cdef Py_ssize_t arm, n = self.weights.shape[0]
        cdef const SampleMoments *samples = <SampleMoments *> &self.samples[0, 0]
        cdef double *owns = &self.owns[0]
        cdef double *others = &self.others[0]
        cdef double gap, inverse, sign = self.sign, shift = self.shift
        cdef SampleMoments own = samples[best]
        cdef PairwiseGLR contest
        if self.plain:
            for arm in range(n):
                gap = sign * (own.mean - samples[arm].mean) + shift
                inverse = 2 / max(gap * gap, 1e-300 * (1 + own.variance + samples[arm].variance))
                owns[arm] = max(own.variance * inverse, 1e-300)
                others[arm] = max(samples[arm].variance * inverse, 1e-300)
        else:
            for arm in range(n):
                if arm != best:
                    contest = Allocation.compare(self, best, arm)
                    inverse = 1 / max(contest.value, 1e-300)
                    owns[arm] = max(contest.share, 1e-16) * inverse
                    others[arm] = max(1 - contest.share, 1e-16) * inverse * self.ratios[arm]
        owns[best] = others[best] = 0

    cdef double refit(self, Py_ssize_t best, double beta, double precision) noexcept nogil:
        """Move the ratios to the optimum of their fit. Return the largest relative change."""
        cdef Py_ssize_t arm, ties, n = self.weights.shape[0]
        cdef double *ratios = &self.ratios[0]
        cdef const double *owns = &self.owns[0]
        cdef const double *others = &self.others[0]
        cdef double *inverses = &self.inverses[0]
        cdef double *terms = &self.terms[0]
        cdef double room = 0, change = 0, odds = beta / (1 - beta), total, slope, step
        cdef double stride = 1e100 if self.likelihood.normal else STRIDE, least = 1 / stride
        self.fit(best)
        cdef double top = owns[max(kernels.find_top(owns, n, &ties), 0)]
        # Every inverse cost is to be top + room. No rival's term in the sum below may pass 1.
        for arm in range(n):
            if beta > 0:
                room = max(room, odds * others[arm] - (top - owns[arm]))
            elif max(owns[arm], others[arm]) > room + (top - owns[arm]):
                room = max(room, sqrt(owns[arm]) * sqrt(others[arm]) - (top - owns[arm]))
        for _ in range(100):  # Newton's steps climb a power of the sum that is nearly straight
            total = 0
            for arm in range(n):
                inverses[arm] = step = 1 / (room + (top - owns[arm]))
                terms[arm] = step = others[arm] * step * (odds if beta > 0 else owns[arm] * step)
                total += step
            kernels.row_dots(terms, 1, n, inverses, &slope)
            step = ((total if beta > 0 else sqrt(total)) - 1) * total / slope
            room += step
            if not step > precision * room:
                break
        for arm in range(n):
            terms[arm] = step = others[arm] / ((room + (top - owns[arm])) * ratios[arm])
            ratios[arm] *= min(step, stride) if step > least else least
        ratios[best] = terms[best] = 1
        for arm in range(0 if self.plain else n):
            if terms[arm] > 1 or ratios[arm] > 1e-4 * precision:  # with epsilon some tend to 0
                change = max(change, fabs(terms[arm] - 1))
        return change

    cdef double solve(self, double beta, double precision) except -1 nogil:
        cdef SampleMoments *samples = <SampleMoments *> &self.samples[0, 0]
        cdef double *ratios = &self.ratios[0]
        cdef double *weights = &self.weights[0]
        cdef Py_ssize_t arm, best = 0, second = -1, n = self.weights.shape[0]
        cdef double total = 0, rate = 0, change, last = INFINITY
        cdef double sign = self.sign, top = sign * samples[0].mean, runner_up = -INFINITY
        for arm in range(1, n):
            if sign * samples[arm].mean > top:
                best, second, top, runner_up = arm, best, sign * samples[arm].mean, top
            elif second < 0 or sign * samples[arm].mean > runner_up:
                second, runner_up = arm, sign * samples[arm].mean
        cdef double scale = 1 / max(weights[best], 1e-9)
        for arm in range(n):
            ratios[arm] = max(weights[arm], 1e-9) * scale
        ratios[best] = 1
        if second < 0:
            return INFINITY
        if top - runner_up + self.shift > 0:
            # An exact fit needs repeating only to mend the rounding of very uneven shares.
            for _ in range(1 if self.likelihood.normal and precision > 1e-6 else 200):
                change = self.refit(best, beta, precision)
                if not change > precision or last < change < ROUNDING:
                    break
                last = change
                if precision < 1e-6:  # a user's call, not an agent's step
                    with gil:
                        PyErr_CheckSignals()
            rate = self.compare(best, second).value
        else:
            for arm in range(n):
                ratios[arm] = samples[arm].mean == samples[best].mean
        for arm in range(n):
            total += ratios[arm]
        scale = 1 / total
        for arm in range(n):
            weights[arm] = ratios[arm] * scale
        return rate * scale

    def for_means(
        self, const double[::1] means not None, const double[::1] variances not None, double beta
    ):
        """The weights and the rate, for means and variances in the rewards' units."""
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
