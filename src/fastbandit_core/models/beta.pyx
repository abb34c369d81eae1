"""The Beta posterior, for rewards in a known range."""

from libc.math cimport INFINITY, M_PI, exp, expm1, fabs, log, log1p, sqrt

from fastbandit_core.base.arrays cimport address
from fastbandit_core.numerics.kernels.bits cimport bits
from fastbandit_core.models.posterior cimport (
    NODES, QuadraturePanel, DensityPeak, special, stirling_error,
)
from fastbandit_core.rng cimport Rng, Shape, beta, exponential, log_odds, uniform

from fastbandit_core.base import checks


cdef inline double extended_logistic(double odds) noexcept nogil:
    """Return the mean with these log-odds, continued past 0 and 1 where doubles would tie."""
    if odds > 30:
        return 1 + 1e-9 * (odds - 30)
    return 1 / (1 + exp(-odds)) if odds > -600 else 1e-9 * (odds + 600)


cdef inline double kl_divergence(double p, double q) noexcept nogil:
    cdef double successes = p * log(p / q) if p > 0 else 0
    return successes + ((1 - p) * log((1 - p) / (1 - q)) if p < 1 else 0)


cdef inline double tail_slope(double a, double b, double x) noexcept nogil:
    """Return a rate at which the density falls at least, from x upwards, given that b >= 1."""
    return (b - 1) / (1 - x) - max(a - 1, 0.0) / x


cdef inline bint has_envelope(double a, double b, double x) noexcept nogil:
    return b >= 1 and a < x * (a + b) and 1 - x >= 1e-12


cdef inline double envelope_mass(
    double a, double b, double x, double steepest, double rise
) noexcept nogil:
    """Return the mass above x, with the slope capped at `steepest` and `rise` added to the log."""
    if not has_envelope(a, b, x):
        return 1
    cdef double room = 1 - x, slope = min(tail_slope(a, b, x), steepest)
    cdef double log_height = log_peak(a, b) - (a + b) * kl_divergence(a / (a + b), x) + rise
    if slope * room >= 1:
        return exp(log_height) / (x * room * slope)
    return exp(log_height + max(-slope * room, 0.0)) / x  # A flat envelope is tighter.


cdef double envelope_bound(
    double a, double b, double most_a, double most_b, double x
) noexcept nogil:
    """The density's peak rises with both shapes."""
    if not has_envelope(a, b, x):
        return 1
    return envelope_mass(a, b, x, INFINITY, log_peak(most_a, most_b) - log_peak(a, b))


