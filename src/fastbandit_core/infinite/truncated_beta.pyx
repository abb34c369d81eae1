"""The posterior of a Bernoulli mean whose prior is uniform on [0, cap]: a truncated Beta.

Beta(a, b) with whole shapes is the a-th least of n = a + b - 1 uniforms. It lies below the cap if
j >= a of them do, and given j it is the cap times Beta(a, j - a + 1). So only binomial tails are
needed, and these are summed relative to their first term, which cannot underflow.
"""

from libc.math cimport INFINITY, exp, lgamma, log, log1p, sqrt

from fastbandit_core.models.beta cimport softplus
from fastbandit_core.models.posterior cimport NODES, QuadraturePanel, DensityPeak, Posterior
from fastbandit_core.rng cimport Rng, Shape, beta, gamma_shape, uniform


cdef double binomial_tail(double first, double n, double odds) noexcept nogil:
    """Return P(J >= first) / P(J = first) for a binomial J whose mean is below `first`."""
    cdef double j = first, term = 1, total = 1
    while j < n and term > 1e-17:
        term *= (n - j) / (j + 1) * odds
        total += term
        j += 1
    return total


cdef class TruncatedBetaPosterior(Posterior):
    """Rewards must be 0 or 1. Draws are fractions of the cap; densities are of their log-odds."""

    cdef double cap, odds
    cdef double[::1] tails    # An entry is 0 if truncation removes under half of the mass.
    cdef double[::1] centres  # These modes are infinite until needed, which draws do not.

    def __init__(self, n_arms, double cap):
        Posterior.__init__(self, n_arms)
        self.cap, self.odds = cap, cap / (1 - cap)
        self.tails = self.keep_derived("tails", n_arms)
        self.centres = self.keep_derived("centres", n_arms)
        self.refresh_all()

    cdef void refresh(self, Py_ssize_t arm) noexcept nogil:
        cdef double a = 1 + self.totals[arm], n = 1 + self.weights[arm]
        self.tails[arm] = binomial_tail(a, n, self.odds) if a > n * self.cap else 0
        self.centres[arm] = INFINITY

    cdef inline double centre(self, Py_ssize_t arm) noexcept nogil:
        if self.centres[arm] < INFINITY:
            return self.centres[arm]
        cdef double a = 1 + self.totals[arm], n = 1 + self.weights[arm], excluded = 1 - self.cap
        # The odds w of the mode solve excluded w^2 + slope w = a.
        cdef double slope = 1 - a * excluded + (n - a) * self.cap
        cdef double root = sqrt(slope * slope + 4 * a * excluded)
        cdef double odds = 2 * a / (root + slope) if slope > 0 else (root - slope) / excluded / 2
        self.centres[arm] = log(odds)
        return self.centres[arm]

    cdef void draw(
        self, const Py_ssize_t *arms, Py_ssize_t n, Rng *rng, double *out
    ) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(n):
            out[i] = self.draw_one(arms[i], rng)

    cdef double draw_one(self, Py_ssize_t arm, Rng *rng) noexcept nogil:
        cdef double a = 1 + self.totals[arm], n = 1 + self.weights[arm], j = a, term = 1, x
        cdef Shape first = gamma_shape(a), second
        if self.tails[arm] == 0:
            second = gamma_shape(n - a + 1)
            while True:
                x = beta(rng, &first, &second)
                if x <= self.cap:
                    return x / self.cap
        x = uniform(rng) * self.tails[arm] - 1
        while x > 0 and j < n and term > 1e-17:
            term *= (n - j) / (j + 1) * self.odds
            x -= term
            j += 1
        second = gamma_shape(j - a + 1)
        return beta(rng, &first, &second)

    cdef double log_kernel(self, Py_ssize_t arm, double z) noexcept nogil:
        """Return ln(u^a (1 - u) (1 - cap u)^(b - 1)), where u has the log-odds z."""
        cdef double failures = self.weights[arm] - self.totals[arm], log_u = -softplus(-z)
        cdef double log_miss = log1p(-self.cap * exp(log_u))
        return (1 + self.totals[arm]) * log_u - softplus(z) + failures * log_miss

    cdef DensityPeak peak(self, Py_ssize_t arm) noexcept nogil:
        cdef double a = 1 + self.totals[arm], n = 1 + self.weights[arm], z = self.centre(arm)
        cdef double u = 1 / (1 + exp(-z)), rest = 1 / (1 + exp(z))
        cdef double ratio = self.cap * u * rest / (1 - self.cap * u)
        cdef double curvature = a * rest * rest + u * u + (n - a) * ratio * ratio
        # The mass of log_kernel is P(J >= a) / (a C(n, a) cap^a), and `log_first` is ln P(J = a).
        cdef double log_mass = (n - a) * log1p(-self.cap) - log(a), log_first, under
        if self.tails[arm] > 0:
            log_mass += log(self.tails[arm])
        else:
            log_first = lgamma(n + 1) - lgamma(a + 1) - lgamma(n - a + 1)
            log_first += a * log(self.cap) + (n - a) * log1p(-self.cap)
            under = exp(log_first) * (binomial_tail(n - a, n, 1 / self.odds) - 1)
            log_mass += log1p(-under) - log_first
        return DensityPeak(z, min(1 / sqrt(curvature), 1.0), self.log_kernel(arm, z) - log_mass)

    cdef double log_density_ratio(self, Py_ssize_t arm, double offset) noexcept nogil:
        cdef double centre = self.centre(arm)
        return self.log_kernel(arm, centre + offset) - self.log_kernel(arm, centre)

    cdef void prepare_panel(self, double point, QuadraturePanel *panel) noexcept nogil:
        """Store ln u and ln(1 - cap u), which all arms share."""
        cdef int k
        for k in range(NODES):
            panel.common[0][k] = -softplus(-point - panel.steps[k])
            panel.common[1][k] = log1p(-self.cap * exp(panel.common[0][k]))

    cdef void log_density_ratios(
        self, Py_ssize_t arm, double offset, const QuadraturePanel *panel, double *out
    ) noexcept nogil:
        """This is `log_kernel`, using ln(1 - u) = ln u - z."""
        cdef double centre = self.centre(arm), successes = self.totals[arm]
        cdef double base = self.log_kernel(arm, centre) + centre + offset
        cdef double failures = self.weights[arm] - successes
        cdef int k
        for k in range(NODES):
            out[k] = (2 + successes) * panel.common[0][k] + failures * panel.common[1][k]
            out[k] -= base + panel.steps[k]
