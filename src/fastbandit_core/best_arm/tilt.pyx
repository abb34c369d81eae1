"""The TTTS challenger for normal, Beta and gamma posteriors, exactly, in O(1) tries a pair.

On its natural scale, each of these densities times exp(rate x) is another of its kind. Tilt a
rival up and the leader down until both peak at one point. Then their joint density, where the
rival is ahead, is a constant times the two tilted densities times exp(-rate gap). So draw the
narrower arm from its tilted law and the gap from an exponential, and accept with the other's
tilted density over its peak. Rivals are picked in proportion to that envelope's mass, and one wins
if it also beats a plain draw of every other arm.
"""

import numpy as np

from libc.math cimport INFINITY, M_PI, exp, expm1, log, log1p, sqrt
from libc.stdint cimport int64_t

from fastbandit_core.best_arm.challenger_sampler cimport ChallengerSampler
from fastbandit_core.base.arrays cimport aligned
from fastbandit_core.models.beta cimport BetaPosterior
from fastbandit_core.models.gamma cimport GammaPosterior
from fastbandit_core.models.normal cimport NormalPosterior
from fastbandit_core.models.posterior cimport DensityPeak, stirling_rest
from fastbandit_core.rng cimport (
    Rng, Shape, exponential, gamma_shape, log_gamma, log_odds, normal, uniform,
)


cdef struct Plan:
    double rate        # by which the rival's log density is tilted; negative to seek the lowest
    double point       # where both tilted densities peak
    double mean        # the same point as a mean, and for Beta its distance from 1
    double rest
    double log_mass    # of the envelope; 0 if the rival is too close to need one


