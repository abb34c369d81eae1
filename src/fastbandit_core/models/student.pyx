"""The Student-t posterior, for Gaussian rewards of unknown noise.

The flat prior is uniform in the mean and in sigma, which leaves n - 2 degrees of freedom. Its
tails are a little heavier than the reference prior's, so that an arm whose first rewards
happen to lie close together is not written off.
"""

from libc.math cimport INFINITY, M_PI, exp, expm1, fabs, log, log1p, sqrt

from fastbandit_core.models.posterior cimport DensityPeak, special, stirling_error
from fastbandit_core.rng cimport Rng, Shape, exponential, gamma, gamma_shape, normal, uniform

from fastbandit_core.base import checks

cdef double PRIOR_FREEDOM = 3  # This is the least whole number that gives the mean a variance.
cdef double FORGOTTEN_WEIGHT = 1e-3  # Any arm on offer is tried again long before this weight.
cdef double LEAST_VARIANCE = 1e-280  # This keeps every posterior's width from rounding to 0.


cdef inline double log_peak(double freedom) noexcept nogil:
    cdef double errors = stirling_error((freedom + 1) / 2) - stirling_error(freedom / 2)
    return (freedom * log1p(1 / freedom) - 1 - log(2 * M_PI)) / 2 + errors


cdef inline double reach(double variance, double room) noexcept nogil:
    """Estimate how far rewards go on one side of their mean, given the room on the other side.

    The second term is the Bhatia-Davis bound, which is exact for rewards with two values.
    """
    return max(sqrt(variance), variance / room if room > 0 else 0)


