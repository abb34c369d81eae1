"""Per-arm statistics, and the interface of a reward model."""

from libc.math cimport log

from fastbandit_core import checks


cdef class Posterior(Part):
    def __init__(self, Py_ssize_t n_arms):
        self.n_arms, self.draw_cost = n_arms, 4
        self.low, self.high, self.advice = -checks.LARGEST, checks.LARGEST, ""
        self.weights = self.keep("weights", n_arms)
        self.totals = self.keep("totals", n_arms)
        self.carries = self.keep("carries", n_arms)
        self.means = self.keep("means", n_arms)
        self.spreads = self.keep("spreads", n_arms)

    cdef int vet(self) except -1:
        self.within("weights", 0, 1e18)
        self.within("means", -2 * checks.LARGEST, 2 * checks.LARGEST)
        self.within("totals", -1e18 * checks.LARGEST, 1e18 * checks.LARGEST)
        self.within("carries", -1e18 * checks.LARGEST, 1e18 * checks.LARGEST)
        self.within("spreads", 0, 1e19 * checks.LARGEST**2)
        if not self.idle:
            self.refresh_all()
        return 0

    cdef void add(self, Py_ssize_t arm, double reward, double weight) noexcept nogil:
        """Count a reward in (weight 1) or out again (weight -1)."""
        cdef double before = self.totals[arm], term = weight * reward, total = before + term
        cdef double held = self.weights[arm] + weight
        cdef double carry = self.carries[arm] + lost(before, term)
        cdef double gap = reward - self.means[arm]
        if held <= 0:
            self.forget(arm)
            return
        # From the old mean alone, so that it need not wait for the new one's division.
        self.spreads[arm] += gap * gap * (weight * self.weights[arm] / held)
        if weight < 0:
            self.spreads[arm] = max(self.spreads[arm], 0.0)
        self.weights[arm], self.totals[arm], self.carries[arm] = held, total, carry
        self.means[arm] = (total + carry) / held
        if not self.idle:
            self.refresh(arm)

    cdef void widen(self, const double *rewards, Py_ssize_t n) noexcept nogil:
        pass

    cdef void inherit(self, Posterior old) noexcept nogil:
        pass

    cdef void forget(self, Py_ssize_t arm) noexcept nogil:
        self.means[arm] = 0
        fade(self, arm, 0)
        if not self.idle:
            self.refresh(arm)

    cdef void refresh_all(self) noexcept nogil:
        cdef Py_ssize_t arm
        for arm in range(self.n_arms):
            self.refresh(arm)
        self.shifted = False

    cdef void refresh(self, Py_ssize_t arm) noexcept nogil:
        pass

    cdef void draw(
        self, const Py_ssize_t *arms, Py_ssize_t n, Rng *rng, double *out
    ) noexcept nogil:
        missing("draw")

    cdef double tail_mass(self, Py_ssize_t arm, double threshold) noexcept nogil:
        return 1

    cdef double fading_tail_mass(
        self, Py_ssize_t arm, double threshold, double kept
    ) noexcept nogil:
        return 1

    cdef double draw_tail(
        self, Py_ssize_t arm, double threshold, double best, Rng *rng
    ) noexcept nogil:
        return missing("draw_tail")

    cdef Peak peak(self, Py_ssize_t arm) noexcept nogil:
        return Peak(missing("peak"), 1, 0)

    cdef double log_fall(self, Py_ssize_t arm, double offset) noexcept nogil:
        return missing("log_fall")

    cdef void survey(self, double point, Panel *panel) noexcept nogil:
        pass

    cdef void log_falls(
        self, Py_ssize_t arm, double offset, const Panel *panel, double *out
    ) noexcept nogil:
        cdef int k
        for k in range(NODES):
            out[k] = self.log_fall(arm, offset + panel.steps[k])

    cdef double evidence(self, Py_ssize_t arm, double mean) noexcept nogil:
        return missing("evidence")

    cdef double upper(self, Py_ssize_t arm, double level) noexcept nogil:
        return missing("upper")

    cdef double survival(self, Py_ssize_t arm, double mean) noexcept nogil:
        return missing("survival")

    cdef double quantile(self, Py_ssize_t arm, double survival) noexcept nogil:
        return missing("quantile")


cdef double missing(const char *method) noexcept with gil:
    raise NotImplementedError(f"this model does not define {method.decode()}")


cdef double stirling_rest(double x) noexcept nogil:
    """ln Gamma(x) less Stirling's formula.

    Densities built on it stay accurate at huge counts, where a difference of lgammas cancels.
    """
    return WHOLE_RESTS[<int> x] if 1 <= x < 12 and x == <int> x else work_out_rest(x)


cdef inline double work_out_rest(double x) noexcept nogil:
    cdef double z = x, product = 1, square, rest
    while z < 12:
        product *= z
        z += 1
    square = 1 / (z * z)
    rest = (1.0 / 12 - square * (1.0 / 360 - square * (1.0 / 1260 - square / 1680))) / z
    if z == x:
        return rest
    return rest + (z - 0.5) * log(z) - (x - 0.5) * log(x) - (z - x) - log(product)


cdef double WHOLE_RESTS[12]  # small counts are the commonest, and take three logarithms each
for whole in range(1, 12):
    WHOLE_RESTS[whole] = work_out_rest(whole)