cdef class Tilt(ChallengerSampler):
    cdef double[:, ::1] plans, peaks
    cdef int64_t[::1] versions  # of each arm's posterior: odd once its peak is known
    cdef int64_t[:, ::1] keys   # for each plan, the leader and the sum of the two versions
    cdef double[::1] masses     # scratch

    def __init__(self, posterior, sign):
        ChallengerSampler.__init__(self, posterior, sign)
        n_arms = self.posterior.n_arms
        self.plans = self.keep_derived("plans", (n_arms, sizeof(Plan) // sizeof(double)))
        self.peaks = self.keep_derived("peaks", (n_arms, sizeof(DensityPeak) // sizeof(double)))
        self.versions = self.keep_derived("versions", n_arms, np.int64)
        self.keys = self.keep_derived("keys", (n_arms, 2), np.int64)
        self.masses = aligned(n_arms)

    cdef void arm_changed(self, Py_ssize_t arm) noexcept nogil:
        self.versions[arm] += self.versions[arm] & 1

    cdef inline const DensityPeak *peak(self, Py_ssize_t arm) noexcept nogil:
        cdef DensityPeak *peak = <DensityPeak *> &self.peaks[arm, 0]
        if not self.versions[arm] & 1:
            peak[0] = self.posterior.peak(arm)
            self.versions[arm] += 1
        return peak

    cdef inline const Plan *plan(self, Py_ssize_t rival, Py_ssize_t leader) noexcept nogil:
        cdef Plan *plan = <Plan *> &self.plans[rival, 0]
        cdef const DensityPeak *own = self.peak(rival)
        cdef const DensityPeak *other = self.peak(leader)
        cdef int64_t version = self.versions[rival] + self.versions[leader]
        if self.keys[rival, 0] != leader or self.keys[rival, 1] != version:
            self.keys[rival, 0], self.keys[rival, 1] = leader, version
            self.meet(plan, rival, leader)
            plan.log_mass = 0
            if self.sign * plan.rate > 0:
                plan.log_mass = min(0.0, max(-1e300, (
                    own.log_height + self.posterior.log_density_ratio(rival, plan.point - own.centre)
                    + other.log_height + self.posterior.log_density_ratio(leader, plan.point - other.centre)
                    - self.log_divisor(plan, rival if self.narrower(rival, leader) else leader)
                )))
        return plan

    cdef Py_ssize_t draw(
        self, const Py_ssize_t *arms, Py_ssize_t n, Py_ssize_t leader, Rng *rng
    ) noexcept nogil:
        cdef Py_ssize_t i, place
        cdef double *masses = &self.masses[0]
        cdef double top = -INFINITY, total = 0, point, value
        for i in range(n):
            masses[i] = -INFINITY if i == leader else self.plan(arms[i], arms[leader]).log_mass
            top = max(top, masses[i])
            if top == 0:
                return -1
        for i in range(n):
            total += exp(masses[i] - top) if i != leader else 0
            masses[i] = total
        if top > -20 and total * exp(top) > 1:
            return -1
        while True:
            point, place = uniform(rng) * total, 0
            for i in range(n - 1):
                place += masses[i] <= point
            if place != leader and self.propose(arms[place], arms[leader], rng, &value):
                for i in range(n):
                    if i != place and i != leader:
                        if self.sign * (self.plain(arms[i], rng) - value) > 0:
                            break
                else:
                    return place

    cdef inline bint propose(
        self, Py_ssize_t rival, Py_ssize_t leader, Rng *rng, double *value
    ) noexcept nogil:
        cdef const Plan *plan = <Plan *> &self.plans[rival, 0]
        cdef bint own = self.narrower(rival, leader)
        cdef double drawn = self.tilted(plan, rival if own else leader, rng)
        cdef double gap = exponential(rng) / plan.rate, other = drawn - gap if own else drawn + gap
        value[0] = plan.point + (drawn if own else other)
        return exponential(rng) >= -self.tilted_fall(plan, leader if own else rival, other)

    # What each kind of posterior supplies. Tilted values are offsets from the plan's point.

    cdef void meet(self, Plan *plan, Py_ssize_t rival, Py_ssize_t leader) noexcept nogil:
        cdef double own = (<NormalPosterior> self.posterior).deviations[rival] ** 2
        cdef double other = (<NormalPosterior> self.posterior).deviations[leader] ** 2
        cdef const double *centres = &(<NormalPosterior> self.posterior).centres[0]
        plan.rate = (centres[leader] - centres[rival]) / (own + other)
        plan.point = centres[rival] + plan.rate * own

    cdef bint narrower(self, Py_ssize_t first, Py_ssize_t second) noexcept nogil:
        cdef const double *deviations = &(<NormalPosterior> self.posterior).deviations[0]
        return deviations[first] < deviations[second]

    cdef double log_divisor(self, const Plan *plan, Py_ssize_t arm) noexcept nogil:
        """The log of the rate times the peak of the arm's tilted density."""
        return log(self.sign * plan.rate) + self.peak(arm).log_height

    cdef double plain(self, Py_ssize_t arm, Rng *rng) noexcept nogil:
        return (<NormalPosterior> self.posterior).centres[arm] + Tilt.tilted(self, NULL, arm, rng)

    cdef double tilted(self, const Plan *plan, Py_ssize_t arm, Rng *rng) noexcept nogil:
        return (<NormalPosterior> self.posterior).deviations[arm] * normal(rng)

    cdef double tilted_fall(self, const Plan *plan, Py_ssize_t arm, double offset) noexcept nogil:
        return self.posterior.log_density_ratio(arm, offset)


cdef class BetaTilt(Tilt):
    cdef inline double size(self, Py_ssize_t arm) noexcept nogil:
        return (<BetaPosterior> self.posterior).a[arm] + (<BetaPosterior> self.posterior).b[arm]

    cdef void meet(self, Plan *plan, Py_ssize_t rival, Py_ssize_t leader) noexcept nogil:
        cdef const double *a = &(<BetaPosterior> self.posterior).a[0]
        cdef const double *b = &(<BetaPosterior> self.posterior).b[0]
        cdef double inverse = 1 / (self.size(rival) + self.size(leader))
        plan.mean, plan.rest = (a[rival] + a[leader]) * inverse, (b[rival] + b[leader]) * inverse
        plan.rate = (a[leader] * b[rival] - a[rival] * b[leader]) * inverse
        plan.point = log(plan.mean / plan.rest)

    cdef bint narrower(self, Py_ssize_t first, Py_ssize_t second) noexcept nogil:
        return self.size(first) > self.size(second)

    cdef double log_divisor(self, const Plan *plan, Py_ssize_t arm) noexcept nogil:
        cdef double size = self.size(arm), a = size * plan.mean, b = size * plan.rest
        cdef double rests = stirling_rest(size) - stirling_rest(a) - stirling_rest(b)
        return log(self.sign * plan.rate * sqrt(a * plan.rest / (2 * M_PI))) + rests

    cdef double plain(self, Py_ssize_t arm, Rng *rng) noexcept nogil:
        cdef Shape a = gamma_shape((<BetaPosterior> self.posterior).a[arm])
        cdef Shape b = gamma_shape((<BetaPosterior> self.posterior).b[arm])
        return log_odds(rng, &a, &b)

    cdef double tilted(self, const Plan *plan, Py_ssize_t arm, Rng *rng) noexcept nogil:
        cdef Shape a = gamma_shape(self.size(arm) * plan.mean)
        cdef Shape b = gamma_shape(self.size(arm) * plan.rest)
        return log_odds(rng, &a, &b) - plan.point

    cdef double tilted_fall(self, const Plan *plan, Py_ssize_t arm, double offset) noexcept nogil:
        cdef double mean = plan.mean if offset < 0 else plan.rest, down = min(offset, -offset)
        if down > -1:
            return self.size(arm) * (mean * down - log1p(mean * expm1(down)))
        return self.size(arm) * (
            mean * down - log((plan.rest if offset < 0 else plan.mean) + mean * exp(down))
        )


cdef class GammaTilt(Tilt):
    cdef inline double shape(self, const Plan *plan, Py_ssize_t arm) noexcept nogil:
        return plan.mean * (<GammaPosterior> self.posterior).rates[arm]

    cdef void meet(self, Plan *plan, Py_ssize_t rival, Py_ssize_t leader) noexcept nogil:
        cdef const double *shapes = &(<GammaPosterior> self.posterior).shapes[0]
        cdef const double *rates = &(<GammaPosterior> self.posterior).rates[0]
        cdef double total = rates[rival] + rates[leader]
        plan.mean = (shapes[rival] + shapes[leader]) / total
        plan.rate = (shapes[leader] * rates[rival] - shapes[rival] * rates[leader]) / total
        plan.point = log(plan.mean)

    cdef bint narrower(self, Py_ssize_t first, Py_ssize_t second) noexcept nogil:
        cdef const double *rates = &(<GammaPosterior> self.posterior).rates[0]
        return rates[first] > rates[second]

    cdef double log_divisor(self, const Plan *plan, Py_ssize_t arm) noexcept nogil:
        cdef double shape = self.shape(plan, arm)
        return log(self.sign * plan.rate * sqrt(shape / (2 * M_PI))) - stirling_rest(shape)

    cdef double plain(self, Py_ssize_t arm, Rng *rng) noexcept nogil:
        cdef Shape shape = gamma_shape((<GammaPosterior> self.posterior).shapes[arm])
        return log_gamma(rng, &shape) - log((<GammaPosterior> self.posterior).rates[arm])

    cdef double tilted(self, const Plan *plan, Py_ssize_t arm, Rng *rng) noexcept nogil:
        cdef Shape shape = gamma_shape(self.shape(plan, arm))
        return log_gamma(rng, &shape) - log(self.shape(plan, arm))

    cdef double tilted_fall(self, const Plan *plan, Py_ssize_t arm, double offset) noexcept nogil:
        return self.shape(plan, arm) * (offset - expm1(offset))
