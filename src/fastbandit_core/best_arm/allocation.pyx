"""The optimal allocation (Garivier and Kaufmann, 2016; Russo, 2016), by two nested roots."""

import numpy as np

from libc.math cimport INFINITY, exp, fabs, log

from fastbandit_core.state cimport aligned

cdef double EXTREME = 200  # the log of the most uneven ratio of two weights


cdef class Allocation(Part):
    def __cinit__(self, Evidence evidence not None, double sign, double shift):
        n_arms = evidence.posterior.n_arms
        self.evidence, self.sign, self.shift = evidence, sign, shift
        self.weights = self.keep("weights", n_arms, float, 1.0 / n_arms)
        self.samples = aligned((n_arms, sizeof(Sample) // sizeof(double)))
        self.ratios = aligned(n_arms)

    cdef Contest duel(self, Py_ssize_t best, Py_ssize_t rival) noexcept nogil:
        cdef Sample own = (<Sample *> &self.samples[best, 0])[0]
        cdef Sample other = (<Sample *> &self.samples[rival, 0])[0]
        cdef Contest contest
        own.weight, other.weight = 1, self.ratios[rival]
        if self.sign > 0:
            return self.evidence.weigh(own, other, self.shift)
        contest = self.evidence.weigh(other, own, self.shift)
        contest.share = 1 - contest.share
        return contest

    cdef double balance(
        self, Py_ssize_t best, Py_ssize_t second, double beta, double precision
    ) noexcept nogil:
        """Give every rival the runner-up's cost. Return a log sum that is 0 at the optimum."""
        cdef Py_ssize_t arm
        cdef double target = self.duel(best, second).cost, total = 0, step
        cdef Contest contest
        for arm in range(self.weights.shape[0]):
            if arm == best:
                continue
            for _ in range(100):  # Newton's method; a cost's elasticity is the rival's share of it
                contest = self.duel(best, arm)
                step = (target / contest.cost - 1) / (1 - contest.share)
                if not fabs(step) > precision:
                    break
                self.ratios[arm] *= min(max(1 + step, 0.1), 10.0)
            total += self.ratios[arm] * (
                beta / (1 - beta) if beta > 0 else contest.share / max(1 - contest.share, 1e-16)
            )
        return log(total)

    cdef double solve(self, double beta, double precision) noexcept nogil:
        cdef Sample *samples = <Sample *> &self.samples[0, 0]
        cdef Py_ssize_t arm, best = 0, second = -1, n = self.weights.shape[0]
        cdef double low = -EXTREME, high = EXTREME, slope = 1 if beta > 0 else 2, total = 0
        cdef double x, excess, last_x = 0, last_excess = INFINITY, rate = 0
        for arm in range(1, n):
            best = arm if self.sign * (samples[arm].mean - samples[best].mean) > 0 else best
        for arm in range(n):
            self.ratios[arm] = max(self.weights[arm], 1e-9) / max(self.weights[best], 1e-9)
            if arm != best and (
                second < 0 or self.sign * (samples[arm].mean - samples[second].mean) > 0
            ):
                second = arm
        self.ratios[best] = 1
        if second < 0:
            return INFINITY
        if self.sign * (samples[best].mean - samples[second].mean) + self.shift > 0:
            x = log(self.ratios[second])
            for _ in range(100):  # the secant method, kept inside a bracket
                excess = self.balance(best, second, beta, precision / 4)
                if not fabs(excess) > precision:
                    break
                low, high = (x, high) if excess < 0 else (low, x)
                if fabs(last_excess) < INFINITY and (excess - last_excess) / (x - last_x) > 0:
                    slope = (excess - last_excess) / (x - last_x)
                last_x, last_excess = x, excess
                x -= min(max(excess / slope, -5.0), 5.0)
                x = x if low < x < high else (low + high) / 2
                self.ratios[second] = exp(x)
            rate = self.duel(best, second).cost
        else:
            for arm in range(n):
                self.ratios[arm] = samples[arm].mean == samples[best].mean
        for arm in range(n):
            total += self.ratios[arm]
        for arm in range(n):
            self.weights[arm] = self.ratios[arm] / total
        return rate / total

    def for_means(
        self, const double[::1] means not None, const double[::1] variances not None, double beta
    ):
        """The weights and the rate, for means and variances in the rewards' units."""
        cdef Py_ssize_t arm
        cdef double origin = self.evidence.origin, unit = self.evidence.unit
        if not means.shape[0] == variances.shape[0] == self.weights.shape[0]:
            raise ValueError("there must be a mean and a variance for each arm")
        for arm in range(means.shape[0]):
            (<Sample *> &self.samples[arm, 0])[0] = Sample(
                1, (means[arm] - origin) / unit, variances[arm] / (unit * unit)
            )
        rate = self.solve(beta, 1e-10)
        return np.array(self.weights), rate
