"""Per-arm statistics, and the interface of a reward model."""

from libc.math cimport log

from fastbandit_core.base import checks


cdef class Posterior(Stateful):
    def __init__(self, Py_ssize_t n_arms):
        self.n_arms, self.draw_cost = n_arms, 4
        self.low, self.high, self.advice = -checks.LARGEST, checks.LARGEST, ""
        self.weights = self.keep("weights", n_arms)
        self.totals = self.keep("totals", n_arms)
        self.compensation = self.keep("compensation", n_arms)
        self.means = self.keep("means", n_arms)
        self.m2 = self.keep("m2", n_arms)

    cdef int validate_state(self) except -1:
        self.require_range("weights", 0, 1e18)
        self.require_range("means", -2 * checks.LARGEST, 2 * checks.LARGEST)
        self.require_range("totals", -1e18 * checks.LARGEST, 1e18 * checks.LARGEST)
        self.require_range("compensation", -1e18 * checks.LARGEST, 1e18 * checks.LARGEST)
        self.require_range("m2", 0, 1e19 * checks.LARGEST**2)
        if not self.statistics_only:
            self.refresh_all()
        return 0

    cdef void add(self, Py_ssize_t arm, double reward, double weight) noexcept nogil:
        cdef double before = self.totals[arm], term = weight * reward, total = before + term
        cdef double after = self.weights[arm] + weight
        cdef double error = self.compensation[arm] + rounding_error(before, term)
        cdef double gap = reward - self.means[arm]
        if after <= 0:
            self.clear(arm)
            return
        # This form of Welford's update uses only the old mean, so it need not wait for a division.
        self.m2[arm] += gap * gap * (weight * self.weights[arm] / after)
        if weight < 0:
            self.m2[arm] = max(self.m2[arm], 0.0)
        self.weights[arm], self.totals[arm], self.compensation[arm] = after, total, error
        self.means[arm] = (total + error) / after
        if not self.statistics_only:
            self.refresh(arm)

    cdef void track_range(self, const double *rewards, Py_ssize_t n) noexcept nogil:
        pass

    cdef void set_range(self, double least, double greatest) noexcept nogil:
        pass

    cdef void shrink_range(self, double reward, double factor) noexcept nogil:
        pass

    cdef void cover_means(self) noexcept nogil:
        pass

    cdef void inherit(self, Posterior old, bint is_whole) noexcept nogil:
        pass

    cdef void clear(self, Py_ssize_t arm) noexcept nogil:
        self.means[arm] = 0
        scale_weight(self, arm, 0)
        if not self.statistics_only:
            self.refresh(arm)

    cdef void refresh_all(self) noexcept nogil:
        cdef Py_ssize_t arm
        for arm in range(self.n_arms):
            self.refresh(arm)
        self.all_stale = False

    cdef void refresh(self, Py_ssize_t arm) noexcept nogil:
        pass

    cdef void draw(
        self, const Py_ssize_t *arms, Py_ssize_t n, Rng *rng, double *out
    ) noexcept nogil:
        missing("draw")

    cdef double tail_mass(self, Py_ssize_t arm, double threshold) noexcept nogil:
        return 1

    cdef double discounted_tail_mass(
        self, Py_ssize_t arm, double threshold, double kept
    ) noexcept nogil:
        return 1

    cdef double draw_tail(
        self, Py_ssize_t arm, double threshold, double best, Rng *rng
    ) noexcept nogil:
        return missing("draw_tail")

    cdef DensityPeak peak(self, Py_ssize_t arm) noexcept nogil:
        return DensityPeak(missing("peak"), 1, 0)

    cdef double log_density_ratio(self, Py_ssize_t arm, double offset) noexcept nogil:
        return missing("log_density_ratio")

    cdef void prepare_panel(self, double point, QuadraturePanel *panel) noexcept nogil:
        pass

    cdef void log_density_ratios(
        self, Py_ssize_t arm, double offset, const QuadraturePanel *panel, double *out
    ) noexcept nogil:
        cdef int k
        for k in range(NODES):
            out[k] = self.log_density_ratio(arm, offset + panel.steps[k])

    cdef double log_likelihood_ratio(self, Py_ssize_t arm, double mean) noexcept nogil:
        return missing("log_likelihood_ratio")

    cdef double upper_bound(self, Py_ssize_t arm, double level) noexcept nogil:
        return missing("upper_bound")

    cdef double survival(self, Py_ssize_t arm, double mean) noexcept nogil:
        return missing("survival")

    cdef double quantile(self, Py_ssize_t arm, double survival) noexcept nogil:
        return missing("quantile")


cdef double missing(const char *method) noexcept with gil:
    raise NotImplementedError(f"this model does not define {method.decode()}")


cdef double stirling_error(double x) noexcept nogil:
    return SMALL_ERRORS[<int> x] if 1 <= x < 12 and x == <int> x else stirling_series(x)


cdef inline double stirling_series(double x) noexcept nogil:
    cdef double z = x, product = 1, square, series
    while z < 12:
        product *= z
        z += 1
    square = 1 / (z * z)
    series = (1.0 / 12 - square * (1.0 / 360 - square * (1.0 / 1260 - square / 1680))) / z
    if z == x:
        return series
    return series + (z - 0.5) * log(z) - (x - 0.5) * log(x) - (z - x) - log(product)


# Small counts are the commonest, and would take three logarithms each.
cdef double SMALL_ERRORS[12]
for count in range(1, 12):
    SMALL_ERRORS[count] = stirling_series(count)