cdef class StudentPosterior(Posterior):
    def __init__(self, n_arms, prior_mean, prior_variance):
        Posterior.__init__(self, n_arms)
        self.learns_noise, self.warmup = True, 4 if prior_variance is None else 0
        self.prior_means = checks.per_arm("prior_mean", prior_mean, n_arms)
        self.prior_variances = checks.per_arm("prior_variance", prior_variance or 0, n_arms)
        self.centres = self.keep_derived("centres", n_arms)
        self.widths = self.keep_derived("widths", n_arms)
        self.freedoms = self.keep_derived("freedoms", n_arms)
        self.least, self.greatest = INFINITY, -INFINITY
        self.keep_real("least", &self.least)
        self.keep_real("greatest", &self.greatest)
        self.keep_real("fallback_scale", &self.fallback_scale)
        if self.warmup > 0:  # The arms all start alike.
            self.refresh(0)
            self.widths[:], self.freedoms[:] = self.widths[0], self.freedoms[0]
        else:
            self.refresh_all()

    cdef int validate_state(self) except -1:
        self.require_range("fallback_scale", 0, 1e10 * checks.LARGEST)
        return Posterior.validate_state(self)

    cdef void track_range(self, const double *rewards, Py_ssize_t n) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(n):
            if not self.least <= rewards[i] <= self.greatest:
                self.least = min(self.least, rewards[i])
                self.greatest = max(self.greatest, rewards[i])
                # Following the range only as it doubles keeps changes to all arms rare.
                if self.greatest - self.least > 4 * self.fallback_scale:
                    self.fallback_scale, self.all_stale = (self.greatest - self.least) / 2, True

    cdef void set_range(self, double least, double greatest) noexcept nogil:
        cdef double scale = max(greatest - least, 0.0) / 2
        self.all_stale |= scale != self.fallback_scale and not self.statistics_only
        self.least, self.greatest, self.fallback_scale = least, greatest, scale

    cdef void shrink_range(self, double reward, double factor) noexcept nogil:
        if self.least <= self.greatest:
            self.least = reward + factor * (self.least - reward)
            self.greatest = reward + factor * (self.greatest - reward)

    cdef void cover_means(self) noexcept nogil:
        """Without this, the range would shrink to nothing while one noiseless arm was played."""
        cdef Py_ssize_t arm
        cdef double least = self.least, greatest = self.greatest
        for arm in range(self.n_arms):
            if self.weights[arm] > FORGOTTEN_WEIGHT:
                least, greatest = min(least, self.means[arm]), max(greatest, self.means[arm])
        self.fallback_scale = max(greatest - least, 0.0) / 2

    cdef void inherit(self, Posterior old, bint is_whole) noexcept nogil:
        """The extremes may have been a removed arm's, so they are then judged from the others."""
        cdef Py_ssize_t arm
        cdef double mean, variance, least = INFINITY, greatest = -INFINITY
        self.least = (<StudentPosterior> old).least
        self.greatest = (<StudentPosterior> old).greatest
        self.fallback_scale = (<StudentPosterior> old).fallback_scale
        if is_whole:
            return
        for arm in range(self.n_arms):
            if self.weights[arm] > FORGOTTEN_WEIGHT:
                mean, variance = self.means[arm], self.m2[arm] / self.weights[arm]
                least = min(least, mean - reach(variance, self.greatest - mean))
                greatest = max(greatest, mean + reach(variance, mean - self.least))
        self.least, self.greatest = max(self.least, least), min(self.greatest, greatest)
        self.fallback_scale = min(self.fallback_scale, max(self.greatest - self.least, 0.0) / 2)

    cdef void add(self, Py_ssize_t arm, double reward, double weight) noexcept nogil:
        StudentPosterior.track_range(self, &reward, 1)
        Posterior.add(self, arm, reward, weight)

    cdef double noise_variance(self, Py_ssize_t arm) noexcept nogil:
        """Return the sample variance or, if all rewards are equal, what one outlier would give."""
        cdef double weight = self.weights[arm], rounding = 1e-15 * self.means[arm]
        cdef double outlier = self.fallback_scale or 1 + fabs(self.means[arm])
        if not self.m2[arm] > weight * rounding * rounding:
            return max(outlier * outlier, LEAST_VARIANCE) / (weight + 1)
        cdef double variance = max(self.m2[arm] / weight, LEAST_VARIANCE)
        if weight >= 2:
            return variance
        # A discount can leave little but the last reward, whose m2 says nothing about the noise.
        return max(variance, (1 - weight / 2) * outlier * outlier / (weight + 1))

    cdef void refresh(self, Py_ssize_t arm) noexcept nogil:
        cdef double weight = self.weights[arm], prior_gap = self.means[arm] - self.prior_means[arm]
        cdef double m2
        if self.warmup > 0:
            # The floors matter only once a discount has worn the weight below the warm-up.
            self.centres[arm], self.freedoms[arm] = self.means[arm], max(weight - 2, 2.0)
            self.widths[arm] = sqrt(self.noise_variance(arm) / max(weight - 2, weight / 2))
        else:  # The prior is normal-inverse-gamma, and its mean counts as one reward.
            m2 = self.m2[arm] + prior_gap * prior_gap * weight / (weight + 1)
            self.centres[arm] = self.means[arm] - prior_gap / (weight + 1)
            self.freedoms[arm] = weight + PRIOR_FREEDOM
            self.widths[arm] = sqrt(
                (self.prior_variances[arm] + m2) / ((weight + 1) * self.freedoms[arm])
            )

    cdef void draw(
        self, const Py_ssize_t *arms, Py_ssize_t n, Rng *rng, double *out
    ) noexcept nogil:
        cdef Py_ssize_t i, arm
        cdef Shape shape
        cdef double width
        for i in range(n):
            arm = arms[i]
            shape = gamma_shape(self.freedoms[arm] / 2)
            width = self.widths[arm] * sqrt(self.freedoms[arm] / 2 / gamma(rng, &shape))
            out[i] = self.centres[arm] + width * normal(rng)

    cdef double tail_mass(self, Py_ssize_t arm, double threshold) noexcept nogil:
        """Above t = start, the envelope is t / start times the density, whose integral is known."""
        cdef double start = (threshold - self.centres[arm]) / self.widths[arm]
        cdef double freedom = self.freedoms[arm], log_height
        if not start > 0.5:
            return 1
        log_height = log_peak(freedom) - (freedom - 1) / 2 * log1p(start * start / freedom)
        return exp(log_height) * freedom / ((freedom - 1) * start)

    cdef double draw_tail(
        self, Py_ssize_t arm, double threshold, double best, Rng *rng
    ) noexcept nogil:
        cdef double start = (threshold - self.centres[arm]) / self.widths[arm]
        cdef double growth = expm1(2 * exponential(rng) / (self.freedoms[arm] - 1))
        cdef double t = sqrt(start * start + (self.freedoms[arm] + start * start) * growth)
        if uniform(rng) * t > start:
            return -INFINITY
        return self.centres[arm] + self.widths[arm] * t

    cdef DensityPeak peak(self, Py_ssize_t arm) noexcept nogil:
        cdef double width = self.widths[arm]
        return DensityPeak(self.centres[arm], width, log_peak(self.freedoms[arm]) - log(width))

    cdef double log_density_ratio(self, Py_ssize_t arm, double offset) noexcept nogil:
        cdef double t = offset / self.widths[arm], freedom = self.freedoms[arm]
        return -(freedom + 1) / 2 * log1p(t * t / freedom)

    cdef double log_likelihood_ratio(self, Py_ssize_t arm, double mean) noexcept nogil:
        """This is the profile likelihood ratio, with the degrees of freedom in place of N."""
        cdef double t = (mean - self.centres[arm]) / self.widths[arm]
        return self.freedoms[arm] / 2 * log1p(t * t / self.freedoms[arm])

    cdef double upper_bound(self, Py_ssize_t arm, double level) noexcept nogil:
        cdef double freedom = self.freedoms[arm]
        return self.centres[arm] + self.widths[arm] * sqrt(freedom * expm1(2 * level / freedom))

    cdef double survival(self, Py_ssize_t arm, double mean) noexcept nogil:
        cdef double t = (mean - self.centres[arm]) / self.widths[arm]
        return special.student_cdf(self.freedoms[arm], -t)

    cdef double quantile(self, Py_ssize_t arm, double survival) noexcept nogil:
        cdef double t = -special.student_quantile(self.freedoms[arm], survival)
        return self.centres[arm] + self.widths[arm] * t