cdef class BetaPosterior(Posterior):
    def __init__(self, n_arms, prior_a, prior_b, double low, double high, bint clip, str advice):
        Posterior.__init__(self, n_arms)
        self.low, self.high, self.clip, self.advice = low, high, clip, advice
        self.scale = high - low
        self.prior_a = checks.per_arm("alpha", prior_a, n_arms)
        self.prior_b = checks.per_arm("beta", prior_b, n_arms)
        self.a = self.keep_derived("a", n_arms)
        self.b = self.keep_derived("b", n_arms)
        cdef Py_ssize_t arm, n_words = n_arms * 2 * sizeof(Shape) // 8
        self.shapes = <Shape *> address(self.keep_derived("shapes", n_words))
        for arm in range(self.n_arms):
            self.a[arm], self.b[arm] = self.prior_a[arm], self.prior_b[arm]

    cdef void refresh(self, Py_ssize_t arm) noexcept nogil:
        count_successes(self, arm)
        prepare_shapes(self, arm)

    cdef void refresh_all(self) noexcept nogil:
        """The shapes are left to the first draw, as other changes may come before it."""
        cdef Py_ssize_t arm
        for arm in range(self.n_arms):
            count_successes(self, arm)
            self.shapes[2 * arm].offset = 0
        self.all_stale = False

    cdef void draw(
        self, const Py_ssize_t *arms, Py_ssize_t n, Rng *rng, double *out
    ) noexcept nogil:
        cdef Py_ssize_t i
        cdef const Shape *shapes
        for i in range(n):
            shapes = &self.shapes[2 * arms[i]]
            if bits(shapes[0].offset) == 0:
                prepare_shapes(self, arms[i])
            if shapes[0].boost + shapes[1].boost > 0:
                out[i] = extended_logistic(log_odds(rng, &shapes[0], &shapes[1]))
            else:
                out[i] = beta(rng, &shapes[0], &shapes[1])

    cdef double tail_mass(self, Py_ssize_t arm, double threshold) noexcept nogil:
        return envelope_mass(self.a[arm], self.b[arm], threshold, INFINITY, 0)

    cdef double discounted_tail_mass(
        self, Py_ssize_t arm, double threshold, double kept
    ) noexcept nogil:
        """The slope is concave in the weight, so it is least at one end of the weight's range."""
        cdef double a = self.prior_a[arm] + kept * (self.a[arm] - self.prior_a[arm])
        cdef double b = self.prior_b[arm] + kept * (self.b[arm] - self.prior_b[arm])
        if not has_envelope(a, b, threshold):
            return 1
        cdef double mean = self.low + self.scale * threshold
        cdef double rise = (1 - kept) * self.log_likelihood_ratio(arm, mean)
        return envelope_mass(self.a[arm], self.b[arm], threshold, tail_slope(a, b, threshold), rise)

    cdef double draw_tail(
        self, Py_ssize_t arm, double threshold, double best, Rng *rng
    ) noexcept nogil:
        cdef double a = self.a[arm], b = self.b[arm], room = 1 - threshold
        cdef double slope = tail_slope(a, b, threshold), step, log_envelope, log_density
        if slope * room >= 1:
            log_envelope = -exponential(rng)
            step = -log_envelope / slope
        else:
            log_envelope = max(-slope * room, 0.0)
            step = uniform(rng) * room
        if step >= room or threshold + step <= best:
            return -INFINITY
        log_density = (a - 1) * log(1 + step / threshold) + (b - 1) * log(1 - step / room)
        return threshold + step if exponential(rng) >= log_envelope - log_density else -INFINITY

    cdef DensityPeak peak(self, Py_ssize_t arm) noexcept nogil:
        """The scale is the log-odds of the mean."""
        cdef double a = self.a[arm], b = self.b[arm]
        return DensityPeak(log(a / b), min(sqrt(1 / a + 1 / b), 1.0), log_peak(a, b))

    cdef double log_density_ratio(self, Py_ssize_t arm, double offset) noexcept nogil:
        cdef double a = self.a[arm], b = self.b[arm], total = a + b
        if a > b:
            a, b, offset = b, a, -offset
        if offset > 30:
            return -b * offset - total * log((a + b * exp(-offset)) / total)
        return a * offset - total * log1p(a / total * expm1(offset))

    cdef void prepare_panel(self, double point, QuadraturePanel *panel) noexcept nogil:
        """Store the changes in ln(mean) and ln(1 - mean). Deriving the larger keeps more digits."""
        cdef int k, flipped = point > 0
        cdef double odds = -fabs(point), mean = 1 / (1 + exp(-odds)), before = softplus(odds)
        cdef double step, small
        for k in range(NODES):
            step = -panel.steps[k] if flipped else panel.steps[k]
            small = -log1p(mean * expm1(step)) if step < 30 else before - softplus(odds + step)
            panel.common[flipped][k], panel.common[1 - flipped][k] = small + step, small

    cdef void log_density_ratios(
        self, Py_ssize_t arm, double offset, const QuadraturePanel *panel, double *out
    ) noexcept nogil:
        cdef int k
        cdef double a = self.a[arm], b = self.b[arm], first = self.log_density_ratio(arm, offset)
        for k in range(NODES):
            out[k] = first + (a * panel.common[0][k] + b * panel.common[1][k])

    cdef double log_likelihood_ratio(self, Py_ssize_t arm, double mean) noexcept nogil:
        cdef double p = min(max((self.means[arm] - self.low) / self.scale, 0.0), 1.0)
        cdef double q = (mean - self.low) / self.scale
        return self.weights[arm] * kl_divergence(p, q) if 0 <= q <= 1 else INFINITY

    cdef double upper_bound(self, Py_ssize_t arm, double level) noexcept nogil:
        cdef double p = min(max((self.means[arm] - self.low) / self.scale, 0.0), 1.0)
        cdef double limit = level / self.weights[arm], q, step
        if p == 1 or limit < 1e-16:
            return self.means[arm]
        if p == 0:
            return self.low - self.scale * expm1(-limit)
        # Newton's method on this convex function starts from two terms of the root's series.
        step = sqrt(2 * limit * p * (1 - p))
        q = p + max(step + 2.0 / 3 * limit * (1 - 2 * p), step / 2)
        for _ in range(50):
            if q >= 1:  # Fall back on a bound that lies just above the root.
                q = 1 - (1 - p) * exp((p * log(p) - limit) / (1 - p))
                if q >= 1:
                    break
            step = (kl_divergence(p, q) - limit) * q * (1 - q) / (q - p)
            q -= step
            if fabs(step) <= 1e-6 * min(q - p, 1 - q) + 2e-16 * q:
                break
        return self.low + self.scale * min(q, 1.0)

    cdef double survival(self, Py_ssize_t arm, double mean) noexcept nogil:
        cdef double room = min(max((self.high - mean) / self.scale, 0.0), 1.0)
        return special.beta_cdf(self.b[arm], self.a[arm], room)

    cdef double quantile(self, Py_ssize_t arm, double survival) noexcept nogil:
        return self.high - self.scale * special.beta_quantile(self.b[arm], self.a[arm], survival)


cdef inline double log_peak(double a, double b) noexcept nogil:
    """Return the log density of the log-odds at its mode."""
    cdef double errors = stirling_error(a + b) - stirling_error(a) - stirling_error(b)
    return log(a * b / (2 * M_PI * (a + b))) / 2 + errors
