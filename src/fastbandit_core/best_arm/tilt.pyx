"""The exact TTTS challenger for normal, Beta and gamma posteriors, by exponential tilting.

On its natural scale, each of these densities times exp(rate x) is another of its kind. Tilt a
rival up and the leader down until both peak at one point. Then their joint density, where the
rival is ahead, is a constant times the two tilted densities times exp(-rate gap). So rejection
sampling draws the narrower arm from its tilted distribution and the gap from an exponential, and
accepts with the other's tilted density over its peak. That takes O(1) tries for a pair. Rivals are
picked in proportion to their envelopes' masses, and one wins if it also beats an untilted draw of
every other arm.
"""

import numpy as np

from libc.math cimport INFINITY, M_PI, exp, expm1, log, log1p, sqrt
from libc.stdint cimport int64_t

from fastbandit_core.best_arm.challenger_sampler cimport ChallengerSampler
from fastbandit_core.base.arrays cimport aligned
from fastbandit_core.models.beta cimport BetaPosterior
from fastbandit_core.models.gamma cimport GammaPosterior
from fastbandit_core.models.normal cimport NormalPosterior
from fastbandit_core.models.posterior cimport DensityPeak, stirling_error
from fastbandit_core.rng cimport (
    Rng, Shape, exponential, gamma_shape, log_gamma, log_odds, normal, uniform,
)


# The tilted envelope for one rival and the leader.
cdef struct Envelope:
    double rate      # The rival's log density is tilted by this slope, negative if minimising.
    double point     # Both tilted densities peak here.
    double mean      # This is the same point as a mean.
    double rest      # For Beta posteriors, this is 1 - mean.
    double log_mass  # This is 0 if the rival is too close to need an envelope.


