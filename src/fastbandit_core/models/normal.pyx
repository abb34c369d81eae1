"""The normal posterior, for Gaussian rewards of known noise."""

from libc.math cimport INFINITY, M_PI, erfc, exp, log, sqrt

from fastbandit_core.models.posterior cimport NODES, DensityPeak, QuadraturePanel, special
from fastbandit_core.rng cimport Rng, exponential, normal, uniform

from fastbandit_core.base import checks


cdef inline double centre_at(NormalPosterior self, Py_ssize_t arm, double weight) noexcept nogil:
    """Return the posterior mean at this total weight, which includes the prior's."""
    cdef double prior = self.prior_weights[arm], mean = self.means[arm]
    return mean + (self.prior_means[arm] - mean) * (prior / weight) if prior > 0 else mean


cdef inline double envelope_mass(double start) noexcept nogil:
    """Above z = start, the density lies under z / start times itself, which is a Rayleigh tail."""
    return exp(-start * start / 2) / (sqrt(2 * M_PI) * start) if start > 0.5 else 1


cdef class NormalPosterior(Posterior):
    def __init__(self, n_arms, double sigma, prior_mean, prior_variance):
        Posterior.__init__(self, n_arms)
        self.scale, self.warmup, self.draw_cost = sigma, prior_variance is None, 1.5
        self.prior_means = checks.per_arm("prior_mean", prior_mean, n_arms)
        if isinstance(prior_variance, tuple):
            weights = tuple([sigma * sigma / variance for variance in prior_variance])
        else:
            weights = sigma * sigma / (prior_variance or INFINITY)
        self.prior_weights = checks.per_arm("prior_variance", weights, n_arms)
        self.centres = self.keep_derived("centres", n_arms)
        self.deviations = self.keep_derived("deviations", n_arms)
        self.refresh_all()

    cdef void refresh(self, Py_ssize_t arm) noexcept nogil:
        cdef double weight = self.weights[arm] + self.prior_weights[arm]
        self.centres[arm] = centre_at(self, arm, weight)
        self.deviations[arm] = self.scale / sqrt(weight)

    cdef void draw(
        self, const Py_ssize_t *arms, Py_ssize_t n, Rng *rng, double *out
    ) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(n):
            out[i] = self.centres[arms[i]] + self.deviations[arms[i]] * normal(rng)

    cdef double tail_mass(self, Py_ssize_t arm, double threshold) noexcept nogil:
        return envelope_mass((threshold - self.centres[arm]) / self.deviations[arm])

    cdef double discounted_tail_mass(
        self, Py_ssize_t arm, double threshold, double kept
    ) noexcept nogil:
        """As the weight falls, the centre moves in one direction and the deviation grows."""
        cdef double weight = kept * self.weights[arm] + self.prior_weights[arm]
        cdef double centre = max(self.centres[arm], centre_at(self, arm, weight))
        return envelope_mass((threshold - centre) * sqrt(weight) / self.scale)

    cdef double draw_tail(
        self, Py_ssize_t arm, double threshold, double best, Rng *rng
    ) noexcept nogil:
        cdef double start = (threshold - self.centres[arm]) / self.deviations[arm]
        cdef double z = sqrt(start * start + 2 * exponential(rng))
        if uniform(rng) * z > start:
            return -INFINITY
        return self.centres[arm] + self.deviations[arm] * z

    cdef DensityPeak peak(self, Py_ssize_t arm) noexcept nogil:
        cdef double deviation = self.deviations[arm]
        return DensityPeak(self.centres[arm], deviation, -log(sqrt(2 * M_PI) * deviation))

    cdef double log_density_ratio(self, Py_ssize_t arm, double offset) noexcept nogil:
        cdef double z = offset / self.deviations[arm]
        return -z * z / 2

    cdef void log_density_ratios(
        self, Py_ssize_t arm, double offset, const QuadraturePanel *panel, double *out
    ) noexcept nogil:
        cdef int k
        cdef double z, precision = 1 / self.deviations[arm]
        for k in range(NODES):
            z = (offset + panel.steps[k]) * precision
            out[k] = -z * z / 2

    cdef double log_likelihood_ratio(self, Py_ssize_t arm, double mean) noexcept nogil:
        cdef double z = (mean - self.means[arm]) / self.scale
        return self.weights[arm] * z * z / 2

    cdef double upper_bound(self, Py_ssize_t arm, double level) noexcept nogil:
        return self.means[arm] + self.scale * sqrt(2 * level / self.weights[arm])

    cdef double survival(self, Py_ssize_t arm, double mean) noexcept nogil:
        return erfc((mean - self.centres[arm]) / (sqrt(2) * self.deviations[arm])) / 2

    cdef double quantile(self, Py_ssize_t arm, double survival) noexcept nogil:
        return self.centres[arm] - self.deviations[arm] * special.normal_quantile(survival)
