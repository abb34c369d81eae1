"""The gamma posterior, for Poisson counts."""

from libc.math cimport INFINITY, M_PI, exp, expm1, fabs, log, log1p, sqrt

from fastbandit_core.models.posterior cimport (
    NODES, DensityPeak, QuadraturePanel, special, stirling_error
)
from fastbandit_core.rng cimport Rng, Shape, exponential, gamma, gamma_shape, log_gamma

from fastbandit_core.base import checks

cdef double SERIES_LIMIT = 1e-4  # The closed forms cancel below this relative gap.


cdef inline double kl_divergence(double a, double b) noexcept nogil:
    cdef double x
    if fabs(b - a) < SERIES_LIMIT * a:
        x = (b - a) / a
        return a * x * x * (1.0 / 2 - x * (1.0 / 3 - x * (1.0 / 4 - x / 5)))
    return (a * log(a / b) if a > 0 else 0) - a + b


cdef inline double x_less_expm1(double x) noexcept nogil:
    if fabs(x) < SERIES_LIMIT:
        return -x * x * (1.0 / 2 + x * (1.0 / 6 + x * (1.0 / 24 + x / 120)))
    return x - expm1(x)


cdef inline double log_peak(double shape) noexcept nogil:
    """Return the log density of ln(mean) at its mode."""
    return log(shape / (2 * M_PI)) / 2 - stirling_error(shape)


cdef inline double tail_slope(double shape, double start) noexcept nogil:
    """Return the slope of an exponential envelope, which is tangent at `start` if shape >= 1."""
    return start - max(shape - 1, 0.0)


cdef inline double envelope_mass(
    double shape, double start, double steepest, double rise
) noexcept nogil:
    """Return the tail's mass, with the slope capped at `steepest` and `rise` added to the log."""
    if not start > shape:
        return 1
    cdef double slope = min(tail_slope(shape, start), steepest)
    return exp(log_peak(shape) - kl_divergence(shape, start) + rise) / slope


cdef class GammaPosterior(Posterior):
    def __init__(self, n_arms, prior_shape, prior_rate):
        Posterior.__init__(self, n_arms)
        self.low, self.advice = 0, "Poisson() takes counts; for any real number use Gaussian()"
        self.prior_shapes = checks.per_arm("shape", prior_shape, n_arms)
        self.prior_rates = checks.per_arm("rate", prior_rate, n_arms)
        self.warmup = (min(prior_rate) if isinstance(prior_rate, tuple) else prior_rate) == 0
        self.shapes = self.keep_derived("shapes", n_arms)
        self.rates = self.keep_derived("rates", n_arms)
        self.refresh_all()

    cdef void refresh(self, Py_ssize_t arm) noexcept nogil:
        cdef double total = max(self.totals[arm] + self.compensation[arm], 0.0)
        self.shapes[arm] = self.prior_shapes[arm] + total
        self.rates[arm] = self.prior_rates[arm] + self.weights[arm]

    cdef void draw(
        self, const Py_ssize_t *arms, Py_ssize_t n, Rng *rng, double *out
    ) noexcept nogil:
        cdef Py_ssize_t i
        cdef Shape shape
        cdef double log_mean
        for i in range(n):
            shape = gamma_shape(self.shapes[arms[i]])
            if shape.boost == 0:
                out[i] = gamma(rng, &shape) / self.rates[arms[i]]
            else:  # The scale continues below 0, where doubles would tie.
                log_mean = log_gamma(rng, &shape) - log(self.rates[arms[i]])
                out[i] = exp(log_mean) if log_mean > -600 else 1e-9 * (log_mean + 600)

    cdef double tail_mass(self, Py_ssize_t arm, double threshold) noexcept nogil:
        return envelope_mass(self.shapes[arm], threshold * self.rates[arm], INFINITY, 0)

    cdef double discounted_tail_mass(
        self, Py_ssize_t arm, double threshold, double kept
    ) noexcept nogil:
        """The slope is concave in the weight, so it is least at one end of the weight's range."""
        cdef double shape = kept * self.shapes[arm] + (1 - kept) * self.prior_shapes[arm]
        cdef double start = threshold * (self.prior_rates[arm] + kept * self.weights[arm])
        if not start > shape:
            return 1
        return envelope_mass(
            self.shapes[arm], threshold * self.rates[arm], tail_slope(shape, start),
            (1 - kept) * self.log_likelihood_ratio(arm, threshold),
        )

    cdef double draw_tail(
        self, Py_ssize_t arm, double threshold, double best, Rng *rng
    ) noexcept nogil:
        cdef double shape = self.shapes[arm], start = threshold * self.rates[arm]
        cdef double drop = exponential(rng), growth = drop / tail_slope(shape, start)
        cdef double value = threshold * (1 + growth)
        if value <= best:
            return -INFINITY
        drop += (shape - 1) * log1p(growth) - start * growth
        return value if exponential(rng) >= -drop else -INFINITY

    cdef DensityPeak peak(self, Py_ssize_t arm) noexcept nogil:
        """The scale is the log of the mean."""
        cdef double shape = self.shapes[arm]
        return DensityPeak(log(shape / self.rates[arm]), min(1 / sqrt(shape), 1.0), log_peak(shape))

    cdef double log_density_ratio(self, Py_ssize_t arm, double offset) noexcept nogil:
        return self.shapes[arm] * x_less_expm1(offset)

    cdef void prepare_panel(self, double point, QuadraturePanel *panel) noexcept nogil:
        cdef int k
        for k in range(NODES):
            panel.common[0][k] = expm1(panel.steps[k])
            panel.common[1][k] = x_less_expm1(panel.steps[k])

    cdef void log_density_ratios(
        self, Py_ssize_t arm, double offset, const QuadraturePanel *panel, double *out
    ) noexcept nogil:
        cdef int k
        cdef double shape = self.shapes[arm], first = x_less_expm1(offset)
        cdef double growth = offset - first
        if not fabs(offset) + fabs(panel.steps[<int> NODES - 1]) < 5:  # The terms could cancel.
            Posterior.log_density_ratios(self, arm, offset, panel, out)
            return
        for k in range(NODES):
            out[k] = shape * (first + panel.common[1][k] - growth * panel.common[0][k])

    cdef double log_likelihood_ratio(self, Py_ssize_t arm, double mean) noexcept nogil:
        return self.weights[arm] * kl_divergence(self.means[arm], mean) if mean >= 0 else INFINITY

    cdef double upper_bound(self, Py_ssize_t arm, double level) noexcept nogil:
        cdef double mean = self.means[arm], limit = level / self.weights[arm], step
        cdef double value = mean + sqrt(2 * limit * max(mean, 0.0)) + 2.0 / 3 * limit
        if mean <= 0:
            return limit
        if limit < 1e-10 * mean:  # The series above is then more accurate than the divergence.
            return value
        for _ in range(50):
            step = (kl_divergence(mean, value) - limit) * value / (value - mean)
            value -= step
            if fabs(step) <= 1e-6 * (value - mean):
                break
        return value

    cdef double survival(self, Py_ssize_t arm, double mean) noexcept nogil:
        return special.gamma_survival(self.shapes[arm], max(mean, 0.0) * self.rates[arm])

    cdef double quantile(self, Py_ssize_t arm, double survival) noexcept nogil:
        return special.gamma_survival_inverse(self.shapes[arm], survival) / self.rates[arm]