cdef class Tilt(ChallengerSampler):
    cdef double[:, ::1] envelopes, peaks
    cdef int64_t[::1] versions  # An arm's version only grows, and is odd while its peak is current.
    cdef int64_t[:, ::1] keys   # An envelope is for this leader and this sum of the two versions.
    cdef double[::1] masses     # This is scratch space.

    def __init__(self, posterior, sign):
        ChallengerSampler.__init__(self, posterior, sign)
        n_arms = self.posterior.n_arms
        self.envelopes = self.keep_derived("envelopes", (n_arms, sizeof(Envelope) // 8))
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

    cdef inline const Envelope *envelope(self, Py_ssize_t rival, Py_ssize_t leader) noexcept nogil:
        cdef Envelope *envelope = <Envelope *> &self.envelopes[rival, 0]
        cdef const DensityPeak *own = self.peak(rival)
        cdef const DensityPeak *other = self.peak(leader)
        cdef int64_t version = self.versions[rival] + self.versions[leader]
        if self.keys[rival, 0] != leader or self.keys[rival, 1] != version:
            self.keys[rival, 0], self.keys[rival, 1] = leader, version
            self.set_tilt(envelope, rival, leader)
            envelope.log_mass = 0
            if self.sign * envelope.rate > 0:
                envelope.log_mass = min(0.0, max(-1e300, (
                    own.log_height
                    + self.posterior.log_density_ratio(rival, envelope.point - own.centre)
                    + other.log_height
                    + self.posterior.log_density_ratio(leader, envelope.point - other.centre)
                    - self.log_divisor(envelope, rival if self.narrower(rival, leader) else leader)
                )))
        return envelope

    cdef Py_ssize_t draw(
        self, const Py_ssize_t *arms, Py_ssize_t n, Py_ssize_t leader, Rng *rng
    ) noexcept nogil:
        cdef Py_ssize_t i, position
        cdef double top = -INFINITY, total = 0, point, value, log_mass
        for i in range(n):
            log_mass = -INFINITY if i == leader else self.envelope(arms[i], arms[leader]).log_mass
            self.masses[i], top = log_mass, max(top, log_mass)
            if top == 0:
                return -1
        for i in range(n):
            total += exp(self.masses[i] - top) if i != leader else 0
            self.masses[i] = total
        if top > -20 and total * exp(top) > 1:
            return -1
        while True:
            point, position = uniform(rng) * total, 0
            for i in range(n - 1):
                position += self.masses[i] <= point
            if position != leader and self.propose(arms[position], arms[leader], rng, &value):
                for i in range(n):
                    if i != position and i != leader:
                        if self.sign * (self.draw_untilted(arms[i], rng) - value) > 0:
                            break
                else:
                    return position

    cdef inline bint propose(
        self, Py_ssize_t rival, Py_ssize_t leader, Rng *rng, double *value
    ) noexcept nogil:
        cdef const Envelope *envelope = <Envelope *> &self.envelopes[rival, 0]
        cdef bint own = self.narrower(rival, leader)
        cdef double drawn = self.draw_tilted(envelope, rival if own else leader, rng)
        cdef double gap = exponential(rng) / envelope.rate
        cdef double other = drawn - gap if own else drawn + gap
        value[0] = envelope.point + (drawn if own else other)
        return exponential(rng) >= -self.tilted_log_ratio(envelope, leader if own else rival, other)

    # Each kind of posterior supplies the rest. Tilted values are offsets from the envelope's point.

    cdef void set_tilt(
        self, Envelope *envelope, Py_ssize_t rival, Py_ssize_t leader
    ) noexcept nogil:
        cdef double own = (<NormalPosterior> self.posterior).deviations[rival] ** 2
        cdef double other = (<NormalPosterior> self.posterior).deviations[leader] ** 2
        cdef double centre = (<NormalPosterior> self.posterior).centres[rival]
        cdef double gap = (<NormalPosterior> self.posterior).centres[leader] - centre
        envelope.rate = gap / (own + other)
        envelope.point = centre + envelope.rate * own

    cdef bint narrower(self, Py_ssize_t first, Py_ssize_t second) noexcept nogil:
        cdef const double *deviations = &(<NormalPosterior> self.posterior).deviations[0]
        return deviations[first] < deviations[second]

    cdef double log_divisor(self, const Envelope *envelope, Py_ssize_t arm) noexcept nogil:
        """Return the log of the rate times the peak of the arm's tilted density."""
        return log(self.sign * envelope.rate) + self.peak(arm).log_height

    cdef double draw_untilted(self, Py_ssize_t arm, Rng *rng) noexcept nogil:
        cdef double centre = (<NormalPosterior> self.posterior).centres[arm]
        return centre + Tilt.draw_tilted(self, NULL, arm, rng)

    cdef double draw_tilted(
        self, const Envelope *envelope, Py_ssize_t arm, Rng *rng
    ) noexcept nogil:
        return (<NormalPosterior> self.posterior).deviations[arm] * normal(rng)

    cdef double tilted_log_ratio(
        self, const Envelope *envelope, Py_ssize_t arm, double offset
    ) noexcept nogil:
        return self.posterior.log_density_ratio(arm, offset)


cdef class BetaTilt(Tilt):
    cdef inline double size(self, Py_ssize_t arm) noexcept nogil:
        return (<BetaPosterior> self.posterior).a[arm] + (<BetaPosterior> self.posterior).b[arm]

    cdef void set_tilt(
        self, Envelope *envelope, Py_ssize_t rival, Py_ssize_t leader
    ) noexcept nogil:
        cdef const double *a = &(<BetaPosterior> self.posterior).a[0]
        cdef const double *b = &(<BetaPosterior> self.posterior).b[0]
        cdef double inverse = 1 / (self.size(rival) + self.size(leader))
        envelope.mean = (a[rival] + a[leader]) * inverse
        envelope.rest = (b[rival] + b[leader]) * inverse
        envelope.rate = (a[leader] * b[rival] - a[rival] * b[leader]) * inverse
        envelope.point = log(envelope.mean / envelope.rest)

    cdef bint narrower(self, Py_ssize_t first, Py_ssize_t second) noexcept nogil:
        return self.size(first) > self.size(second)

    cdef double log_divisor(self, const Envelope *envelope, Py_ssize_t arm) noexcept nogil:
        cdef double size = self.size(arm), a = size * envelope.mean, b = size * envelope.rest
        cdef double errors = stirling_error(size) - stirling_error(a) - stirling_error(b)
        return log(self.sign * envelope.rate * sqrt(a * envelope.rest / (2 * M_PI))) + errors

    cdef double draw_untilted(self, Py_ssize_t arm, Rng *rng) noexcept nogil:
        cdef Shape a = gamma_shape((<BetaPosterior> self.posterior).a[arm])
        cdef Shape b = gamma_shape((<BetaPosterior> self.posterior).b[arm])
        return log_odds(rng, &a, &b)

    cdef double draw_tilted(
        self, const Envelope *envelope, Py_ssize_t arm, Rng *rng
    ) noexcept nogil:
        cdef Shape a = gamma_shape(self.size(arm) * envelope.mean)
        cdef Shape b = gamma_shape(self.size(arm) * envelope.rest)
        return log_odds(rng, &a, &b) - envelope.point

    cdef double tilted_log_ratio(
        self, const Envelope *envelope, Py_ssize_t arm, double offset
    ) noexcept nogil:
        cdef double mean = envelope.mean if offset < 0 else envelope.rest
        cdef double down = min(offset, -offset)
        if down > -1:
            return self.size(arm) * (mean * down - log1p(mean * expm1(down)))
        return self.size(arm) * (
            mean * down - log((envelope.rest if offset < 0 else envelope.mean) + mean * exp(down))
        )


cdef class GammaTilt(Tilt):
    cdef inline double shape(self, const Envelope *envelope, Py_ssize_t arm) noexcept nogil:
        return envelope.mean * (<GammaPosterior> self.posterior).rates[arm]

    cdef void set_tilt(
        self, Envelope *envelope, Py_ssize_t rival, Py_ssize_t leader
    ) noexcept nogil:
        cdef const double *shapes = &(<GammaPosterior> self.posterior).shapes[0]
        cdef const double *rates = &(<GammaPosterior> self.posterior).rates[0]
        cdef double total = rates[rival] + rates[leader]
        envelope.mean = (shapes[rival] + shapes[leader]) / total
        envelope.rate = (shapes[leader] * rates[rival] - shapes[rival] * rates[leader]) / total
        envelope.point = log(envelope.mean)

    cdef bint narrower(self, Py_ssize_t first, Py_ssize_t second) noexcept nogil:
        cdef const double *rates = &(<GammaPosterior> self.posterior).rates[0]
        return rates[first] > rates[second]

    cdef double log_divisor(self, const Envelope *envelope, Py_ssize_t arm) noexcept nogil:
        cdef double shape = self.shape(envelope, arm)
        return log(self.sign * envelope.rate * sqrt(shape / (2 * M_PI))) - stirling_error(shape)

    cdef double draw_untilted(self, Py_ssize_t arm, Rng *rng) noexcept nogil:
        cdef Shape shape = gamma_shape((<GammaPosterior> self.posterior).shapes[arm])
        return log_gamma(rng, &shape) - log((<GammaPosterior> self.posterior).rates[arm])

    cdef double draw_tilted(
        self, const Envelope *envelope, Py_ssize_t arm, Rng *rng
    ) noexcept nogil:
        cdef Shape shape = gamma_shape(self.shape(envelope, arm))
        return log_gamma(rng, &shape) - log(self.shape(envelope, arm))

    cdef double tilted_log_ratio(
        self, const Envelope *envelope, Py_ssize_t arm, double offset
    ) noexcept nogil:
        return self.shape(envelope, arm) * (offset - expm1(offset))
